"""Boosting as a textbook would have it: exhaustive, on raw values, in floats, and slow."""

import itertools
import math
from dataclasses import dataclass

import numpy as np


@dataclass
class Options:
    grow_policy: str = "leafwise"
    num_leaves: int = 31
    max_depth: int = 99
    min_data_in_leaf: int = 20
    min_sum_hessian_in_leaf: float = 1e-3
    min_gain_to_split: float = 0.0
    lambda_l1: float = 0.0
    lambda_l2: float = 0.0
    max_delta_step: float = math.inf
    max_cat_to_onehot: int = 4
    max_cat_threshold: int = 32
    min_data_per_group: int = 100
    cat_smooth: float = 10.0
    cat_l2: float = 10.0
    learning_rate: float = 0.1


def leaf_value(G, H, o, extra_l2=0.0):
    value = -np.sign(G) * max(abs(G) - o.lambda_l1, 0) / (H + o.lambda_l2 + extra_l2)
    return np.clip(value, -o.max_delta_step, o.max_delta_step)


def objective(G, H, o, extra_l2=0.0):
    w = leaf_value(G, H, o, extra_l2)
    return G * w + 0.5 * (H + o.lambda_l2 + extra_l2) * w**2 + o.lambda_l1 * abs(w)


def thresholds(x):
    for value in np.unique(x[~np.isnan(x)]):
        yield x <= value, 0.0
        yield (x <= value) | np.isnan(x), 0.0


def category_sets(x, num_levels, g, h, o):
    groups = [x == level for level in np.unique(x[~np.isnan(x)])] + [np.isnan(x)]
    if num_levels <= o.max_cat_to_onehot:
        for group in groups:
            yield group, 0.0
            yield group | np.isnan(x), 0.0
        return
    groups = [group for group in groups if group.sum() >= max(1, o.cat_smooth)]
    groups.sort(key=lambda group: g[group].sum() / (h[group].sum() + o.cat_smooth))
    for ordered in (groups, groups[::-1]):
        left, offered = np.zeros(len(x), bool), 0
        for group in ordered[: min(o.max_cat_threshold, (len(groups) + 1) // 2)]:
            left = left | group
            is_large = min(left.sum() - offered, (~left).sum()) >= o.min_data_per_group
            if is_large and left.sum() >= o.min_data_in_leaf:
                offered = left.sum()
                yield left, o.cat_l2


def best_split(X, rows, g, h, categorical, o):
    """Return (gain, left rows, right rows), or None."""
    best, g, h = None, g[rows], h[rows]
    for f, x in enumerate(X[rows].T):
        if f in categorical:
            candidates = category_sets(x, len(np.unique(X[~np.isnan(X[:, f]), f])), g, h, o)
        else:
            candidates = thresholds(x)
        for left, extra_l2 in candidates:
            sides = left, ~left
            if any(side.sum() < max(1, o.min_data_in_leaf) for side in sides):
                continue
            if any(h[side].sum() < o.min_sum_hessian_in_leaf for side in sides):
                continue
            after = sum(objective(g[side].sum(), h[side].sum(), o, extra_l2) for side in sides)
            gain = 2 * (objective(g.sum(), h.sum(), o) - after)
            if gain > (best[0] if best else max(o.min_gain_to_split, 1e-10)):
                best = gain, rows[left], rows[~left]
    return best


def grow(X, g, h, categorical, o):
    """Return each row's leaf value, and the gains of the splits in the order they were made."""

    def leaf(rows, depth):
        split = best_split(X, rows, g, h, categorical, o) if depth < o.max_depth else None
        return {"rows": rows, "depth": depth, "split": split}

    def priority(each):
        return -each["depth"] * (o.grow_policy == "levelwise"), each["split"][0]

    leaves, gains = [leaf(np.arange(len(X)), 0)], []
    while len(leaves) < o.num_leaves and any(each["split"] for each in leaves):
        chosen = max((each for each in leaves if each["split"]), key=priority)
        gain, *children = chosen["split"]
        leaves = [each for each in leaves if each is not chosen]
        leaves += [leaf(rows, chosen["depth"] + 1) for rows in children]
        gains.append(gain)
    values = np.empty(len(X))
    for each in leaves:
        values[each["rows"]] = leaf_value(g[each["rows"]].sum(), h[each["rows"]].sum(), o)
    return values, gains


def boost(X, derivatives, weight, categorical, o, rounds):
    """Return the raw scores from a start at 0, and all gains."""
    raw, gains = np.zeros(len(X)), []
    for _ in range(rounds):
        g, h = derivatives(raw)
        values, tree_gains = grow(X, g * weight, h * weight, categorical, o)
        raw += o.learning_rate * values
        gains += tree_gains
    return raw, gains


def goes_left(node, value):
    if value is None or value != value:
        return node["default_left"]
    if node["decision_type"] == "==":
        return str(int(value)) in node["threshold"].split("||")
    return value <= node["threshold"]


def expectation(node, row, known):
    """Return a dumped tree's mean over training rows, given only the `known` features of `row`."""
    if "leaf_value" in node:
        return node["leaf_value"]
    children = node["left_child"], node["right_child"]
    if node["split_feature"] in known:
        return expectation(children[not goes_left(node, row[node["split_feature"]])], row, known)
    counts = [child.get("leaf_count", child.get("internal_count")) for child in children]
    return np.average([expectation(child, row, known) for child in children], weights=counts)


def shapley_values(trees, row):
    """By the definition: the mean marginal contribution over all orders of the features."""
    everything = range(len(row))
    worth = {
        frozenset(known): sum(expectation(tree, row, known) for tree in trees)
        for size in range(len(row) + 1)
        for known in itertools.combinations(everything, size)
    }
    values = np.zeros(len(row))
    for order in itertools.permutations(everything):
        for position, feature in enumerate(order):
            before = frozenset(order[:position])
            values[feature] += worth[before | {feature}] - worth[before]
    return np.append(values / math.factorial(len(row)), worth[frozenset()])
