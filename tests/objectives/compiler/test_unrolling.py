"""Losses in the style of NumPy and SciPy, against differences of the same code on plain arrays."""

import functools
import math
import operator

import numpy as np
import pytest
import scipy
from scipy import special, stats
from scipy.special import expit, gammaln
from scipy.stats import norm

import boostjit as bj

slow = pytest.mark.slow

MATRIX = np.array([[2.0, 0.3, -0.1], [0.3, 1.0, 0.2], [-0.1, 0.2, 1.5]])
TABLE = np.linspace(1, 2, 300)
WEIGHTS = [1.0, 2.0, 0.5]
BY_CLASS = {0: 1.0, 1: 5.0, 2: 0.5}
CONFIG = {"power": 1.5, "scales": [1, 2, 3]}
STUDENT = stats.t(4, scale=2)
normal_logcdf = norm.logcdf

# `raw` has three items, `y` is a class, and `t` holds three 0s or 1s.
ARRAYS = """np.sum(np.exp(-raw)); np.sum(np.exp(raw - np.max(raw)) * t); np.sum((t - raw) ** 2);
    (raw**2).sum() * raw.mean(); raw.max() * raw.min() + raw.prod();
    raw.std() + np.var(raw, ddof=1); np.sum(np.exp(2 * raw)); np.sum((raw + t) ** 2);
    np.sum(raw[1:] * raw[:-1] / 2); np.sum(np.diff(raw) ** 2);
    np.sum(np.diff(expit(raw), prepend=0, append=1) ** 2);
    np.concatenate([[0], expit(raw), [1]])[int(y) + 1]; np.append(raw, 0.0)[int(y)] ** 2;
    np.r_[0, np.cumsum(np.exp(raw))][int(y)]; np.hstack([raw, 1.0]) @ np.hstack([1.0, raw]);
    np.eye(3)[int(y)] @ raw**2; raw @ MATRIX @ raw; raw.dot(MATRIX[int(y)]) ** 2;
    np.trace(np.outer(raw, raw) @ np.diag(raw)); np.einsum("i,ij,j", raw, MATRIX, raw) * 1;
    np.sum((raw[:, None] - raw[None, :]) ** 2 * MATRIX, axis=0)[1]; np.linalg.norm(raw - t);
    np.linalg.norm(raw, 1) ** 2; np.sum(np.tril(np.outer(raw, raw))); np.sum(np.cumprod(raw));
    np.sort(raw)[1] ** 2; np.median(raw) ** 3; raw[np.argmax(t)] ** 2 * raw.argmin();
    np.average(raw**2, weights=WEIGHTS); np.clip(raw, -0.5, 0.5) @ raw.clip(min=0);
    np.sum(np.where(t > 0, raw**2, np.exp(raw))); np.logaddexp.reduce(raw);
    np.maximum.accumulate(raw)[2] ** 2; np.sum(np.subtract.outer(raw, t) ** 2);
    np.sum(np.stack([raw, t]).T.reshape(2, 3)[0] ** 2); np.polyval(raw, y) ** 2;
    np.select([y < 1, y < 2], [raw[0], raw[1]], raw[2]) ** 2;
    np.interp(y + 0.5, [0, 1, 3], raw) ** 2; np.full(3, raw[0]) @ raw;
    (t > 0).astype(float) @ raw**2; np.array(raw, dtype=float).T @ -raw;
    np.sum(np.flip(raw) * np.roll(raw, 1)); raw[np.searchsorted([0.5, 1.5], y)] ** 2;
    np.sum(raw[[0, 2]] ** 2); TABLE[int(100 * y)] * (-raw)[0] ** 2; np.ptp(raw) ** 2"""
MASKS = """np.corrcoef(raw, WEIGHTS)[0, 1]; np.sum(raw**2, where=t > 0);
    np.divide(1, raw + 5, where=t > 0, out=np.ones(3)).sum();
    np.block([[np.eye(2), raw[:2, None]], [raw[None]]]).sum() ** 2;
    np.sum(raw[t == 1] ** 2); np.exp(raw)[t == 0].sum() * len(raw[t == 0]);
    np.sum(raw[t > 0] * t[t > 0]) ** 2; np.max(raw[np.arange(3) != y]) ** 2;
    special.logsumexp(np.delete(raw, int(y))); np.sum(raw[: int(y)] ** 2) + np.sum(raw[int(y) :]);
    np.sum(np.exp(raw[t == 0][None, :] - raw[t == 1][:, None])); np.sum(raw[raw > 0] ** 2);
    np.sum(np.cumsum(raw[: int(y) + 1]) ** 2); raw[t.astype(bool)].sum() ** 2;
    np.sum(raw[~(t > 0) & (raw < 1)] ** 2); np.any(t > 0) * np.all(raw < 1) * raw[0] ** 2;
    np.count_nonzero(t) * raw[0] ** 2; np.sum(raw[np.argsort(raw)[:2]] ** 2);
    np.sum(raw[np.where(t == 1)[0]] ** 2); np.sum(np.arange(3)[t == 1]) * raw[0] ** 2"""
MATRICES = """raw @ np.linalg.solve(MATRIX + np.diag(raw**2), raw);
    np.linalg.det(np.outer(raw, t) + MATRIX); np.linalg.slogdet(MATRIX * raw)[1];
    np.linalg.inv(MATRIX * raw)[0, 1]; np.linalg.cholesky(MATRIX + np.outer(raw, raw))[2, 1];
    raw @ np.linalg.inv(MATRIX) @ raw; np.linalg.solve([[0, raw[0]], [raw[1], 1]], raw[1:])[0];
    np.linalg.det(np.outer(np.append(raw, 1), np.append(1, raw)) + np.eye(4)[::-1]);
    scipy.linalg.solve_triangular(MATRIX * raw, t + 1, lower=True)[2];
    scipy.linalg.cho_solve(scipy.linalg.cho_factor(MATRIX + np.diag(raw**2)), raw)[0]"""
PYTHON = """sum(r * r for r in raw); max(r * s for r, s in zip(raw, t + 1)) ** 2;
    min(r**2 for r in raw); any(r > 1 for r in raw) * raw[0] ** 2; all(s for s in t) * raw[0] ** 2;
    sum(r * r if s else -r for r, s in zip(raw, t)); sum(raw[k] ** 2 for k in range(int(y)));
    sum(math.exp(r) for k, r in enumerate(raw) if k != y); [0.0, *raw][int(y) + 1] ** 2;
    BY_CLASS[int(y)] * raw[0] ** 2; BY_CLASS.get(y + 1, 3.0) * raw[0] ** 2;
    WEIGHTS[int(y) - 1] * raw[0] ** 2; abs(raw[0]) ** CONFIG["power"] * CONFIG["scales"][1];
    sorted(raw)[1] ** 2; math.prod(raw) + math.fsum(raw); functools.reduce(operator.mul, raw);
    raw[0] ** 2 / math.factorial(int(y) + 1); round(3 * y / 2) * float(raw[0]) ** 2"""
SCIPY = """-special.log_softmax(raw)[int(y)]; special.softmax(raw, axis=-1) @ t;
    special.logsumexp(raw, b=WEIGHTS); special.logsumexp([raw[0], 0.0]); stats.entropy(expit(raw));
    special.logsumexp(np.outer(raw, t), axis=1, keepdims=True)[1, 0]; gammaln(np.exp(raw)).sum();
    scipy.special.xlogy(t, expit(raw)).sum(); special.comb(N=5 + raw[0], k=y);
    stats.t.logpdf(y, 4, raw[0], np.exp(raw[1])); norm(raw[0], np.exp(raw[1])).logpdf(y);
    norm.logpdf(t, loc=raw, scale=[1, 2, 3]).sum(); STUDENT.logcdf(y - raw[0]);
    normal_logcdf(raw[0]); scipy.stats.gamma(a=np.exp(raw[0]), scale=np.exp(raw[1])).logsf(y);
    stats.multivariate_normal.logpdf(t, raw, MATRIX + np.diag(raw**2));
    stats.multivariate_normal(mean=raw, cov=np.exp(raw[0])).logpdf(t);
    stats.dirichlet.logpdf((t + 1) / np.sum(t + 1), np.exp(raw));
    stats.multinomial.logpmf(t, t.sum(), special.softmax(raw)); np.log(np.i0(np.exp(raw[0])))"""

rng = np.random.default_rng(0)
RAW = rng.normal(size=(12, 3))
LABELS = np.arange(12) % 3.0
FLAGS = np.array([[float(bit) for bit in f"{k % 8:03b}"] for k in range(12)])


@functools.cache
def loss_of(batch):
    """Build one loss whose parameter `which` picks an expression, since each compile is slow."""
    source = "def f(t, raw, grade, which=0.0):\n    y = grade\n"
    source += "".join(f"    if which == {k}: return {each}\n" for k, each in enumerate(batch))
    libraries = (functools, math, operator, scipy, expit, gammaln)
    namespace = globals() | {each.__name__: each for each in libraries}
    exec(source + "    return 0.0", namespace)
    return bj.loss(namespace["f"], outputs=3)


def cases(text, *marks):
    batch = tuple(each.strip() for each in text.split(";"))
    return [pytest.param(batch, k, id=each, marks=marks) for k, each in enumerate(batch)]


def assert_derivatives(loss, labels, **columns):
    """Compare with differences of the loss's function on NumPy's own arrays."""
    grad, hess = loss.grad_hess(labels, RAW, **columns)
    step = 1e-4
    for row, k in np.ndindex(RAW.shape):
        extra = {name: column[row] for name, column in columns.items()} | loss.params
        low, middle, high = (
            loss.function(labels[row], RAW[row] + shift * np.eye(3)[k], **extra)
            for shift in (-step, 0, step)
        )
        assert grad[row, k] == pytest.approx((high - low) / (2 * step), rel=1e-4, abs=1e-6)
        curvature = (high + low - 2 * middle) / step**2
        assert hess[row, k] == pytest.approx(curvature, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(
    ("batch", "which"),
    cases(ARRAYS, slow)
    + cases(MASKS, slow)
    + cases(MATRICES, slow)
    + cases(PYTHON, slow)
    + cases(SCIPY, slow),
)
def test_expressions(batch, which):
    assert_derivatives(loss_of(batch).with_params(which=float(which)), FLAGS, grade=LABELS)


def fills_arrays(y, raw):
    first, *rest = raw
    target = np.full(3, 0.1)
    target[int(y)] += 0.7
    factor = np.eye(2)
    factor[1, 0] = first
    np.fill_diagonal(factor, np.exp(rest))
    shifted = raw.copy()
    shifted -= shifted.max()
    shifted[target < 0.5] *= 2
    shifted[: int(y)] = 0.5
    return target @ shifted**2 + np.sum(factor @ factor.T)


def test_arrays_can_be_filled_with_scores():
    assert_derivatives(bj.loss(fills_arrays, outputs=3), LABELS)


def replaces_nan(y, raw):
    roots = np.sqrt(y - np.arange(3.0))
    filled = np.nan_to_num(roots, True, 5.0)
    np.nan_to_num(roots, copy=False, nan=2.0)
    return (filled * roots) @ raw**2


@pytest.mark.filterwarnings("ignore:invalid value")
def test_nan_to_num_takes_numpys_arguments():
    assert_derivatives(bj.loss(replaces_nan, outputs=3), LABELS)


@slow
def test_a_likelihood_that_sums_over_all_rows():
    wide = functools.partial(norm.logpdf, scale=2)
    loss = bj.loss(lambda y, raw: -wide(y, loc=raw).sum() / 2 - stats.poisson(3).logpmf(k=y).sum())
    np.testing.assert_allclose(loss.grad_hess(1.0, 5.0), [[0.5], [0.125]])


def imports_inside(y, raw):
    import scipy.special as sp
    from scipy.stats import poisson

    return -poisson.logpmf(y, sp.softmax(raw)[0])


@slow
def test_imports_inside_the_function():
    assert_derivatives(bj.loss(imports_inside, outputs=3), LABELS)


def test_a_tuple_is_still_joined_to_the_scores():
    joined = bj.loss(lambda y, raw: special.logsumexp((0.0,) + raw[1:] + (y,)), outputs=3)  # noqa: RUF005
    grad, _ = joined.grad_hess(1.0, [5.0, 2.0, 3.0])
    np.testing.assert_allclose(grad[0], [0, *special.softmax([0, 2, 3, 1])[1:3]])


@slow
def test_joining_two_rows_of_one_length_warns():
    joined = bj.loss(lambda y, raw: np.sum(np.exp(y + raw)), outputs=3)
    with pytest.warns(UserWarning, match=r"np.array\(raw\)"):
        grad, _ = joined.grad_hess(FLAGS, RAW)
    np.testing.assert_allclose(grad, np.exp(RAW))


@pytest.mark.parametrize("row", [tuple, list, np.array])
def test_the_decorated_function_can_be_called(row):
    doubles = bj.loss(lambda y, raw: np.sum(np.exp(2 * raw)), outputs=2)
    subtracts = bj.loss(lambda y, raw: ((y - raw) ** 2).sum(), outputs=2)
    assert doubles(0.0, row([0.0, 1.0])) == pytest.approx(1 + math.exp(2))
    assert subtracts(row([1.0, 1.0]), row([0.0, 3.0])) == 5


@slow
def test_parameters_of_every_type():
    @bj.loss(outputs=3)
    def loss(y, raw, scale=1.0, count=2, weights=(1.0, 2.0, 3.0), kind="square"):
        errors = (raw - y)[:count] * weights[:count] / scale
        return np.sum(errors**2 if kind == "square" else np.cosh(errors))

    for params in [
        {},
        {"scale": 2, "weights": np.array([3.0, 1, 2])},
        {"count": 3, "kind": "cosh"},
    ]:
        assert_derivatives(loss.with_params(**params), LABELS)


@slow
def test_a_changed_dict_or_frozen_distribution_is_read_again():
    settings = {"weight": 1.0, "noise": norm(0, 1)}
    loss = bj.loss(lambda y, raw: -settings["weight"] * settings["noise"].logpdf(y - raw))
    assert loss.grad_hess(0.0, 1.0)[1] == pytest.approx(1)
    settings["weight"] = 3.0
    assert loss.grad_hess(0.0, 1.0)[1] == pytest.approx(3)
    settings["noise"] = norm(0, 2)
    assert loss.grad_hess(0.0, 1.0)[1] == pytest.approx(0.75)


@slow
def test_a_loop_as_long_as_the_label():
    @bj.loss
    def rising(y, raw):
        return sum(np.log(np.exp(raw) + k) for k in range(int(y))) - gammaln(y + 1)

    grad, _ = rising.grad_hess(500.0, 0.0)
    assert grad == pytest.approx(special.digamma(501) - special.digamma(1))


@slow
def test_a_generator_with_a_branch_for_each_of_many_labels():
    @bj.loss(outputs="labels")
    def hinge(y, raw):
        return sum((1 - r) ** 2 if t else r**2 for t, r in zip(y, raw))  # noqa: B905

    labels = np.arange(14)[None] % 2
    np.testing.assert_allclose(hinge.grad_hess(labels, np.zeros((1, 14)))[0], -2 * labels)


@slow
@pytest.mark.parametrize(
    ("label", "message"), [(3, "IndexError"), (-4, "IndexError"), (1, "no ones")]
)
def test_an_exception_on_one_path_names_the_row(label, message):
    @bj.loss(outputs=3)
    def picky(y, raw):
        if y == 1:
            raise ValueError("no ones")
        return -special.log_softmax(raw)[int(y)]

    with pytest.raises(ValueError, match=rf"{message}.* row 1 \(label {label}"):
        picky.grad_hess([0, label], RAW[:2])


@slow
@pytest.mark.parametrize(
    ("function", "outputs"),
    [
        (lambda y, raw: -stats.poisson.logpmf(y, np.exp(raw)), None),
        (lambda y, raw: -stats.beta.logpdf(y, *np.exp(raw)), 2),
        (lambda y, raw: -stats.dirichlet.logpdf(y, np.exp(raw)), 4),
        (lambda y, raw: -np.log(np.diff(stats.logistic.cdf(y, raw[0], 5 + raw[1])))[0], 2),
    ],
    ids=["counts", "proportions", "shares", "intervals"],
)
def test_check_finds_labels_that_suit_the_loss(function, outputs):
    assert bj.loss(function, outputs=outputs).check()


@slow
def test_objectives_metrics_checks_and_plots():
    def cross_entropy(y, raw):
        return -special.log_softmax(raw)[int(y)]

    @bj.objective(outputs=3, link="softmax", loss=cross_entropy)
    def by_hand(y, raw):
        p = special.softmax(raw)
        return p - np.eye(3)[int(y)], p * (1 - p)

    @bj.metric
    def brier(y, prediction):
        return np.sum((prediction - np.eye(3)[int(y)]) ** 2)

    assert by_hand.check()
    assert bj.loss(fills_arrays, outputs=3).check()
    assert bj.loss(lambda y, raw: -STUDENT.logpdf(y - raw)).plot() is not None
    data = bj.Dataset(RAW, LABELS)
    params = {"objective": by_hand, "min_data_in_leaf": 2}
    model = bj.train(params, data, 3, valid_sets=[data], feval=brier)
    errors = model.predict(RAW) - np.eye(3)[LABELS.astype(int)]
    assert model.best_score["training"]["brier"] == pytest.approx(np.sum(errors**2) / len(RAW))
