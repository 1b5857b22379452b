"""All trees of a forest in flat arrays, which is how the prediction kernels read them."""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, helper, inline, kernel, u64
from boostjit.tree.tree import LEAF, NODE, Tree

# A categorical split stores its left categories as a bitset, with a bit for every category of the
# feature. If that takes over this many words more than a sorted list of the left categories, the
# list is stored instead, so that memory stays proportional to the size of the model.
_MAX_EXTRA_BITSET_WORDS = 64

# What a traversal reads of a node. A leaf is its own left child and sends every value left, so a
# traversal can go on past a leaf without testing for it.
PACKED_NODE = np.dtype(
    [
        # A greater number goes right. For a categorical split, the number of known categories.
        ("threshold", np.float64),
        ("column", np.uint32),  # the split's feature, as a position in `PackedTrees.features`
        ("left", np.uint32),  # the left child; the right child is the next node
        ("first_word", np.uint32),  # start in `category_words`; 0 unless the split is categorical
        ("missing_right", np.bool_),  # whether missing values go right
        ("is_list", np.bool_),  # whether the words are a length and a sorted list, not a bitset
    ],
    align=True,
)


class PackedTrees(NamedTuple):
    """The trees of a forest, with their nodes numbered consecutively across all trees."""

    features: Array  # (used features,) int64: the features that some split uses, ascending
    roots: Array  # (trees + 1,) int64: each tree's first node, followed by the number of nodes
    outputs: Array  # (trees,) uint32: the output that each tree adds to
    nodes: Array  # (nodes,) PACKED_NODE
    leaf_values: Array  # (nodes,) float64: what a node adds to the raw score, if it is a leaf
    category_words: Array  # (words,) uint64: the left categories of all splits; word 0 is unused
    # Only SHAP values need the remaining fields.
    fractions: Array  # (nodes,) float64: the fraction of its parent's training rows that a node got
    depths: Array  # (trees,) int64: the number of splits on each tree's longest path
    means: Array  # (trees,) float64: each tree's mean value over its training rows


def pack_trees(trees: list[Tree], outputs: list[int]) -> PackedTrees:
    """Pack some trees, given the output that each adds to."""
    sizes = [len(tree.nodes) for tree in trees]
    roots = np.cumsum([0, *sizes])
    # Join the nodes as bytes, since np.concatenate compares the fields of every structured array.
    tree_nodes = np.frombuffer(b"".join([tree.nodes.tobytes() for tree in trees]), NODE)
    num_nodes = len(tree_nodes)
    is_split = tree_nodes["left"] != LEAF
    features, columns = np.unique(tree_nodes["feature"][is_split], return_inverse=True)
    left_children = tree_nodes["left"] + np.repeat(roots[:-1], sizes)

    nodes = np.zeros(num_nodes, PACKED_NODE)
    nodes["threshold"] = np.where(is_split, tree_nodes["threshold"], np.inf)
    nodes["column"][is_split] = columns
    nodes["left"] = np.where(is_split, left_children, np.arange(num_nodes))
    nodes["missing_right"] = is_split & ~tree_nodes["missing_left"]
    category_words = _pack_categories(trees, tree_nodes, nodes)

    packed = PackedTrees(
        features=features.astype(np.int64),
        roots=roots,
        outputs=np.array(outputs, np.uint32),
        nodes=nodes,
        leaf_values=tree_nodes["value"].copy(),
        category_words=category_words,
        fractions=np.ones(num_nodes),
        depths=np.empty(len(trees), np.int64),
        means=np.empty(len(trees)),
    )
    row_counts = tree_nodes["count"].astype(np.float64)
    _fill_shap_fields(packed, row_counts, np.zeros(num_nodes), np.zeros(num_nodes))
    return packed


def _pack_categories(trees: list[Tree], tree_nodes: Array, nodes: Array) -> Array:
    """Return `category_words`, and set `first_word` and `is_list` in the packed `nodes`."""
    splits = np.flatnonzero(tree_nodes["categorical"])
    if not len(splits):
        return np.zeros(1, np.uint64)

    # Choose a bitset or a list for each split, and lay them out after the unused word 0.
    num_left = tree_nodes["num_categories"][splits]
    bitset_sizes = tree_nodes["threshold"][splits].astype(np.int64) // 64 + 1
    is_list = bitset_sizes > num_left + _MAX_EXTRA_BITSET_WORDS
    bounds = np.cumsum([1, *np.where(is_list, num_left + 1, bitset_sizes)])
    if bounds[-1] >= 2**32:
        raise MemoryError("The model's categorical splits take over 32 GiB. Use fewer trees.")
    first_words = bounds[:-1]
    nodes["is_list"][splits] = is_list
    nodes["first_word"][splits] = first_words
    words = np.zeros(bounds[-1], np.uint64)

    # A tree stores its splits' left categories one after another, in the order of its nodes.
    categories = np.concatenate([tree.categories for tree in trees])
    starts = np.repeat(first_words, num_left)  # for each of `categories`, its split's first word
    in_list = np.repeat(is_list, num_left)

    # Fill in the bitsets.
    bits = np.uint64(1) << (categories % 64).astype(np.uint64)
    np.bitwise_or.at(words, (starts + categories // 64)[~in_list], bits[~in_list])

    # Fill in the lists: the length, and then the categories in ascending order.
    listed = categories[in_list]
    list_starts = starts[in_list]
    positions_in_list = np.arange(len(listed)) - list_starts.searchsorted(list_starts)
    words[first_words[is_list]] = num_left[is_list]
    words[list_starts + 1 + positions_in_list] = listed[np.lexsort((listed, list_starts))]
    return words


@kernel
def _fill_shap_fields(
    packed: PackedTrees, row_counts: Array, node_heights: Array, node_means: Array
) -> None:
    """Fill in `fractions`, `depths` and `means`, working from the leaves up.

    `node_heights` and `node_means` are zeroed buffers with an element for each node.
    """
    for node in range(len(row_counts) - 1, -1, -1):  # children come after their parent
        left = np.int64(packed.nodes[node].left)
        if left == node:
            node_means[node] = packed.leaf_values[node]
            continue
        total = row_counts[left] + row_counts[left + 1]
        for child in range(left, left + 2):
            packed.fractions[child] = row_counts[child] / total if total else 0.5
            node_means[node] += packed.fractions[child] * node_means[child]
            node_heights[node] = max(node_heights[node], node_heights[child] + 1)
    for tree in range(len(packed.depths)):
        root = packed.roots[tree]
        packed.depths[tree] = node_heights[root]
        packed.means[tree] = node_means[root]


@helper
def _is_in_list(words: Array, first_word: int, category: int) -> bool:
    """Search the sorted list at `first_word` for a category, by bisection without branches."""
    size = words[first_word]
    position = u64(first_word) + u64(1)
    while size > 1:
        half = size >> u64(1)
        position += half * u64(words[position + half] <= category)
        size -= half
    return bool(size == 1 and words[position] == category)


@inline
def goes_right(nodes: Array, category_words: Array, node: int, value: float) -> bool:
    """Return whether a row with this value of the node's feature goes to the right child."""
    split = nodes[node]
    if split.first_word:
        if not value < split.threshold:  # missing, or a category that was added after this tree
            return bool(split.missing_right)
        category = u64(value)
        if split.is_list:
            return not _is_in_list(category_words, split.first_word, category)
        word = category_words[split.first_word + (category >> u64(6))]
        return not (word >> (category & u64(63))) & u64(1)
    return bool((value > split.threshold) | (np.isnan(value) & split.missing_right))
