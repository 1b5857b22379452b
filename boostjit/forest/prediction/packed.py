"""Trees in flat arrays, as the kernels of prediction read them."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, helper, inline, kernel, u64
from boostjit.tree.tree import LEAF, NODE, Tree

# A bitset has a bit for every level of its feature. Where it would be this many words longer than
# a list of the node's own levels, the list is kept, so that memory follows the size of the model.
_SPARE_WORDS = 64

# A leaf leads to itself, so that a walk needs no test for having arrived.
STEP = np.dtype(
    [
        ("threshold", np.float64),
        ("column", np.uint32),  # among the features that are used
        ("left", np.uint32),
        ("first_word", np.uint32),  # of a categorical node's set; 0 for other nodes
        ("missing_right", np.bool_),
        ("is_listed", np.bool_),  # the set is no bitset, but a count and then ascending levels
    ],
    align=True,
)


class PackedTrees(NamedTuple):
    """Nodes are numbered across all trees."""

    features: Array  # those that some split uses
    roots: Array  # and then the number of nodes
    steps: Array
    values: Array
    words: Array  # sets of the categories that go left
    shares: Array  # of the parent's training rows that reach each node
    depths: Array  # of each tree
    means: Array  # each tree's, over its training rows


def pack(trees: list[Tree]) -> PackedTrees:
    sizes = [len(tree.nodes) for tree in trees]
    roots = np.cumsum([0, *sizes])
    # Joined as bytes, since NumPy compares the fields of every structured array that it joins.
    nodes = np.frombuffer(b"".join([tree.nodes.tobytes() for tree in trees]), NODE)
    is_split = nodes["left"] != LEAF
    features, columns = np.unique(nodes["feature"][is_split], return_inverse=True)

    steps = np.zeros(len(nodes), STEP)
    steps["threshold"] = np.where(is_split, nodes["threshold"], np.inf)
    steps["column"][is_split] = columns
    children = nodes["left"] + np.repeat(roots[:-1], sizes)
    steps["left"] = np.where(is_split, children, np.arange(len(nodes)))
    steps["missing_right"] = is_split & ~nodes["missing_left"]

    words = _pack_sets(trees, nodes, steps)

    counts, values = nodes["count"].astype(np.float64), nodes["value"].copy()
    shares, depths, means = (
        np.ones(len(nodes)),
        np.empty(len(trees), np.int64),
        np.empty(len(trees)),
    )
    packed = PackedTrees(
        features.astype(np.int64), roots, steps, values, words, shares, depths, means
    )
    _measure(packed, counts, np.zeros((2, len(nodes))))
    return packed


def _pack_sets(trees: list[Tree], nodes: Array, steps: Array) -> Array:
    """Return the words of the categorical nodes, and point their `steps` at them."""
    sets = np.flatnonzero(nodes["categorical"])
    if not len(sets):
        return np.zeros(1, np.uint64)
    counts, sizes = (
        nodes["num_categories"][sets],
        nodes["threshold"][sets].astype(np.int64) // 64 + 1,
    )
    steps["is_listed"][sets] = is_listed = sizes > counts + _SPARE_WORDS
    starts = np.cumsum([1, *np.where(is_listed, counts + 1, sizes)])
    if starts[-1] >= 2**32:
        raise MemoryError("The model's categorical splits take over 32 GiB. Use fewer trees.")
    steps["first_word"][sets] = starts[:-1]
    words = np.zeros(starts[-1], np.uint64)

    # The nodes' runs of levels follow each other in the same order as the nodes.
    categories = np.concatenate([tree.categories for tree in trees])
    firsts, in_list = np.repeat(starts[:-1], counts), np.repeat(is_listed, counts)
    bits = np.uint64(1) << (categories % 64).astype(np.uint64)
    np.bitwise_or.at(words, (firsts + categories // 64)[~in_list], bits[~in_list])

    firsts, categories = firsts[in_list], categories[in_list]
    ranks = np.arange(len(firsts)) - firsts.searchsorted(firsts)
    words[starts[:-1][is_listed]] = counts[is_listed]
    words[firsts + 1 + ranks] = categories[np.lexsort((categories, firsts))]
    return words


@kernel
def _measure(packed: PackedTrees, counts: Array, below: Array) -> None:
    """Fill in `shares`, `depths` and `means`, from the leaves up."""
    height, mean = below[0], below[1]
    for node in range(len(counts) - 1, -1, -1):
        left = np.int64(packed.steps[node].left)
        if left == node:
            mean[node] = packed.values[node]
            continue
        total = counts[left] + counts[left + 1]
        for child in range(left, left + 2):
            packed.shares[child] = counts[child] / total if total else 0.5
            mean[node] += packed.shares[child] * mean[child]
            height[node] = max(height[node], height[child] + 1)
    for tree in range(len(packed.depths)):
        packed.depths[tree], packed.means[tree] = (
            height[packed.roots[tree]],
            mean[packed.roots[tree]],
        )


@helper
def _is_in_list(words: Array, first: int, level: int) -> bool:
    at, size = u64(first) + u64(1), words[first]
    while size > 1:
        half = size >> u64(1)
        at += half * u64(words[at + half] <= level)
        size -= half
    return bool(size == 1 and words[at] == level)


@inline
def goes_right(steps: Array, words: Array, node: int, value: float) -> bool:
    step = steps[node]
    if step.first_word:
        if not value < step.threshold:  # missing, or a level that came after this tree
            return bool(step.missing_right)
        level = u64(value)
        if step.is_listed:
            return not _is_in_list(words, step.first_word, level)
        return not (words[step.first_word + (level >> u64(6))] >> (level & u64(63))) & u64(1)
    return bool((value > step.threshold) | (np.isnan(value) & step.missing_right))
