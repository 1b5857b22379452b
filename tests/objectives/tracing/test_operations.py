"""Each supported operation against NumPy or SciPy itself, and its gradient against differences."""

import inspect
import math

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose
from scipy import special, stats
from scipy.special import expit

import boostjit as bj
from boostjit.objectives.objective import objective_spec

TABLE = np.array([0.5, -1.0, 2.0, 0.25])
MATRIX = np.arange(12.0).reshape(4, 3) / 7


def assigned(r, k, m):
    out = np.zeros(len(r))
    out[m] = r[m] ** 2
    out[~m] += 3
    out[1:] *= r[:-1]
    out[0] = r[-1]
    out[k] = r
    return out


def ranks_by_assignment(y, r):
    ranks = np.empty(len(y))
    ranks[np.argsort(y)] = np.arange(len(y))
    return ranks * r


def added_at(r, k):
    totals = np.zeros(4)
    np.add.at(totals, k, r)
    return totals**2


def without_diagonal(r):
    pairs = np.outer(r, r)
    np.fill_diagonal(pairs, 0)
    return pairs


def updated_in_place(r):
    copy = r.copy()
    alias = copy
    copy *= r
    copy.sort()
    return alias + r


def without_nan(y, r):
    roots = np.sqrt(y)
    np.nan_to_num(roots, copy=False, nan=2)
    return roots * r


def branching(y, r):
    if len(y) < 6 or y.std() == 0:
        return r[0] ** 2
    if r.mean() > 0 and not np.isnan(r).any():
        return r[5] * r.mean()
    return r.std() if r[0] > r[1] else -r.var()


def upper_pairs(y, r):
    i, j = np.triu_indices(len(y), 1)
    return np.mean(np.sign(y[i] - y[j]) * np.tanh(r[i] - r[j]))


def ordered_pairs(y, r):
    i, j = np.where(y[:, None] > y)
    return np.maximum(0, 1 - r[i] + r[j])


def totals_by_unique_key(r, k):
    keys, first, inverse, counts = np.unique(1000 * k, True, True, True)
    return np.bincount(inverse, r) / counts * keys / 1000 + r[first]


def worst_key(r, k):
    means = []
    for key in np.unique(k):
        if (k == key).sum() < 2:
            continue
        means.append(r[k == key].mean())
    return max(means) if means else r[0]


def imports_inside(r):
    import math

    from scipy.special import logsumexp

    return logsumexp(r) / math.sqrt(len(r))


# y: labels; r: scores; k: integers from 0 to 3; m: booleans, of which some are true and some false.
ELEMENTWISE = [
    lambda y, r: (r + y) * (r - 2) / (1 + r**2) - -r + +r,
    lambda y, r: abs(r) ** 1.5 + 2**r + r**3 + (1 + r * r) ** -2 + (y * y) ** 0.5 + abs(y) ** r,
    lambda r, k: r % 0.7 + r // 0.3 + k // 2 * r + k % 3 + 2**k * r + np.fmod(r, 0.4),
    lambda r: np.exp(r) + np.expm1(r) + np.exp2(r) + np.log(r * r) + np.log1p(r * r),
    lambda r: np.log2(r * r) + np.log10(r * r) + np.sqrt(r * r + 1) + np.cbrt(r) + np.square(r),
    lambda r: np.sin(r) + np.cos(r) + np.tan(r / 4) + np.sinh(r) + np.cosh(r) + np.tanh(r),
    lambda y, r: np.arctan(r) + np.arcsinh(r) + np.arctan2(r, y) + np.hypot(r, y),
    lambda y, r: np.logaddexp(r, y) + np.logaddexp2(0, r) + np.reciprocal(r) + np.arcsin(r / 5),
    lambda y, r: np.maximum(r, y) * np.minimum(r, 0) + np.fmax(r, np.nan) + np.fmin(y, r),
    lambda y, r: np.clip(r, -0.5, y * y) + r.clip(0) + np.clip(r, None, 0.2) + np.fabs(r),
    lambda y, r: r * (np.sign(r) + np.heaviside(y, 0.5) + np.floor(r) + np.ceil(r) + r.round(1)),
    lambda y, r: np.copysign(r, y) + r * np.trunc(3 * r) + r * np.rint(r) + r * r.astype(int),
    lambda y, r: np.where(y > 0, r, np.log(-y) * r * r) + np.nan_to_num(np.sqrt(y), nan=2) * r,
    lambda y, r, m: r * ((y > 0) & m) + r * ((y <= r) | ~m) + r * (m ^ (y >= 0)) + r * (m + m),
    lambda y, r, k: r * (k == 1) + r * (k != 2) + r * np.isclose(k, 1) + r * np.isfinite(1 / k),
    lambda r, k: np.select([k == 0, k == 1], [r, r * r], -r) + r * np.isin(k, [1, 3]),
    lambda r, k: np.divide(r, k, out=np.zeros_like(r), where=k != 0),
    lambda r: bj.math.sigmoid(r) + bj.math.softplus(r) + bj.math.log_sigmoid(r),
    lambda r: bj.math.log_cosh(r) + bj.math.norm_cdf(r) + bj.math.norm_logcdf(r),
    lambda r: math.log(r.std()) + math.sqrt(len(r)) * math.exp(r[0]) + math.floor(r[1]),
    lambda r: float(r[0]) * int(3 * r[1]) + round(r[2], 1) + abs(r[3]) + pow(r[0], 2),
    lambda r: max(r) + min(r[0], r[1], 0.1) + sum(r) + max(0, r.mean()) + sorted(r)[1],
]
SCIPY = [
    lambda r: expit(r) + special.log_expit(r) + scipy.special.logit(expit(r) / 2),
    lambda y, r: special.gammaln(1 + r * r) + special.betaln(np.exp(r), 1 + y * y),
    lambda r: special.digamma(np.exp(r)) + special.erf(r) + special.erfc(r * r),
    lambda r: special.ndtr(r) + special.log_ndtr(r) + special.ndtri(expit(r)),
    lambda r, k: special.xlogy(k, r * r) + special.xlog1py(k, r * r) + special.huber(0.5, r),
    lambda y, r: special.i0(r) + special.i0e(r) + special.gammainc(np.exp(r), np.exp(y)),
    lambda y, r: stats.t.logpdf(y, 4, r, r.std()) + stats.norm.cdf(y, loc=r) + stats.norm.pdf(r),
    lambda r, k: stats.poisson.logpmf(k, np.exp(r)) + stats.nbinom.pmf(k, 2.0, expit(r)),
    lambda y, r: stats.laplace(r, 2).logsf(y) + stats.gamma.logpdf(y * y, 2, scale=np.exp(r)),
    lambda y, r: special.softmax(y) * special.log_softmax(r) + special.softmax(r),
    lambda y, r: special.logsumexp(r) + special.logsumexp(r, b=y * y) + bj.math.logsumexp(r),
    lambda y, r: special.logsumexp(np.where(y >= y[:, None], r, -np.inf), axis=1),
    lambda y, r: special.softmax(np.outer(y, r), axis=0) + special.log_softmax(np.outer(r, r), 1),
    lambda y, r: stats.pearsonr(y, r)[0] + stats.pearsonr(r, r**3).statistic + stats.zscore(r),
    lambda y, r, k: r * stats.rankdata(k) + r * stats.spearmanr(y, k + r).correlation,
    lambda r, k: sum(r * stats.rankdata(k, each) for each in ("min", "max", "dense", "ordinal")),
    lambda r: stats.skew(r) + stats.kurtosis(r) + bj.math.soft_rank(r, 0.5),
    lambda r: imports_inside(r),
]
REDUCTIONS = [
    lambda r: r.sum() * r.mean() + r.var() + np.std(r, ddof=1) + np.prod(r) + r.size,
    lambda r: r.max() * np.min(r) + np.ptp(r) + r[r.argmax()] * r[np.argmin(r) - 1],
    lambda r: np.exp(r - r.max()) / np.exp(r - r.max()).sum(),
    lambda y, r: np.outer(y, r).sum(0) * np.outer(r, r).mean(axis=1) + np.outer(y, r).var(-1),
    lambda y, r: (
        np.outer(y, r).max(1, keepdims=True) * np.outer(y, r).min(0) + np.outer(y, r).std()
    ),
    lambda y, r: np.outer(y, r).argmax(axis=1) * r + np.outer(y, r).sum(axis=(0, 1)),
    lambda y, r: np.average(r, weights=y * y) + np.average(np.outer(r, y), 0, y * y),
    lambda y, r, m: r.sum(where=m) * r.mean(where=m) + r.max(initial=0) + np.var(r, where=m),
    lambda y, r: (
        np.nanmean(np.sqrt(y - y.mean()) * r) + np.nanstd(np.where(y < y.max(), r, np.nan))
    ),
    lambda y, r, m: r * (m.any() + 2 * m.all() + np.count_nonzero(y > 0) + m.mean() + m.sum()),
    lambda y, r: np.dot(y, r) * (r @ r) + r.dot(r**2) + np.vdot(y, r) + np.inner(r, r),
    lambda y, r: r @ np.outer(y, r) @ r + np.outer(y, r) @ np.outer(r, r) + r[:4] @ MATRIX[:, 0],
    lambda y, r: np.einsum("i,ij,j->", r, np.outer(y, r), r) + np.einsum("i,j", y, r),
    lambda r: sum(np.linalg.norm(r, each) for each in (None, 1, 2, 3, np.inf, -np.inf, 0)),
    lambda y, r: np.linalg.norm(np.outer(y, r)) + np.linalg.norm(np.outer(r, r), axis=0),
    lambda y, r: (
        np.cov(y, r) + np.cov(r) + np.cov([y, r], bias=True) + np.cov(r, y, aweights=y * y)
    ),
    lambda y, r: np.corrcoef(y, r) + np.corrcoef(np.column_stack([r, r * y]), rowvar=False),
    lambda r: np.cumsum(r) * r.cumprod() + np.maximum.accumulate(r) + np.minimum.accumulate(r),
    lambda r: np.logaddexp.accumulate(r[::-1]) + np.logaddexp.reduce(r) + np.add.reduce(r),
    lambda y, r: np.cumsum(np.outer(y, r), axis=0) * np.outer(r, r).cumsum(1),
    lambda y, r: np.cumsum(np.outer(y, r)),
]
INDEXING = [
    lambda r: r[0] * r[-1] + r[1:] * r[:-1] + r[::-1][1:] + r[2:3],
    lambda r: np.concatenate([r[::2], r[3:0:-2], r[-3:], r[:100], r[100:], r[len(r) // 2 :]]),
    lambda y, r, m: r[m] * y[m] + r[~m].mean() + r[m].std() + len(r[m]) + r[m][0],
    lambda y, r, m: r[m][:, None] - r[~m][None, :],
    lambda y, r, m: r[m][y[m] > 0].sum() + r[y == y.max()] - r[y < y.max()],
    lambda y, r: np.logaddexp(0, (r[:, None] - r)[y[:, None] > y]).mean(),
    lambda y, r: np.sort((r[:, None] * y)[y[:, None] > y]),
    lambda r, k: r[k] * TABLE[0] + np.take(TABLE, k) * r + r[k - 4] + r[[0, -1]].sum(),
    lambda r, k: TABLE[k] * r + MATRIX[k, 1] * r + MATRIX[k].sum(1) * r,
    lambda y, r, k, m: (
        np.outer(y, r)[k, k] + np.outer(y, r)[:, k].sum(0) + np.outer(y, r)[m].sum(0)
    ),
    lambda y, r, k: np.outer(y, r)[k[:, None], k] + np.outer(y, r)[..., 1] + np.outer(y, r)[2],
    lambda r, m: r[np.flatnonzero(m)] + r[m.nonzero()] + r[np.where(m)[0][-1]],
    lambda y, r: upper_pairs(y, r) + ordered_pairs(y, r),
    lambda r, k, m: assigned(r, k, m),
    lambda y, r, k: ranks_by_assignment(y, r) + added_at(r, k).sum() + updated_in_place(r),
    lambda y, r: branching(y, r),
    lambda y, r: without_nan(y, r),
]
SHAPES = [
    lambda r: r * np.arange(len(r)) / np.log2(np.arange(2, r.shape[0] + 2)) + np.ones(r.size),
    lambda r: r * np.linspace(0, 1, len(r)) + np.full(len(r), r[0]) + np.full_like(r, 2.0),
    lambda r: np.outer(r, r) * (np.eye(len(r)) + np.tri(len(r), k=-1)) + np.diag(r),
    lambda y, r: np.triu(np.outer(y, r), 1) + np.tril(np.outer(r, r)).T + without_diagonal(r),
    lambda y, r: np.diag(np.outer(y, r)) + np.trace(np.outer(r, r)),
    lambda y, r: r.reshape(-1, 1) * y.reshape(1, -1) + np.expand_dims(r, 0) + r[:, np.newaxis],
    lambda y, r: np.subtract.outer(r, y).ravel() * np.add.outer(r, r).reshape(-1),
    lambda r: r[:4].reshape(2, 2).T.flatten() + r[:, None].squeeze()[:4],
    lambda r: np.flip(r) + np.roll(r, 2) * r + np.diff(r, prepend=0) + np.append(np.diff(r), 1),
    lambda y, r: np.diff(np.outer(y, r), 2, axis=0),
    lambda y, r: np.r_[0, r.cumsum()] * np.hstack([y, 1.0]),
    lambda y, r: np.stack([r, y * r], axis=1) * np.vstack([y, r]).T + np.array([r.sum(), 1]),
    lambda r: np.asarray(r, dtype=float) * np.array(r).astype(np.float64) + np.float64(r[0]),
    lambda y, r: np.tile(r, (len(r), 1)) * np.repeat(y[:, None], len(y), axis=1),
    lambda y, r: np.tile(r, 2) * np.repeat(y, 2) + np.tile(r[:, None], (2, 3)).sum(1),
    lambda y, r: np.subtract(*np.meshgrid(r, y)) * np.meshgrid(r, y, indexing="ij")[0],
]
SORTING = [
    lambda y, r: np.sort(r) * y + r[np.argsort(-y)] + np.argsort(np.argsort(r)) * r,
    lambda y, r: np.sort(r)[: max(1, int(0.3 * len(r)))].mean() + np.sort(r)[-2:].sum(),
    lambda y, r: np.sort(np.outer(y, r), axis=0) + np.outer(r, y).argsort(),
    lambda y, r, k: r[np.lexsort((y, k))] + r[np.argsort(k, kind="stable")],
    lambda r: np.median(r) + np.quantile(r, [0.0, 0.3, 1.0]) + np.percentile(r, 90),
    lambda y, r: np.median(np.outer(y, r), axis=1),
    lambda y, r, k: r * np.searchsorted(np.sort(k), k) + r * np.sort(k).searchsorted(k, "right"),
    lambda y, r: r * np.digitize(y, [-1, 0, 1]) + r * np.searchsorted(np.sort(y), 0.0),
    lambda y, r, k: np.bincount(k, weights=r - y) ** 2 + np.bincount(k),
    lambda r, k, m: r * np.bincount(k, r * r)[k] + np.bincount(k[m], r[m], minlength=6)[5],
    lambda r, k: totals_by_unique_key(r, k),
    lambda r, k: worst_key(r, k),
    lambda r, k: sum(r[k == key].sum() ** 2 for key in range(1, k.max() + 1)) + r,
    lambda y, r: np.partition(r, 2)[2] + np.partition(r, -2)[-2:].sum(),
    lambda y, r: (y * r)[np.argpartition(-r, 3)[:3]].mean(),
]
LINEAR_ALGEBRA = [
    lambda y, r: np.linalg.lstsq(np.c_[y, y**2, np.ones(len(y))], r, rcond=None)[0],
    lambda y, r: np.c_[y, 2 * y, r] @ (np.linalg.pinv(np.c_[y, 2 * y, r]) @ r**2),
    lambda y, r: np.linalg.solve(np.array([[0, r[0]], [r[1], y[0]]]), r[2:4]),
    lambda y, r: np.linalg.inv(np.cov([y, r, r * r])),
    lambda y, r: np.r_[np.convolve(r, y), np.convolve([1, 2, 3], r, "valid")],
    lambda r: np.r_[np.convolve(r, np.arange(6), "same"), np.convolve(r, np.arange(5), "valid")],
    lambda m, r: stats.entropy(m, np.exp(r)) + stats.entropy(r * r, base=2),
]
CASES = [*ELEMENTWISE, *SCIPY, *REDUCTIONS, *INDEXING, *SHAPES, *SORTING, *LINEAR_ALGEBRA]
QUICK = [ELEMENTWISE[8], SCIPY[9], REDUCTIONS[16], INDEXING[3], SHAPES[8], SORTING[9]]


def as_loss(case):
    """Return a loss in which each element of the case's result counts differently."""
    names = list(inspect.signature(case).parameters)

    def loss(y, raw, k, m):
        arguments = {"y": y, "r": raw, "k": k, "m": m}
        result = np.ravel(case(*[arguments[name] for name in names]))
        return np.sum(np.cos(1.0 + np.arange(len(result))) * result)

    return bj.group_loss(loss)


def numerical_gradient(function, raw, step=1e-6):
    steps = np.eye(len(raw)) * step
    return np.array([function(raw + each) - function(raw - each) for each in steps]) / (2 * step)


@pytest.mark.parametrize(
    "case",
    [pytest.param(each, marks=() if each in QUICK else pytest.mark.slow) for each in CASES],
    ids=lambda case: f"line{case.__code__.co_firstlineno}",
)
def test_values_and_gradients_agree_with_python(case):
    rng = np.random.default_rng(0)
    sizes = np.array([4, 5, 9, 23, 6, 40])
    rows = np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1])
    y, raw = rng.normal(size=(2, sizes.sum()))
    k = rng.integers(4, size=len(y))
    m = np.concatenate([rng.permutation(size) < 2 + size // 4 for size in sizes])
    loss = as_loss(case)

    grad, hess = loss.grad_hess(y, raw, k=k, m=m, group=sizes)
    spec = objective_spec(loss)
    targets, _ = spec.read_arrays(y, raw, {"k": k, "m": m, "group": sizes})
    values = spec.make_value_function(targets, 1).values(raw)

    assert np.isfinite(hess).all()
    for value, part in zip(values, rows, strict=True):

        def plain(scores, part=part):
            with np.errstate(all="ignore"):
                return loss(y[part], scores, k[part], m[part])

        assert value == pytest.approx(plain(raw[part]), rel=1e-10, abs=1e-12)
        expected = numerical_gradient(plain, raw[part])
        assert_allclose(grad[part], expected, rtol=1e-5, atol=1e-6 * (1 + abs(value)))
