"""The weighted least squares of linear leaves (Shi, Li and Li, 2019).

In one leaf, the second-order objective is lowest where its linear model regresses −grad/hess on the
features with the weights hess. A *term* is one feature of one leaf. A row is *complete* if it has
a finite value for each of its leaf's terms, and only those rows are regressed on.
"""

import math
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array, inline, kernel, u64
from boostjit._jit.decorators import summing_helper
from boostjit._parallel import ThreadPool
from boostjit.sampling.rows import AMPLIFIED, OUT_OF_BAG, RowSample
from boostjit.tree.bisection import lower_bound
from boostjit.tree.tree import LEAF, LinearLeaves

_BATCH_ROWS = 4096  # rows that are grouped by leaf at a time, while their values are in the cache
_MAX_TASKS = 16
_MAX_SUMS = 1 << 24  # of all tasks together

# A term is left out if the leaf's earlier ones explain all but this share of its variance. Two
# such terms would get large coefficients that cancel only on the training rows.
_MIN_OWN_VARIANCE = 1e-3
_ROUNDING_ERROR = 1e-11  # of a variance, as a share of the mean square that it is computed from
_MAX_ORIGIN = 1e30

# A leaf's sums: these three, and then the matrix of weighted products that `_add_products` fills.
_NUM_COMPLETE = 0
_ALL_GRAD = 1
_ALL_HESS = 2
_PRODUCTS = 3


class Columns(NamedTuple):
    """Some features' values for all rows of a set."""

    values: Array  # (capacity, rows) float64
    positions: Array  # (features,) int64: each feature's place in `values`, if it is there


class Terms(NamedTuple):
    """The numeric features on the branch of each leaf."""

    starts: Array  # (nodes + 1,) int64, as in `LinearLeaves`
    features: Array  # (terms,) int64, ascending within a leaf
    # (terms,) float64: a threshold on the feature that borders on the leaf. Sums are of distances
    # from it, since the squares of large values such as times would lose their differences.
    origins: Array


class Regressions(NamedTuple):
    """Each leaf's fitted model, as its difference from the leaf's Newton step."""

    offsets: Array  # (nodes,) float64
    coefficients: Array  # (terms,) float64; 0 for a term that is left out
    newton_steps: Array  # (nodes,) float64: −G/H over all of a leaf's in-bag rows
    hess: Array  # (nodes,) float64: H


def branch_terms(nodes: Array) -> Terms:
    """Return the terms of a tree's leaves."""
    num_leaves = (len(nodes) + 1) // 2
    capacity = num_leaves * min(num_leaves, int(nodes["feature"].max()) + 1)
    terms = Terms(
        np.zeros(len(nodes) + 1, np.int64), np.empty(capacity, np.int64), np.empty(capacity)
    )
    _list_terms(nodes, np.zeros(len(nodes), np.int64), terms)
    size = terms.starts[-1]
    return Terms(terms.starts, terms.features[:size], terms.origins[:size])


def regress(
    terms: Terms,
    columns: Columns,
    node_of_row: Array,
    sample: RowSample,
    grad: Array,
    hess: Array,
    l2: float,
    min_stds: Array,
    pool: ThreadPool,
) -> Regressions:
    """Fit each leaf on its in-bag rows, with the penalty `l2` on the coefficients.

    A term is left out if its standard deviation in its leaf is below its entry of `min_stds`.
    """
    sizes = np.diff(terms.starts)
    max_terms = int(sizes.max())
    sum_starts = np.append(0, np.cumsum(_PRODUCTS + (sizes + 1) * (sizes + 2)))
    num_sums = int(sum_starts[-1])

    def sum_rows(start: int, stop: int) -> Array:
        batch_size = min(_BATCH_ROWS, stop - start)
        sums = np.zeros(num_sums)
        _sum_rows(
            terms,
            columns,
            node_of_row,
            sample,
            grad,
            hess,
            start,
            stop,
            np.empty(batch_size, np.uint64),
            np.empty(len(sizes) + 2, np.int64),
            np.empty((max_terms + 4, batch_size)),
            sum_starts,
            sums,
        )
        return sums

    num_tasks = max(1, min(_MAX_TASKS, _MAX_SUMS // num_sums))
    rows_per_task = _BATCH_ROWS * (1 + len(grad) // (_BATCH_ROWS * num_tasks))
    sums = np.add.reduce(pool.map_ranges(sum_rows, len(grad), rows_per_task))
    offsets, newton_steps, leaf_hess = np.zeros((3, len(sizes)))
    result = Regressions(offsets, np.zeros(len(terms.features)), newton_steps, leaf_hess)
    _solve_leaves(
        terms, sum_starts, sums, l2, min_stds, np.empty((max_terms + 1, max_terms)), result
    )
    return result


def evaluate(
    linear: LinearLeaves, values: Array, columns: Columns, node_of_row: Array, pool: ThreadPool
) -> tuple[Array, Array]:
    """Return what a tree adds to each row, and how far at most that is from a node's value."""
    out = np.empty(len(node_of_row))

    def evaluate_rows(start: int, stop: int) -> Array:
        distances = np.zeros(len(values))
        _evaluate_rows(linear, values, columns, node_of_row, start, stop, out, distances)
        return distances

    return out, np.maximum.reduce(pool.map_ranges(evaluate_rows, len(out), 4 * _BATCH_ROWS))


@inline
def leaf_output(linear: LinearLeaves, node: int, value: float, columns: Columns, row: int) -> float:
    """Return what a leaf adds to a row's score. `value` is its output for an incomplete row."""
    total = linear.constants[node]
    for term in range(u64(linear.starts[node]), u64(linear.starts[node + u64(1)])):
        position = columns.positions[u64(linear.features[term])]
        total += linear.coefficients[term] * columns.values[u64(position), row]
    return total if math.isfinite(total) else value


@kernel
def _evaluate_rows(
    linear: LinearLeaves,
    values: Array,
    columns: Columns,
    node_of_row: Array,
    start: int,
    stop: int,
    out: Array,
    distances: Array,
) -> None:
    for row in range(u64(start), u64(stop)):
        node = u64(node_of_row[row])
        out[row] = leaf_output(linear, node, values[node], columns, row)
        distances[node] = max(distances[node], abs(out[row] - values[node]))


@kernel
def _list_terms(nodes: Array, parents: Array, terms: Terms) -> None:
    features = terms.features
    stop = 0
    for index in range(len(nodes)):
        left = nodes[index].left
        if left != LEAF:
            parents[left] = parents[left + 1] = index
        start = stop
        ancestor = index if left == LEAF else 0
        while ancestor != 0:
            ancestor = parents[ancestor]
            split = nodes[ancestor]
            position = lower_bound(features, start, stop, split.feature)
            if split.categorical or (position < stop and features[position] == split.feature):
                continue
            for later in range(stop, position, -1):
                features[later] = features[later - 1]
                terms.origins[later] = terms.origins[later - 1]
            features[position] = split.feature
            terms.origins[position] = split.threshold if abs(split.threshold) < _MAX_ORIGIN else 0.0
            stop += 1
        terms.starts[index + 1] = stop


@kernel
def _sum_rows(
    terms: Terms,
    columns: Columns,
    node_of_row: Array,
    sample: RowSample,
    grad: Array,
    hess: Array,
    start: int,
    stop: int,
    rows: Array,
    bounds: Array,
    batch: Array,
    sum_starts: Array,
    sums: Array,
) -> None:
    """Add some rows to the `sums` of their leaves. `rows`, `bounds` and `batch` are buffers."""
    for first in range(start, stop, len(rows)):
        _group_by_node(node_of_row, sample.marks, first, min(first + len(rows), stop), rows, bounds)
        for node in range(len(sum_starts) - 1):
            own_rows = rows[bounds[node] : bounds[node + 1]]
            if len(own_rows) == 0:
                continue
            own_terms = range(terms.starts[node], terms.starts[node + 1])
            own_sums = sums[sum_starts[node] :]
            _gather(own_rows, own_terms.start, len(own_terms), terms, columns, batch)
            _weigh(own_rows, len(own_terms), sample, grad, hess, batch, own_sums)
            _add_products(batch, len(own_terms) + 1, len(own_rows), own_sums[_PRODUCTS:])


@inline
def _group_by_node(
    node_of_row: Array, marks: Array, start: int, stop: int, rows: Array, bounds: Array
) -> None:
    """Sort the in-bag rows by node. A node's are then `rows[bounds[node] : bounds[node + 1]]`."""
    for node in range(len(bounds)):
        bounds[node] = 0
    for row in range(u64(start), u64(stop)):
        bounds[u64(node_of_row[row]) + u64(2)] += marks[row] != OUT_OF_BAG
    for node in range(2, len(bounds)):
        bounds[node] += bounds[node - 1]
    for row in range(u64(start), u64(stop)):
        if marks[row] != OUT_OF_BAG:
            cursor = u64(node_of_row[row]) + u64(1)
            rows[u64(bounds[cursor])] = row
            bounds[cursor] += 1


@inline
def _gather(
    rows: Array, first_term: int, num_terms: int, terms: Terms, columns: Columns, batch: Array
) -> None:
    """Write each term's values to a row of `batch`, and after them whether each row is complete."""
    is_complete = batch[num_terms]
    for i in range(u64(len(rows))):
        is_complete[i] = 1.0
    for term in range(num_terms):
        values = columns.values[columns.positions[terms.features[first_term + term]]]
        origin = terms.origins[first_term + term]
        out = batch[term]
        for i in range(u64(len(rows))):
            out[i] = values[rows[i]] - origin
        for i in range(u64(len(rows))):
            is_finite = abs(out[i]) < math.inf
            out[i] = out[i] if is_finite else 0.0
            is_complete[i] *= is_finite


@inline
def _weigh(
    rows: Array,
    num_terms: int,
    sample: RowSample,
    grad: Array,
    hess: Array,
    batch: Array,
    sums: Array,
) -> None:
    """Append the complete rows' gradients and hessians to `batch`, and add up those of all rows."""
    num_complete = all_grad = all_hess = 0.0
    for i in range(u64(len(rows))):
        factor = sample.factor if sample.marks[rows[i]] == AMPLIFIED else 1.0
        row_grad = factor * grad[rows[i]]
        row_hess = factor * hess[rows[i]]
        is_complete = batch[num_terms, i]
        batch[num_terms + 1, i] = is_complete * row_grad
        batch[num_terms + 2, i] = is_complete * row_hess
        num_complete += is_complete
        all_grad += row_grad
        all_hess += row_hess
    sums[_NUM_COMPLETE] += num_complete
    sums[_ALL_GRAD] += all_grad
    sums[_ALL_HESS] += all_hess


@summing_helper
def _add_products(batch: Array, size: int, num_rows: int, products: Array) -> None:
    """Add to a matrix of shape (size, size + 1): Σ hess·zᵢ·zⱼ for j ≤ i, and last Σ grad·zᵢ.

    z holds a row's terms, and then 1 for the constant.
    """
    grad = batch[size]
    hess = batch[size + 1]
    weighted = batch[size + 2]
    for i in range(size):
        first = batch[i]
        total = 0.0
        for row in range(u64(num_rows)):
            weighted[row] = hess[row] * first[row]
            total += grad[row] * first[row]
        products[i * (size + 1) + size] += total
        for j in range(i + 1):
            second = batch[j]
            total = 0.0
            for row in range(u64(num_rows)):
                total += weighted[row] * second[row]
            products[i * (size + 1) + j] += total


@kernel
def _solve_leaves(
    terms: Terms,
    sum_starts: Array,
    sums: Array,
    l2: float,
    min_stds: Array,
    factor: Array,
    out: Regressions,
) -> None:
    """Fill in `out`, which holds zeros. `factor` is a buffer for `_solve`."""
    for node in range(len(sum_starts) - 1):
        own = sums[sum_starts[node] :]
        if not own[_ALL_HESS] > 0:
            continue
        out.hess[node] = own[_ALL_HESS]
        out.newton_steps[node] = -own[_ALL_GRAD] / own[_ALL_HESS]

        first = terms.starts[node]
        size = terms.starts[node + 1] - first
        totals = own[_PRODUCTS + size * (size + 2) :]  # the constant's row of the matrix
        if own[_NUM_COMPLETE] <= size or not totals[size] > 0:
            continue
        coefficients = out.coefficients[first : first + size]
        _solve(own[_PRODUCTS:], totals, l2, min_stds[first:], factor, coefficients)
        offset = -totals[size + 1] / totals[size] - out.newton_steps[node]
        has_terms = False
        for term in range(size):
            if coefficients[term] != 0:
                has_terms = True
                offset -= coefficients[term] * (
                    terms.origins[first + term] + totals[term] / totals[size]
                )
        if has_terms and math.isfinite(offset):
            out.offsets[node] = offset
        else:
            for term in range(size):
                coefficients[term] = 0.0


@inline
def _solve(
    products: Array, totals: Array, l2: float, min_stds: Array, factor: Array, out: Array
) -> None:
    """Solve the centred normal equations by Cholesky's method, leaving out dependent terms.

    `factor` receives the lower triangle, and as one more row the forward-substituted gradients.
    """
    size = len(out)
    width = size + 2
    for j in range(size):
        mean = totals[j] / totals[size]
        squares = products[j * width + j]
        variance = squares - mean * totals[j]
        pivot = variance + l2
        for k in range(j):
            pivot -= factor[j, k] * factor[j, k]
        noise = _ROUNDING_ERROR * squares + totals[size] * min_stds[j] * min_stds[j]
        is_used = variance > noise and pivot > _MIN_OWN_VARIANCE * variance + noise
        inverse = factor[j, j] = 1 / math.sqrt(pivot) if is_used else 0.0
        for i in range(j + 1, size + 1):
            if i < size:
                entry = products[i * width + j] - mean * totals[i]
            else:
                entry = mean * totals[size + 1] - products[j * width + size + 1]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = entry * inverse if is_used else 0.0
    for j in range(size - 1, -1, -1):
        rest = factor[size, j]
        for i in range(j + 1, size):
            if out[i] != 0:
                rest -= factor[i, j] * out[i]
        out[j] = rest * factor[j, j]
