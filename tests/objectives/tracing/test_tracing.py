"""What tracing does with branches, parameters, ties, memory and code that it can't compile."""

import functools
import tracemalloc

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_squared_error

import boostjit as bj
from boostjit.objectives.bound import LossError
from boostjit.objectives.compiler.errors import CompileError

Y = np.array([3.0, 1, 2, 0, 1, 2])
RAW = np.array([0.5, -1, 2, 0.25, 1, -0.75])


def train(function, rows=60, **per_row):
    X = np.random.default_rng(0).normal(size=(rows, 2))
    return bj.train({"objective": bj.group_loss(function)}, bj.Dataset(X, X[:, 0], **per_row), 2)


def loop_by_index(y, raw):
    total = 0.0
    for i in range(len(y)):
        total += (y[i] - raw[i]) ** 2
    return total


def loop_by_key(y, raw):
    return sum(raw[y == key].mean() ** 2 for key in np.unique(y))


def helper(raw):
    return np.fft.fft(raw)


def hidden(y, raw):
    try:
        return np.unwrap(raw).sum()
    except Exception:
        return raw.sum()


def endless(y, raw):
    while raw.std() < 100:
        raw = raw * 2
    return raw.sum()


UNSUPPORTED = [
    (loop_by_index, r"for i in range\(len\(y\)\):\n\nA Python loop over rows.*x\[:, None\]"),
    (loop_by_key, r"np.unique\(y\)\)\n\nA Python loop over 60 values.*np.bincount"),
    (lambda y, raw: helper(raw).sum(), r"return np.fft.fft\(raw\)\n\n`fft` isn't supported"),
    (hidden, r"np.unwrap\(raw\).sum\(\)\n\n`unwrap` isn't supported"),
    (endless, "while raw.std.*\n\n.*fixed number of rounds"),
    (lambda y, raw: raw.sum() if y > 0 else 0, "this is an array. Use np.where"),
    (lambda y, raw: raw[y].sum(), r"index holds floats.*x\[y == 1\]"),
    (lambda y, raw: np.bincount(y, raw).max(), r"astype\(int\)"),
    (lambda y, raw: (0.5, 1)[y.argmax()] * raw[0], "make the list an np.array"),
    (lambda y, raw: (y - raw) ** 2, "returns an array. Return one number"),
    (lambda y, raw: (raw.sum(), 1.0), "one number on every path, not tuple"),
    (lambda y, raw: pd.Series(raw).var(), r"pd.Series\(raw\).var\(\)"),
    (lambda y, raw: mean_squared_error(y, raw), r"mean_squared_error\(y, raw\)"),
    (lambda y, raw: pd.Series(raw).groupby(y).sum().std(), "function of pandas.*np.bincount"),
    (lambda y, raw: np.linalg.inv(np.outer(y, raw)).sum(), "fixed number of columns"),
    (lambda y, raw: raw.values.sum(), "NumPy arrays, which have no `.values`"),
    (lambda y, raw: np.quantile(raw, 0.5, method="lower"), "keyword argument 'method'"),
    (lambda y, raw: stats.pearsonr(y, raw).pvalue, "p-value isn't available"),
    (lambda y, raw: raw.sum() * undefined, "NameError: name 'undefined'"),  # noqa: F821
    (lambda y, raw: stats.spearmanr(y, raw)[0], "no gradient.*soft_rank"),
    (lambda y, raw: np.mean((raw > 0) == y), "no gradient.*group_metric"),
]


@pytest.mark.parametrize(("function", "message"), UNSUPPORTED)
def test_unsupported_code_gets_its_line_and_a_way_out(function, message):
    with pytest.raises(CompileError, match=message) as error:
        train(function)
    assert "@bj.group_" in str(error.value)


def raising(y, raw):
    if len(y) < 5:
        raise ValueError("too few rows")
    return np.sum((y - raw) ** 2)


def through_a_view(y, raw):
    error = y - raw
    tail = error[1:]
    tail *= 2
    return error @ error


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (raising, r"ValueError \(too few rows.* group of 3 row\(s\) that begins at row 57"),
        (lambda y, raw: raw[4] ** 2, r"IndexError .* at row 57 \(test_tracing.py, line"),
        (lambda y, raw: (raw[y > 0] - y[y < 0]).sum(), "could not be broadcast"),
        (through_a_view, "when compiled, but .* in Python.*slice as a copy"),
        (lambda y, raw: np.log(-1 - raw**2).sum(), "isn't finite on the group of 57"),
        (lambda y, raw: -(y * raw).sum(), "keeps falling.*no minimum"),
    ],
)
def test_failures_on_real_rows_are_explained(function, message):
    with pytest.raises(LossError, match=message):
        train(function, group=[57, 3])


def test_numpys_own_order_of_ties_is_no_difference():
    def listmle(y, raw):
        ordered = raw[np.argsort(np.asarray(y > 0, dtype=float))]
        return np.sum(np.logaddexp.accumulate(ordered) - ordered)

    assert train(listmle).num_trees() == 2


def test_missing_and_ambiguous_columns():
    with pytest.raises(ValueError, match="reads the column 'store', which this data lacks"):
        train(lambda y, raw, store: raw[store].sum())
    with pytest.raises(ValueError, match=r"weight=0\.5.*Rename it"):
        train(lambda y, raw, weight=0.5: weight * raw.std())
    with pytest.raises(ValueError, match="always means the rows' weights"):
        train(lambda y, raw, weight: raw @ weight, extra={"weight": np.ones(60)})


def test_pairs_of_a_huge_group_are_refused_at_once():
    with pytest.raises(ValueError, match=r"1.6e.11 pairs .* smaller groups"):
        train(lambda y, raw: np.abs(raw[:, None] - raw).sum(), rows=400_000)


def test_huge_keys_are_refused_and_large_ones_work():
    loss = bj.group_loss(lambda y, raw, key: np.sum(np.bincount(key, y - raw) ** 2))
    small = loss.grad_hess(Y, RAW, key=[0, 1, 1, 2, 0, 0], group=[3, 3])
    assert_allclose(loss.grad_hess(Y, RAW, key=[0, 9999, 9999, 5, 0, 0], group=[3, 3]), small)
    with pytest.raises(LossError, match=r"over 8 GB.*np.unique"):
        loss.grad_hess(Y, RAW, key=[0, 10**11] * 3)


def test_pairs_take_no_memory():
    @bj.group_loss
    def ranking(y, raw):
        margins = (raw[:, None] - raw[None, :])[y[:, None] > y[None, :]]
        return np.mean(np.maximum(0, 1 - margins))

    ranking.grad_hess(Y, RAW)
    y = np.arange(3000.0)
    tracemalloc.start()
    ranking.grad_hess(y, np.cos(y))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(y) ** 2  # less than a byte for each pair


def test_ties_get_a_consistent_gradient():
    @bj.group_loss
    def tied(y, raw):
        softplus = np.maximum(0, raw) + np.log1p(np.exp(-np.abs(raw)))
        return softplus.sum() + np.abs(raw[:, None] - raw).sum() + raw.max() - raw.mean()

    assert_allclose(tied.grad_hess(Y, 0 * RAW), [[0.5] * 6, [0.25] * 6])


def test_parameters_of_every_kind():
    @bj.group_loss
    def top(y, raw, k=2, terms=2, kind="sum", gains=(0, 1, 3, 7), squared=True, *, scale=1.0):
        errors = (np.array(gains)[y.astype(int)] - raw)[np.argsort(-y)[:k]]
        total = sum(scale * getattr(errors**power, kind)() for power in range(1, terms + 1))
        return total**2 if squared else total

    for params in ({}, {"k": 3, "terms": 1, "kind": "mean", "squared": False, "scale": 2}):
        loss = top.with_params(**params)
        assert loss.check(np.array([3.0, 1, 2, 0]), RAW[:4])


def test_helpers_of_every_kind():
    class Penalty:
        strength = 2.0

        def of(self, raw):
            return self.strength * raw.sum() / len(raw)

    inner = bj.group_loss(lambda y, raw, scale=1.0: scale * raw.sum()).with_params(scale=3.0)
    compiled = numba.njit(lambda raw: np.ones(len(raw)) @ raw)
    scaled = functools.partial(lambda raw, by: by * float(raw.sum()), by=5)
    row_loss = bj.loss(lambda y, raw: 7 * raw)
    penalty = Penalty().of

    @bj.group_loss
    def outer(y, raw):
        return inner(y, raw) + compiled(raw) + scaled(raw) + row_loss(y, raw).sum() + penalty(raw)

    assert_allclose(outer.grad_hess(Y, RAW)[0], 3 + 1 + 5 + 7 + 2 / 6)


def test_a_changed_global_is_read_again():
    shift = np.zeros(1)
    loss = bj.group_loss(lambda y, raw: np.sum((raw - shift) ** 2))
    assert_allclose(loss.grad_hess(Y, RAW)[0], 2 * RAW)
    shift += 1
    assert_allclose(loss.grad_hess(Y, RAW)[0], 2 * (RAW - 1))


def test_soft_ranks_approach_the_true_ones_in_python_and_compiled():
    assert_allclose(bj.math.soft_rank(Y, 1e-3), stats.rankdata(Y))
    assert_allclose(bj.math.soft_rank(Y, 1e9), 3.5)
    objective = bj.group_objective(lambda y, raw: (bj.math.soft_rank(raw, 0.5), y))
    assert_allclose(objective.grad_hess(Y, RAW)[0], bj.math.soft_rank(RAW, 0.5))
    with pytest.raises(ValueError, match="above 0"):
        bj.math.soft_rank(Y, 0)
