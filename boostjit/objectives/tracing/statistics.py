"""Statistics of traced arrays: moments, correlations, norms and the softmax."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from boostjit import math as bj_math
from boostjit.objectives.tracing.array import FLOAT, Traced, as_traced, call, implements
from boostjit.objectives.tracing.elementwise import astype, stop_gradient, where
from boostjit.objectives.tracing.graph import Combine
from boostjit.objectives.tracing.layout import broadcast
from boostjit.objectives.tracing.recording import UnsupportedError, require
from boostjit.objectives.tracing.reductions import along_axis, as_number_if_single, count, reduce
from boostjit.objectives.tracing.sorting import rankdata

# Moments


def _centred(array: Traced, axis: Any, where: Any = True) -> Any:
    return array - as_number_if_single(array.mean(axis, keepdims=True, where=where))


@implements(np.var)
def _var(
    a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False, where: Any = True
) -> Any:
    array = astype(a, FLOAT)
    squares = (_centred(array, axis, where) ** 2).sum(axis, keepdims=keepdims, where=where)
    return squares / np.maximum(count(array, axis, keepdims, where) - ddof, 0)


@implements(np.std)
def _std(a: Any, axis: Any = None, **options: Any) -> Any:
    return np.sqrt(_var(a, axis, **options))


def _ignoring_nan(function: Any) -> Callable[..., Any]:
    return lambda a, axis=None, **more: call(function, a, axis, where=~np.isnan(a), **more)


for _name in ("sum", "mean", "var", "std", "max", "min"):
    implements(getattr(np, f"nan{_name}"))(_ignoring_nan(getattr(np, _name)))


@implements(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    array = as_traced(a)
    if weights is None:
        return array.mean(axis, keepdims=keepdims)
    weights = as_traced(weights)
    if weights.ndim == 1 < array.ndim and axis is not None:
        weights = weights[(slice(None), *[None] * (array.ndim - 1 - axis % array.ndim))]
    total_weight = broadcast(weights, array)[0].sum(axis, keepdims=keepdims)
    require((total_weight != 0).all().value, "the weights sum to zero")
    return (array * weights).sum(axis, keepdims=keepdims) / total_weight


@implements("scipy.stats.zscore")
def _zscore(a: Any, axis: Any = 0, ddof: Any = 0) -> Any:
    array = as_traced(a)
    return _centred(array, axis) / as_number_if_single(_std(array, axis, ddof=ddof, keepdims=True))


def _standardised_moment(a: Any, order: int) -> Any:
    array = as_traced(a)
    return (_centred(array, 0) ** order).mean(0) / _var(array, 0) ** (order / 2)


implements("scipy.stats.skew")(lambda a: _standardised_moment(a, 3))
implements("scipy.stats.kurtosis")(lambda a, fisher=True: _standardised_moment(a, 4) - 3 * fisher)


@implements("scipy.stats.entropy")
def _entropy(pk: Any, qk: Any = None, base: Any = None) -> Any:
    p = as_traced(pk) / as_traced(pk).sum(0)
    ratio = 1 / p if qk is None else p / (as_traced(qk) / as_traced(qk).sum(0))
    total = (p * np.log(where(p == 0, 1.0, ratio))).sum(0)
    return total if base is None else total / np.log(base)


# Covariance and correlation


def _variables(m: Any, y: Any, rowvar: bool) -> list[Traced]:
    """Return the variables that the arguments of `np.cov` hold, as 1-D arrays."""
    variables: list[Traced] = []
    for given in [m] if y is None else [m, y]:
        if isinstance(given, list | tuple) and rowvar and as_traced(given[0]).ndim:
            variables += map(as_traced, given)
        else:
            array = as_traced(given)
            variables += [array] if array.ndim == 1 else list(array if rowvar else array.T)
    return variables


def _as_matrix(rows: list[list[Any]]) -> Any:
    return as_traced(rows) if len(rows) > 1 else rows[0][0]


def _product_sum(a: Traced, b: Traced, weights: Any = None) -> Any:
    """Return Σ weights·(a − mean of a)·(b − mean of b)."""
    product = (a - _average(a, weights=weights)) * (b - _average(b, weights=weights))
    return (product if weights is None else weights * product).sum()


@implements(np.cov)
def _cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    *,
    aweights: Any = None,
) -> Any:
    variables = _variables(m, y, rowvar)
    ddof = int(not bias) if ddof is None else ddof
    if aweights is None:
        divisor = count(variables[0], None) - ddof
    else:
        divisor = aweights.sum() - ddof * (aweights**2).sum() / aweights.sum()
    divisor = np.maximum(divisor, 0)
    return _as_matrix(
        [[_product_sum(a, b, aweights) / divisor for b in variables] for a in variables]
    )


def _correlation(a: Traced, b: Traced) -> Any:
    return _product_sum(a, b) / np.sqrt(_product_sum(a, a)) / np.sqrt(_product_sum(b, b))


@implements(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    variables = _variables(x, y, rowvar)
    return _as_matrix([[_correlation(a, b) for b in variables] for a in variables])


class _TestResult:
    """The result of one of SciPy's tests. Its p-value may be unpacked, but not used."""

    def __init__(self, statistic: Traced) -> None:
        self.statistic = self.correlation = statistic

    @property
    def pvalue(self) -> Any:
        raise UnsupportedError("The p-value isn't available here. Use only the statistic.")

    def __getitem__(self, position: int) -> Any:
        return self.statistic if position == 0 else self.pvalue

    def __iter__(self) -> Iterator[Any]:
        return iter((self.statistic, "a p-value"))


implements("scipy.stats.pearsonr")(lambda x, y: _TestResult(_corrcoef(x, y)[0, 1]))
implements("scipy.stats.spearmanr")(
    lambda a, b: _TestResult(_correlation(rankdata(a), rankdata(b)))
)


@implements(np.linalg.norm, "scipy.linalg.norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    array = astype(x, FLOAT)
    is_of_vectors = isinstance(axis, int) or array.ndim == 1
    if ord in (None, "fro") or (is_of_vectors and ord == 2):
        return np.sqrt((array**2).sum(axis, keepdims=keepdims))
    if not is_of_vectors:
        raise UnsupportedError("Of a matrix, only the Frobenius norm is supported.")
    if abs(ord) == np.inf:
        return call(np.max if ord > 0 else np.min, abs(array), axis, keepdims=keepdims)
    if ord == 0:
        return 1.0 * (array != 0).sum(axis, keepdims=keepdims)
    return (abs(array) ** ord).sum(axis, keepdims=keepdims) ** (1 / ord)


# The softmax and its relatives


def _shift(array: Traced, axis: Any, keepdims: bool) -> Traced:
    """Return the maximum where it is finite. Subtracting it prevents an overflow."""
    largest = reduce(stop_gradient(array), axis, keepdims, Combine.MAX)
    return where(np.isfinite(largest), largest, 0.0)


def _shifted(x: Any, axis: Any) -> Any:
    array = astype(x, FLOAT)
    return array - as_number_if_single(_shift(array, axis, True))


@implements("scipy.special.logsumexp")
def _logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    array = astype(a, FLOAT) if b is None else where(b != 0, a, -np.inf)
    terms = np.exp(_shifted(array, axis))
    total = (terms if b is None else b * terms).sum(axis, keepdims=keepdims)
    return np.log(total) + _shift(array, axis, keepdims)


implements(bj_math.logsumexp)(lambda values: _logsumexp(values, 0))
implements((np.logaddexp, "reduce"))(lambda array, axis=0, **more: _logsumexp(array, axis, **more))


@implements((np.logaddexp, "accumulate"))
def _running_logsumexp(array: Any, axis: int = 0) -> Traced:
    def of_last_axis(x: Traced) -> Any:
        return np.log(np.exp(_shifted(x, -1)).cumsum(-1)) + as_number_if_single(_shift(x, -1, True))

    return along_axis(of_last_axis, array, axis)


@implements("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    terms = np.exp(_shifted(x, axis))
    return terms / as_number_if_single(terms.sum(axis, keepdims=True))


@implements("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = _shifted(x, axis)
    return shifted - np.log(as_number_if_single(np.exp(shifted).sum(axis, keepdims=True)))


@implements(bj_math.soft_rank)
def _soft_rank(values: Any, temperature: Any = 1.0) -> Any:
    require(as_traced(temperature > 0).value, "the temperature must be above 0")
    scaled = as_traced(values) / temperature
    return 0.5 + call(bj_math.sigmoid, scaled[:, None] - scaled).sum(1)
