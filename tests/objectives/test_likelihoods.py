"""Likelihoods from papers, in NumPy and SciPy style, find the truth behind simulated data."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.special import expit, gammaln, log_softmax, logsumexp, softmax

import boostjit as bj

slow = pytest.mark.slow

NUM_ROWS = 6000
NUM_TRAINING_ROWS = 5000
X = np.random.default_rng(0).uniform(-1, 1, (NUM_ROWS, 3))
A = np.sin(2 * X[:, 0])
B = X[:, 1]
C = np.abs(X[:, 2]) - 0.5


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def fit(objective, y, rounds=80):
    """Train on the first rows, and return each output's predictions for the others."""
    params = {"objective": objective, "num_leaves": 4, "min_data_in_leaf": 50, "num_threads": 1}
    data = bj.Dataset(X[:NUM_TRAINING_ROWS], y[:NUM_TRAINING_ROWS])
    return bj.train(params, data, rounds).predict(X[NUM_TRAINING_ROWS:]).T


def explained(found, truth):
    return 1 - np.mean((found - truth[NUM_TRAINING_ROWS:]) ** 2) / truth.var()


@slow
def test_ordinal_with_thresholds(rng):
    @bj.loss(outputs=4)
    def ordinal(y, raw):
        score, *log_gaps = raw
        cuts = np.concatenate([[0.0], np.cumsum(np.exp(log_gaps))])
        cdf = np.concatenate([[0.0], expit(cuts - score), [1.0]])
        return -np.log(np.diff(cdf)[int(y)])

    truth = 1.5 + 2 * A + B
    grades = np.digitize(truth + rng.logistic(size=NUM_ROWS), [0, 1, 1.5, 3.5])
    score, *log_gaps = fit(ordinal, grades, 150)
    assert explained(score, truth) > 0.9
    np.testing.assert_allclose(np.median(np.exp(log_gaps), axis=1), [1, 0.5, 2], rtol=0.25)


def test_beta(rng):
    @bj.loss(outputs=("mean", "precision"), link=("logit", "log"))
    def beta(y, raw):
        mu, phi = expit(raw[0]), np.exp(raw[1])
        return -stats.beta.logpdf(y, mu * phi, (1 - mu) * phi)

    true_mean = expit(A)
    true_precision = np.exp(2.5 + B)
    y = rng.beta(true_mean * true_precision, (1 - true_mean) * true_precision)
    mean, precision = fit(beta, y)
    assert explained(mean, true_mean) > 0.95
    assert explained(np.log(precision), 2.5 + B) > 0.9


@slow
def test_dirichlet(rng):
    @bj.loss(outputs="labels", link="log")
    def dirichlet(y, raw):
        alpha = np.exp(raw)
        return -(gammaln(alpha.sum()) - gammaln(alpha).sum() + ((alpha - 1) * np.log(y)).sum())

    truth = 1 + np.array([A, B, 2 * C])
    amounts = rng.gamma(np.exp(truth))
    alphas = fit(dirichlet, (amounts / amounts.sum(axis=0)).T, 150)
    assert min(map(explained, np.log(alphas), truth)) > 0.9


@slow
def test_von_mises(rng):
    @bj.loss(outputs=("mu", "kappa"), link=("identity", "log"))
    def von_mises(y, raw):
        mu, kappa = raw[0], np.exp(raw[1])
        return -kappa * np.cos(y - mu) + np.log(2 * np.pi * special.i0(kappa))

    direction = 2.5 + 1.5 * A  # it crosses π, where the labels jump
    mu, kappa = fit(von_mises, rng.vonmises(direction, np.exp(1.5 + B)))
    assert np.mean(np.cos(mu - direction[NUM_TRAINING_ROWS:])) > 0.99
    assert explained(np.log(kappa), 1.5 + B) > 0.85


@slow
def test_label_smoothing(rng):
    @bj.loss(outputs="classes", link="softmax")
    def smoothed(y, raw, eps=0.2):
        K = len(raw)
        target = (1 - eps) * np.eye(K)[int(y)] + eps / K
        return -np.sum(target * log_softmax(raw))

    logits = 2 * np.array([A, B, 2 * C])
    classes = np.argmax(logits + rng.gumbel(size=logits.shape), axis=0)
    truth = 0.8 * softmax(logits, axis=0) + 0.2 / 3
    assert min(map(explained, fit(smoothed, classes), truth)) > 0.9


@slow
def test_interval_censored_weibull(rng):
    @bj.loss(outputs=("scale", "shape"), link="log")
    def weibull(y, raw):
        lower, upper = y
        scale, shape = np.exp(raw)
        dist = stats.weibull_min(shape, scale=scale)
        return -np.log(dist.cdf(upper) - dist.cdf(lower))

    times = np.exp(1 + 0.7 * A) * rng.weibull(np.exp(0.6 + 0.5 * B))
    visits = np.array([0, 0.5, 1, 2, 3, 4, 6, 8, np.inf])
    after = np.digitize(times, visits)
    scale, shape = fit(weibull, np.column_stack([visits[after - 1], visits[after]]))
    assert explained(np.log(scale), 1 + 0.7 * A) > 0.95
    assert explained(np.log(shape), 0.6 + 0.5 * B) > 0.85


@slow
def test_bivariate_gaussian_with_correlation(rng):
    @bj.loss(outputs=5)
    def bivariate(y, raw):
        mu, sigma, rho = raw[:2], np.exp(raw[2:4]), np.tanh(raw[4])
        cov = np.outer(sigma, sigma) * np.array([[1, rho], [rho, 1]])
        r = y - mu
        return 0.5 * r @ np.linalg.solve(cov, r) + 0.5 * np.linalg.slogdet(cov)[1]

    truth = np.array([A, B, 0.5 * B - 1, 0.5 * A - 1, 2 * C])
    first, other = rng.normal(size=(2, NUM_ROWS))
    second = np.tanh(truth[4]) * first + other / np.cosh(truth[4])
    found = fit(bivariate, (truth[:2] + np.exp(truth[2:4]) * [first, second]).T)
    assert min(map(explained, found, truth)) > 0.85


@slow
def test_multi_label(rng):
    @bj.loss(outputs="labels", link="logit")
    def multi_label(y, raw):
        return -np.sum(y * special.log_expit(raw) + (1 - y) * special.log_expit(-raw))

    truth = expit(2 * np.array([A, B, 2 * C, A - B]))
    found = fit(multi_label, (rng.random(truth.shape) < truth).T)
    assert min(map(explained, found, truth)) > 0.9


@slow
def test_mixture_density(rng):
    @bj.loss(outputs=6)
    def mixture(y, raw):
        logits, mu, sigma = raw[:2], raw[2:4], np.exp(raw[4:])
        return -logsumexp(log_softmax(logits) + stats.norm.logpdf(y, mu, sigma))

    share = expit(3 * C)
    y = np.where(rng.random(NUM_ROWS) < share, 2 + A, -2 + B) + rng.normal(0, 0.4, NUM_ROWS)
    found = fit(mixture, y)
    low, high = np.argsort(found[2:4].mean(axis=1))
    assert explained(found[2 + high], 2 + A) > 0.95
    assert explained(found[2 + low], -2 + B) > 0.95
    assert explained(softmax(found[:2], axis=0)[high], share) > 0.85


@slow
def test_a_density_that_underflows_at_the_usual_start(rng):
    @bj.loss(outputs=("mu", "sigma"), link=("identity", "log"))
    def gaussian(y, raw):
        return -np.log(stats.norm.pdf(y, raw[0], np.exp(raw[1])))

    mu, sigma = fit(gaussian, 1000 * rng.normal(3 * A, np.exp(B)))
    assert explained(mu / 1000, 3 * A) > 0.95
    assert explained(np.log(sigma / 1000), B) > 0.9


@slow
def test_a_raw_score_that_is_taken_for_the_prediction_is_still_an_error(rng):
    @bj.loss(outputs=("mu", "sigma"), link=("identity", "log"))
    def gaussian(y, raw):
        return -stats.norm.logpdf(y, *raw)

    with pytest.raises(ValueError, match="still sees the raw score"):
        fit(gaussian, rng.normal(A))


@slow
@pytest.mark.parametrize(
    ("function", "label"),
    [
        (lambda y, raw: -stats.poisson.logpmf(y, np.exp(raw)), 2.5),
        (lambda y, raw: -stats.lognorm.logpdf(y, 1, scale=np.exp(raw)), 0),
    ],
)
def test_a_label_outside_the_support_is_an_error(function, label):
    y = np.where(np.arange(NUM_ROWS) == 7, label, 1.0 + (A > 0))
    with pytest.raises(ValueError, match=rf"row 7 \(label {label},.*support"):
        fit(bj.loss(function), y)


@slow
def test_a_mixture_whose_density_underflows_at_the_usual_start(rng):
    @bj.loss(outputs=6)
    def mixture(y, raw):
        logits, mu, log_sigma = np.split(raw, 3)
        return -np.log(softmax(logits) @ stats.norm.pdf(y, mu, np.exp(log_sigma)))

    y = np.where(rng.random(NUM_ROWS) < 0.4, 2 + A, -2 + B) + rng.normal(0, 0.4, NUM_ROWS)
    low, high = np.sort(fit(mixture, 1000 * y)[2:4], axis=0) / 1000
    assert explained(high, 2 + A) > 0.95
    assert explained(low, -2 + B) > 0.95


def gev_from_scipy(y, raw):
    mu, log_sigma, xi = raw
    return -stats.genextreme.logpdf(y, -xi, loc=mu, scale=np.exp(log_sigma))


def gev_by_hand(y, raw):
    mu, log_sigma, xi = raw
    t = 1 + xi * (y - mu) / np.exp(log_sigma)
    return log_sigma + (1 + 1 / xi) * np.log(t) + t ** (-1 / xi)


@slow
@pytest.mark.parametrize("function", [gev_from_scipy, gev_by_hand])
@pytest.mark.parametrize(("shape", "unit"), [(0.2, 1.0), (-0.2, 1e3), (0.1, 1e-3)])
def test_generalized_extreme_value(function, shape, unit, rng):
    y = stats.genextreme.rvs(-shape, 30 + 5 * A, np.exp(1 + 0.5 * B), random_state=rng)
    gev = bj.loss(function, outputs=("mu", "sigma", "xi"), link=("identity", "log", "identity"))
    mu, sigma, xi = fit(gev, unit * y, 150)
    assert explained(mu / unit, 30 + 5 * A) > 0.95
    assert explained(np.log(sigma / unit), 1 + 0.5 * B) > 0.8
    assert np.median(xi) == pytest.approx(shape, abs=0.08)
