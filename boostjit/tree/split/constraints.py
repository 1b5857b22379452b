"""Monotone and interaction constraints: which splits a node may take, and its values' bounds."""

import math
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, helper, inline, kernel
from boostjit.data.schema import Schema, feature_positions
from boostjit.params import Settings
from boostjit.sampling.features import FeatureSample, thin_out
from boostjit.tree.histogram.quantize import Scale
from boostjit.tree.params import TreeParams
from boostjit.tree.records import NONE
from boostjit.tree.split.gain import node_value
from boostjit.tree.tree import LEAF, Tree


class Constraints(NamedTuple):
    directions: Array  # for each feature: 1 if the score must rise with it, -1 if fall, or 0
    is_monotone: bool
    sets: Array  # (sets, features): the features on a branch must all be in one set, if any


def make_constraints(settings: Settings, schema: Schema) -> Constraints:
    names, pairs = schema.names, settings.monotone_constraints
    directions = np.zeros(len(names), np.int64)
    if pairs and pairs[0][0] is None and len(pairs) != len(names):
        raise ValueError(
            f"monotone_constraints lists {len(pairs)} values for {len(names)} features. Give one "
            "for each, or a dict from names to directions."
        )
    chosen = [at if feature is None else feature for at, (feature, _) in enumerate(pairs)]
    for f, (_, direction) in zip(
        feature_positions(chosen, names, "monotone_constraints"), pairs, strict=True
    ):
        if direction and schema.features[f].categorical:
            raise ValueError(
                f"{names[f]!r} is categorical, so it has no direction to be monotone in. Make it "
                "an ordered pandas category, or remove its constraint."
            )
        directions[f] = direction
    sets = np.zeros((len(settings.interaction_constraints), len(names)), np.bool_)
    for members, row in zip(settings.interaction_constraints, sets, strict=True):
        row[feature_positions(members, names, "interaction_constraints")] = True
    return Constraints(directions, bool(directions.any()), sets)


@helper
def allow_features(
    allowed: Array,
    nodes: Array,
    node: int,
    proposals: Array,
    draw: FeatureSample,
    constraints: Constraints,
) -> None:
    """Mark the features that `node` may split on."""
    sets, count = constraints.sets, len(draw.allowed)
    for feature in range(count):
        allowed[feature] = draw.allowed[feature] and len(sets) == 0
    for members in sets:
        above = nodes[node].parent
        while above != NONE and members[proposals[nodes[above].finder, above].feature]:
            above = nodes[above].parent
        if above == NONE:
            for feature in range(count):
                allowed[feature] |= draw.allowed[feature] and members[feature]
    if draw.level_share < 1:
        thin_out(allowed[:count], draw.level_share, draw.key, 2 * nodes[node].depth + 1)
    if draw.node_share < 1:
        thin_out(allowed[:count], draw.node_share, draw.key, 2 * node + 2)


@inline
def bound_children(
    nodes: Array, left: int, direction: int, params: TreeParams, scale: Scale
) -> None:
    """Under a monotone split, keep all that grows from each child on its side of their middle."""
    if direction:
        lower, upper = nodes[left + (direction < 0)], nodes[left + (direction > 0)]
        middle = 0.5 * (node_value(lower, params, scale) + node_value(upper, params, scale))
        lower.high = upper.low = middle


def enforce_monotonicity(tree: Tree, constraints: Constraints) -> None:
    """Clip leaf values that a search has put out of order. Values that are in order stay."""
    if constraints.is_monotone:
        _clip_leaves(tree.nodes, constraints.directions, np.empty((5, len(tree.nodes))))


@kernel
def _clip_leaves(nodes: Array, directions: Array, room: Array) -> None:
    least, most, mean, low, high = room[0], room[1], room[2], room[3], room[4]
    for node in range(len(nodes) - 1, -1, -1):
        left = nodes[node].left
        if left == LEAF:
            least[node] = most[node] = mean[node] = nodes[node].value
        else:
            least[node], most[node] = (
                min(least[left], least[left + 1]),
                max(most[left], most[left + 1]),
            )
            share = nodes[left].count / nodes[node].count
            mean[node] = share * mean[left] + (1 - share) * mean[left + 1]
    low[0], high[0] = -math.inf, math.inf
    for node in range(len(nodes)):
        left = nodes[node].left
        if left == LEAF:
            nodes[node].value = min(max(nodes[node].value, low[node]), high[node])
            continue
        low[left] = low[left + 1] = low[node]
        high[left] = high[left + 1] = high[node]
        direction = directions[nodes[node].feature]
        if direction:
            lower, upper = left + (direction < 0), left + (direction > 0)
            # Any border between these two ends does; if they are in order, it clips nothing.
            first, last = min(most[lower], least[upper]), max(most[lower], least[upper])
            border = min(max(mean[node], first), last)
            high[lower] = low[upper] = min(max(border, low[node]), high[node])
