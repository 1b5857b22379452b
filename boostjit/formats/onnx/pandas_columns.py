"""Finding the features that were category columns when LightGBM trained on a DataFrame.

LightGBM's file lists the categories of those columns in order, but doesn't say which columns they
were. `predict` sees that from the table's dtypes. An export has no table, so it goes by the splits.
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.forest.forest import Forest
from boostjit.tree.tree import LEAF

# LightGBM puts a threshold just above the middle of two values, or just above 0.
_THRESHOLD_TOLERANCE = 1e-6
# Its threshold that separates only the missing values is infinite, or this in some versions.
_MISSING_ONLY_THRESHOLD = 1e300


class _Match(NamedTuple):
    """The best ways to give the first few lists to features, in order."""

    num_categorical: int  # how many of those features are categorical; more is better
    features: tuple[int | None, ...]  # each list's feature, or None if the best ways differ


def match_pandas_categories(forest: Forest) -> dict[int, Array]:
    """Return the categories of each feature that was a category column, by its index.

    One that is in doubt is left out, with a warning. Its input takes codes, as in an array.
    """
    lists = forest.schema.comparable_pandas_categories
    if not lists:
        return {}
    features = _match_features(forest, [len(each) for each in lists])
    if in_doubt := [position for position, feature in enumerate(features) if feature is None]:
        warn(
            f"LightGBM's file doesn't show which features its lists {in_doubt} in "
            "pandas_categorical belong to, so those features' ONNX inputs take codes: each "
            "value's position in its list, or NaN if it isn't there."
        )
    return {
        feature: categories
        for feature, categories in zip(features, lists, strict=True)
        if feature is not None
    }


def _match_features(forest: Forest, sizes: list[int]) -> tuple[int | None, ...]:
    """Return the feature of each list, given their lengths, by dynamic programming."""
    best = {0: _Match(0, ())}  # by the number of lists, among the features so far
    for index, min_size in enumerate(_min_list_sizes(forest)):
        is_categorical = forest.schema.features[index].categorical
        for position in sorted(best, reverse=True):
            if position < len(sizes) and sizes[position] >= min_size:
                before = best[position]
                match = _Match(before.num_categorical + is_categorical, (*before.features, index))
                best[position + 1] = _better_of(match, best.get(position + 1, match))
    return best[len(sizes)].features if len(sizes) in best else (None,) * len(sizes)


def _better_of(first: _Match, second: _Match) -> _Match:
    """Return the better match, or if they are equally good what they agree on."""
    if first.num_categorical != second.num_categorical:
        return first if first.num_categorical > second.num_categorical else second
    pairs = zip(first.features, second.features, strict=True)
    return first._replace(features=tuple(one if one == other else None for one, other in pairs))


def _min_list_sizes(forest: Forest) -> Array:
    """Return how many categories each feature's splits imply, or infinity if it can't have any."""
    features = forest.schema.features
    sizes = np.zeros(len(features))
    for index, feature in enumerate(features):
        if feature.categories is not None and len(feature.categories):
            sizes[index] = feature.categories.max() + 1

    # An ordered category column is split like a number, between its codes.
    for tree in forest.trees:
        nodes = tree.nodes
        is_numeric_split = (nodes["left"] != LEAF) & ~nodes["categorical"]
        splits = nodes[is_numeric_split & (np.abs(nodes["threshold"]) < _MISSING_ONLY_THRESHOLD)]
        halves = np.round(2 * splits["threshold"]) / 2
        is_between_codes = np.abs(splits["threshold"] - halves) < _THRESHOLD_TOLERANCE
        implied = np.where(is_between_codes & (halves >= 0), np.floor(halves) + 1, np.inf)
        np.maximum.at(sizes, splits["feature"], implied)
    return sizes
