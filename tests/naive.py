"""Boosting as a textbook would have it: exhaustive, on raw values, in floats, and slow.

Tests compare the engine's trees, splits and Shapley values with these references.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass
class Options:
    """The parameters that the reference knows, under the engine's names."""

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


class Split(NamedTuple):
    gain: float
    left: np.ndarray  # the indices of the rows that go left
    right: np.ndarray  # the indices of the rows that go right


@dataclass(eq=False)
class Leaf:
    rows: np.ndarray  # the indices of its rows
    depth: int
    split: Split | None  # its best split, if it has any


def leaf_value(G, H, options, extra_l2=0.0):
    """Return the value of a leaf whose gradients sum to G, and whose hessians sum to H."""
    thresholded = np.sign(G) * max(abs(G) - options.lambda_l1, 0)
    value = -thresholded / (H + options.lambda_l2 + extra_l2)
    return np.clip(value, -options.max_delta_step, options.max_delta_step)


def objective(G, H, options, extra_l2=0.0):
    """Return the second-order objective of such a leaf."""
    w = leaf_value(G, H, options, extra_l2)
    return G * w + 0.5 * (H + options.lambda_l2 + extra_l2) * w**2 + options.lambda_l1 * abs(w)


def numeric_candidates(x):
    """Yield each split of a numeric feature, as a mask of the left rows and an extra λ."""
    for value in np.unique(x[~np.isnan(x)]):
        yield x <= value, 0.0
        yield (x <= value) | np.isnan(x), 0.0


def categorical_candidates(x, num_categories, grad, hess, options):
    """Yield each split of a categorical feature, as a mask of the left rows and an extra λ."""
    groups = [x == category for category in np.unique(x[~np.isnan(x)])] + [np.isnan(x)]
    if num_categories <= options.max_cat_to_onehot:
        for group in groups:
            yield group, 0.0
            yield group | np.isnan(x), 0.0
        return

    groups = [group for group in groups if group.sum() >= max(1, options.cat_smooth)]
    groups.sort(key=lambda group: grad[group].sum() / (hess[group].sum() + options.cat_smooth))
    max_set_size = min(options.max_cat_threshold, (len(groups) + 1) // 2)
    for ordered in (groups, groups[::-1]):
        left = np.zeros(len(x), bool)
        last_tried_count = 0
        for group in ordered[:max_set_size]:
            left = left | group
            new_rows = left.sum() - last_tried_count
            is_large = min(new_rows, (~left).sum()) >= options.min_data_per_group
            if is_large and left.sum() >= options.min_data_in_leaf:
                last_tried_count = left.sum()
                yield left, options.cat_l2


def best_split(X, rows, grad, hess, categorical, options):
    """Return the best `Split` of `rows`, or None. `categorical` lists columns of `X`."""
    grad = grad[rows]
    hess = hess[rows]
    before = objective(grad.sum(), hess.sum(), options)
    best = None
    gain_to_beat = max(options.min_gain_to_split, 1e-10)
    for feature, x in enumerate(X[rows].T):
        if feature in categorical:
            num_categories = len(np.unique(X[~np.isnan(X[:, feature]), feature]))
            candidates = categorical_candidates(x, num_categories, grad, hess, options)
        else:
            candidates = numeric_candidates(x)
        for left, extra_l2 in candidates:
            sides = (left, ~left)
            if any(side.sum() < max(1, options.min_data_in_leaf) for side in sides):
                continue
            if any(hess[side].sum() < options.min_sum_hessian_in_leaf for side in sides):
                continue
            after = sum(objective(grad[s].sum(), hess[s].sum(), options, extra_l2) for s in sides)
            gain = 2 * (before - after)
            if gain > gain_to_beat:
                gain_to_beat = gain
                best = Split(gain, rows[left], rows[~left])
    return best


def grow(X, grad, hess, categorical, options):
    """Return each row's leaf value, and the gains of the splits in the order they were made."""

    def make_leaf(rows, depth):
        if depth >= options.max_depth:
            return Leaf(rows, depth, None)
        return Leaf(rows, depth, best_split(X, rows, grad, hess, categorical, options))

    def priority(leaf):
        if options.grow_policy == "levelwise":
            return -leaf.depth, leaf.split.gain
        return leaf.split.gain

    leaves = [make_leaf(np.arange(len(X)), 0)]
    gains = []
    while len(leaves) < options.num_leaves and any(leaf.split for leaf in leaves):
        chosen = max((leaf for leaf in leaves if leaf.split), key=priority)
        leaves.remove(chosen)
        leaves.append(make_leaf(chosen.split.left, chosen.depth + 1))
        leaves.append(make_leaf(chosen.split.right, chosen.depth + 1))
        gains.append(chosen.split.gain)

    values = np.empty(len(X))
    for leaf in leaves:
        values[leaf.rows] = leaf_value(grad[leaf.rows].sum(), hess[leaf.rows].sum(), options)
    return values, gains


def boost(X, derivatives, weight, categorical, options, num_rounds):
    """Return the raw scores after boosting from 0, and the gains of all splits."""
    raw = np.zeros(len(X))
    gains = []
    for _ in range(num_rounds):
        grad, hess = derivatives(raw)
        values, tree_gains = grow(X, grad * weight, hess * weight, categorical, options)
        raw += options.learning_rate * values
        gains += tree_gains
    return raw, gains


def bins_going_left(column, split, categories):
    """Return a mask of the rows of a binned `column` that a SPLIT record sends left."""
    if column.categorical:
        is_left = np.isin(column.bins, categories[: split["bin"]])
    else:
        is_left = column.bins <= split["bin"]
    return np.where(column.bins == column.missing_bin, split["missing_left"], is_left)


def goes_left(node, value):
    """Tell whether a node of a dumped tree sends `value` left."""
    if value is None or value != value:
        return node["default_left"]
    if node["decision_type"] == "==":
        return str(int(value)) in node["threshold"].split("||")
    return value <= node["threshold"]


def expectation(node, row, known):
    """Return a dumped tree's mean over training rows, given only the `known` features of `row`."""
    if "leaf_value" in node:
        return node["leaf_value"]
    left = node["left_child"]
    right = node["right_child"]
    feature = node["split_feature"]
    if feature in known:
        return expectation(left if goes_left(node, row[feature]) else right, row, known)
    counts = [child.get("leaf_count", child.get("internal_count")) for child in (left, right)]
    return np.average([expectation(child, row, known) for child in (left, right)], weights=counts)


def shapley_values(trees, row):
    """Return each feature's mean marginal contribution over all orders, and then the base value."""
    features = range(len(row))
    prediction_given = {
        frozenset(known): sum(expectation(tree, row, known) for tree in trees)
        for size in range(len(row) + 1)
        for known in itertools.combinations(features, size)
    }
    values = np.zeros(len(row))
    for order in itertools.permutations(features):
        for position, feature in enumerate(order):
            before = frozenset(order[:position])
            values[feature] += prediction_given[before | {feature}] - prediction_given[before]
    return np.append(values / math.factorial(len(row)), prediction_given[frozenset()])
