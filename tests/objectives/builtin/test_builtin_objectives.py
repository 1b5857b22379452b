"""Built-in objectives against LightGBM, and against formulas where it has none."""

import doctest
import inspect

import lightgbm as lgb
import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import log_loss

import boostjit as bj

slow = pytest.mark.slow
rng = np.random.default_rng(0)
X = rng.integers(1, 9, size=(1200, 3)).astype(float)  # few values, so that bins are the same
SIGNAL = (X[:, 0] + X[:, 1] * (X[:, 2] > 4)) / 4 + rng.normal(size=1200) / 2
AMOUNT = np.exp(SIGNAL / 2)
IS_HIGH = (SIGNAL > 2) * 1.0
GRADE = np.digitize(SIGNAL, [1, 2])
WEIGHT = rng.uniform(0.5, 2, 1200)


def predict_with_both(params, y, rounds, **fields):
    """Return boostjit's and LightGBM's predictions after training with the same arguments."""
    params = {"num_leaves": 4, "min_data_in_leaf": 1, "verbose": -1, "num_threads": 1} | params
    return [
        library.train(params, library.Dataset(X, y, **fields), rounds).predict(X)
        for library in (bj, lgb)
    ]


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("objective", "y", "params"),
    [
        ("regression", SIGNAL, {}),
        ("poisson", AMOUNT, {}),
        ("gamma", AMOUNT, {}),
        ("tweedie", AMOUNT, {"tweedie_variance_power": 1.2}),
        ("binary", IS_HIGH, {}),
        ("cross_entropy", special.expit(SIGNAL), {}),
        ("multiclass", GRADE, {"num_class": 3}),
        ("multiclassova", GRADE, {"num_class": 3}),
        # LightGBM starts these from a mean, which isn't their best constant.
        ("huber", SIGNAL, {"alpha": 2.0, "boost_from_average": False}),
        ("fair", SIGNAL, {"fair_c": 3.0, "boost_from_average": False}),
        ("binary", IS_HIGH, {"scale_pos_weight": 3, "boost_from_average": False}),
        ("binary", IS_HIGH, {"is_unbalance": True, "boost_from_average": False}),
    ],
)
def test_same_model_as_lightgbm(objective, y, params, weight):
    ours, theirs = predict_with_both({"objective": objective} | params, y, 8, weight=weight)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize(
    "params", [{}, {"lambdarank_norm": False, "lambdarank_truncation_level": 5}]
)
def test_lambdarank_is_lightgbms(params):
    ours, theirs = predict_with_both(
        {"objective": "lambdarank"} | params, GRADE, 3, group=[20] * 60
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-3)  # LightGBM reads its sigmoid from a table


@pytest.mark.parametrize(
    ("params", "error"),
    [
        ({"objective": "l1"}, np.abs),
        ({"objective": "quantile", "alpha": 0.8}, lambda r: np.maximum(0.8 * r, -0.2 * r)),
        ({"objective": "mape"}, lambda r: np.abs(r) / np.maximum(1, AMOUNT)),
    ],
)
def test_searched_losses_fit_as_well_as_lightgbms(params, error):
    ours, theirs = (error(AMOUNT - p).mean() for p in predict_with_both(params, AMOUNT, 40))
    assert ours < 1.02 * theirs


def assert_derivatives(objective, formula, y, raw, **extra):
    """Compare the derivatives with finite differences of `formula`, the total loss."""
    steps = 1e-4 * np.eye(raw.size).reshape(-1, *raw.shape)
    up, down = (np.array([formula(raw + sign * step) for step in steps]) for sign in (1, -1))
    expected = (up - down) / 2e-4, (up + down - 2 * formula(raw)) / 1e-8
    got = np.reshape(objective.grad_hess(y, raw, **extra), (2, -1))
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


TIME = np.ceil(AMOUNT[:20])
EVENT = IS_HIGH[20:40]
RAW = SIGNAL[40:60] - 1


def test_focal():
    def formula(raw):
        p = special.expit(np.where(EVENT, raw, -raw))
        return -np.sum(np.where(EVENT, 0.3, 0.7) * (1 - p) ** 1.5 * np.log(p))

    assert_derivatives(bj.objectives.focal.with_params(gamma=1.5, alpha=0.3), formula, EVENT, RAW)


def test_gaussian():
    def formula(raw):
        return -stats.norm.logpdf(TIME, raw[:, 0], np.exp(raw[:, 1])).sum()

    assert_derivatives(bj.objectives.gaussian, formula, TIME, np.c_[RAW, EVENT])


def test_aft():
    def formula(raw):
        arguments = TIME, 0.8, 0, np.exp(raw)
        return -np.where(
            EVENT, stats.lognorm.logpdf(*arguments), stats.lognorm.logsf(*arguments)
        ).sum()

    assert_derivatives(bj.objectives.aft, formula, TIME, RAW, event=EVENT, scale=0.8)


@slow
def test_cox_with_ties_and_strata():
    stratum = np.arange(20) // 10
    at_risk = (TIME[:, None] <= TIME) & (stratum == stratum[:, None])

    def formula(raw):
        return EVENT @ (np.log(at_risk @ np.exp(raw)) - raw)

    assert_derivatives(bj.objectives.cox, formula, TIME, RAW, event=EVENT, group=[10, 10])


@slow
def test_cox_weights_enter_the_risk_sets():
    time = np.ceil(AMOUNT * 5)
    event = np.arange(1200) % 4 > 0
    weight = np.ceil(WEIGHT)
    data = bj.Dataset(X, time, weight=weight, extra={"event": event})
    model = bj.train({"objective": "cox"}, data, 5, valid_sets=[data])
    hazard = model.predict(X)
    losses = np.log((time[:, None] <= time) @ (weight * hazard) / hazard) * event
    assert model.best_score["training"]["cox"] == pytest.approx(np.average(losses, weights=weight))
    assert np.corrcoef(np.log(hazard), SIGNAL)[0, 1] < -0.7


def test_joint_quantiles_never_cross():
    params = {"objective": "multi_quantile", "quantiles": [0.4, 0.5, 0.6]}
    model = bj.train(params, bj.Dataset(X, SIGNAL), 40)
    assert (np.diff(model.predict(rng.uniform(0, 10, (2000, 3)))) >= 0).all()
    shares = (SIGNAL[:, None] < model.predict(X)).mean(axis=0)
    np.testing.assert_allclose(shares, [0.4, 0.5, 0.6], atol=0.03)


def test_ten_classes_of_two_rows_do_not_blow_up():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 5))
    y = (features[:, 0] + rng.normal(size=2000) / 2 > 0) * 1
    y[:20] = y[1000:1020] = np.repeat(np.arange(2, 12), 2)
    params = {"objective": "multiclass", "learning_rate": 0.3, "num_leaves": 8}
    model = bj.train(params, bj.Dataset(features[:1000], y[:1000]), 20)
    prior = stats.entropy(np.bincount(y))
    assert log_loss(y[1000:], model.predict(features[1000:])) < prior
    assert np.abs(model.predict(features, raw_score=True)).max() < 100


@pytest.mark.parametrize("name", bj.objectives.__all__)
def test_the_docstring_has_every_parameter_and_an_example_that_runs(name):
    """`doctest.testmod` skips the built-ins, because their class belongs to another module."""
    objective = getattr(bj.objectives, name)
    docstring = inspect.getdoc(objective)
    assert f'objective="{name}"' in docstring
    for parameter in inspect.signature(objective).parameters:
        assert f"\n{parameter} : " in docstring

    examples = doctest.DocTestParser().get_doctest(docstring, {"bj": bj, "np": np}, name, None, 0)
    results = doctest.DocTestRunner().run(examples)
    assert results.attempted > 0
    assert results.failed == 0
