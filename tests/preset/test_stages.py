"""The preset on distributions: fitted in stages against out-of-fold values, and conformalized."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import boostjit as bj
from boostjit._parallel import ThreadPool
from boostjit.config import parse_config
from boostjit.data.training_data import TrainingData
from boostjit.objectives.binding import bind_objective
from boostjit.objectives.locations import find_locations

GAUSSIAN = {"objective": "gaussian", "preset": "accurate", "num_threads": 1}


def make_rows(num_rows, seed):
    """Return features, labels, and the labels' true mean and standard deviation."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (num_rows, 3)), columns=["a", "b", "c"])
    X["shop"] = pd.Categorical(rng.integers(40, size=num_rows))
    mean = (2 * X["a"] + np.sin(5 * X["a"]) + X["shop"].astype(int) % 2).to_numpy()
    scale = np.exp(X["b"].to_numpy())
    return X, rng.normal(mean, scale), mean, scale


X, Y, _, _ = make_rows(800, seed=0)
X_NEW, Y_NEW, MEAN_NEW, SCALE_NEW = make_rows(4000, seed=1)


@bj.loss(
    outputs=("weight", "low", "high", "sigma"),
    link=("logit", "identity", "identity", "log"),
    support="real",
)
def mixture(y, raw):
    scale = math.exp(raw[3])
    low = bj.math.log_sigmoid(raw[0]) - 0.5 * ((y - raw[1]) / scale) ** 2
    high = bj.math.log_sigmoid(-raw[0]) - 0.5 * ((y - raw[2]) / scale) ** 2
    return raw[3] - np.logaddexp(low, high)


@pytest.mark.slow
def test_intervals_cover_and_the_scale_is_learnt():
    model = bj.train(GAUSSIAN, bj.Dataset(X, Y), 150)
    assert model.current_iteration() == 150
    mu, sigma = model.predict(X_NEW).T
    truth = stats.norm.logpdf(Y_NEW, MEAN_NEW, SCALE_NEW).mean()
    assert stats.norm.logpdf(Y_NEW, mu, sigma).mean() > truth - 0.15
    loaded = bj.Booster(model_str=model.model_to_string())
    low, high = loaded.predict_interval(X_NEW).T
    assert 0.87 < np.mean((low <= Y_NEW) & (high >= Y_NEW)) < 0.93
    assert not np.allclose(low, stats.norm.ppf(0.05, mu, sigma))  # it is conformal


@pytest.mark.slow
def test_each_round_is_scored_as_predict_would():
    valid = bj.Dataset(X_NEW, Y_NEW)
    model = bj.train(GAUSSIAN, bj.Dataset(X, Y), valid_sets=[valid])
    history = model.history.iloc[:, 0]
    for rounds in (1, 50, model.current_iteration()):
        mu, sigma = model.predict(X_NEW, num_iteration=rounds).T
        assert history[rounds] == pytest.approx(-stats.norm.logpdf(Y_NEW, mu, sigma).mean())
    assert history.iloc[-1] < history.min() + 0.01


@pytest.mark.slow
def test_threads_and_zero_weight_rows_make_no_difference():
    weight = np.arange(len(Y)) % 3
    used = weight > 0
    one = bj.train(GAUSSIAN, bj.Dataset(X[used], Y[used], weight=weight[used]), 30)
    two = bj.train(GAUSSIAN | {"num_threads": 2}, bj.Dataset(X, Y, weight=weight), 30)
    np.testing.assert_array_equal(one.predict(X_NEW), two.predict(X_NEW))


@pytest.mark.slow
def test_the_users_parameters_win():
    own = {"mu": {"monotone_constraints": {"a": 1}}, "sigma": {"num_leaves": 2}}
    model = bj.train(GAUSSIAN | {"num_leaves": 5, "output_params": own}, bj.Dataset(X, Y), 60)
    leaves = [tree["num_leaves"] for tree in model.dump_model()["tree_info"]]
    assert (max(leaves[::2]), max(leaves[1::2])) == (5, 2)
    grid = X.iloc[[0] * 100].assign(a=np.linspace(-1, 1, 100))
    assert np.diff(model.predict(grid)[:, 0]).min() >= 0


@pytest.mark.slow
def test_cv_and_continued_training():
    data = bj.Dataset(X, Y, group=[8] * 100)
    result = bj.cv(GAUSSIAN, data, nfold=2, return_cvbooster=True)
    first, second = result["cvbooster"].boosters
    assert first.current_iteration() == second.current_iteration()
    assert second.predict_interval(X_NEW).shape == (4000, 2)
    longer = bj.train(GAUSSIAN, data, 10, init_model=first)
    rounds = first.current_iteration()
    assert longer.current_iteration() == rounds + 10


@pytest.mark.slow
def test_a_dispersion_is_recovered_with_an_offset():
    rng = np.random.default_rng(2)
    exposure = rng.uniform(0.5, 4, 4000)
    counts = rng.poisson(rng.gamma(2, exposure * np.exp(X_NEW["a"]) / 2))
    data = bj.Dataset(X_NEW, counts, init_score=np.log(exposure))
    model = bj.train(GAUSSIAN | {"objective": "negative_binomial"}, data, 100)
    mean, dispersion = model.predict(X, init_score=np.zeros(len(X))).T
    assert np.ptp(dispersion) == 0
    assert dispersion[0] == pytest.approx(0.5, rel=0.1)
    poisson = bj.train({"objective": "poisson"}, data).predict(X, init_score=np.zeros(len(X)))
    errors = np.abs(np.log([mean, poisson]) - X["a"].to_numpy()).mean(axis=1)
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.slow
def test_both_means_of_a_mixture_are_fitted_together():
    rng = np.random.default_rng(3)
    centre = 1000 + 30 * X["a"].to_numpy()
    y = centre + rng.choice([-10, 10], len(X)) + rng.normal(0, 2, len(X))
    config = parse_config({"objective": mixture})
    data = TrainingData(bj.Dataset(X, y))
    objective = bind_objective(config.objective, data, config.settings, ThreadPool(1))
    assert find_locations(objective, np.tile(objective.intercept[:, None], len(y))) == (1, 2)

    model = bj.train(GAUSSIAN | {"objective": mixture}, data.dataset, 100)
    _, low, high, sigma = model.predict(X_NEW).T
    assert np.median(np.abs(high - low)) == pytest.approx(20, rel=0.1)
    assert np.median(sigma) < 3
