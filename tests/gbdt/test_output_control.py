"""`init`, `constant`, `output_params`, outputs by name, and the links "softplus" and "tanh"."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import boostjit as bj


@bj.loss(outputs=("mu", "sigma"), link=("identity", "log"), constant="sigma")
def normal(y, raw):
    mu, log_sigma = raw
    return log_sigma + 0.5 * ((y - mu) * math.exp(-log_sigma)) ** 2


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (600, 3)), columns=["a", "b", "c"])
    y = 3 * X["a"] + np.sin(6 * X["a"]) + np.exp(X["b"]) * rng.normal(size=600)
    return X, y.to_numpy()


def assert_sigma_is_best(predictions, y, weight=None, rtol=1e-3):
    mu, sigma = predictions.T
    assert np.ptp(sigma) == 0
    assert sigma[0] == pytest.approx(np.sqrt(np.average((y - mu) ** 2, weights=weight)), rel=rtol)


@pytest.mark.parametrize("params", [{}, {"bagging_fraction": 0.5}, {"boosting": "goss"}])
def test_a_constant_is_best_for_the_trees_after_any_round(table, params):
    X, y = table
    weight = np.arange(len(y)) % 3
    model = bj.train({"objective": normal} | params, bj.Dataset(X, y, weight=weight), 20)
    for rounds in (1, 7, 20):
        assert_sigma_is_best(model.predict(X, num_iteration=rounds), y, weight)
    assert not model.feature_importance(output="sigma").any()


def test_a_constant_survives_continuing_saving_and_explaining(table):
    X, y = table
    params = {"objective": normal}
    whole = bj.train(params, bj.Dataset(X, y), 10)
    half = bj.Booster(model_str=bj.train(params, bj.Dataset(X, y), 5).model_to_string())
    continued = bj.train(params, bj.Dataset(X, y), 5, init_model=half)
    np.testing.assert_allclose(continued.predict(X), whole.predict(X), atol=1e-9)
    shap = whole.predict(X, pred_contrib=True).reshape(len(y), 2, -1)
    np.testing.assert_allclose(shap.sum(axis=2), whole.predict(X, raw_score=True), atol=1e-9)
    assert not shap[:, 1, :-1].any()


def test_validation_scores_follow_a_constant(table):
    X, y = table
    valid = bj.Dataset(X[400:], y[400:])
    params = {"objective": normal, "early_stopping_round": 5, "verbosity": -1}
    model = bj.train(params, bj.Dataset(X[:400], y[:400]), 200, valid_sets=[valid])
    mu, sigma = model.predict(X[400:]).T
    expected = -stats.norm.logpdf(y[400:], mu, sigma).mean() - 0.5 * math.log(math.tau)
    assert model.best_score["valid_0"]["normal"] == pytest.approx(expected)
    assert_sigma_is_best(model.predict(X[:400]), y[:400])


def test_refit_moves_a_constant(table):
    X, y = table
    model = bj.train({"objective": normal}, bj.Dataset(X, y), 20).refit(X, 3 * y, decay_rate=0.0)
    assert_sigma_is_best(model.predict(X), 3 * y, rtol=0.01)


@pytest.mark.slow
def test_a_constant_with_hand_written_derivatives_and_no_loss(table):
    @bj.objective(outputs=("mu", "sigma"), link=("identity", "log"), constant=[1])
    def by_hand(y, raw):
        precision = math.exp(-2 * raw[1])
        residual = raw[0] - y
        return (residual * precision, 1 - residual**2 * precision), (precision, 2.0)

    X, y = table
    assert_sigma_is_best(bj.train({"objective": by_hand}, bj.Dataset(X, y), 20).predict(X), y)


@pytest.mark.slow
def test_init_chooses_between_minima(table):
    X, y = table
    for start in (-2.0, 2.0):
        squared = bj.loss(lambda y, raw: (y - raw**2) ** 2, init=start)
        model = bj.train({"objective": squared}, bj.Dataset(X, np.abs(y)), 1)
        assert (np.sign(model.predict(X)) == np.sign(start)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constant": "sigm"}, "Did you mean 'sigma'"),
        ({"constant": [2]}, "from 0 to 1, not 2"),
        ({"init": {"sigma": -1}}, "predicts between 0 and inf"),
        ({"init": {"mu": math.nan}}, "init gives nan"),
        ({"init": {"nu": 3}}, "'mu', 'sigma' or"),
        ({"support": "reals"}, "support must be one of"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        bj.loss(normal.function, outputs=("mu", "sigma"), link=("identity", "log"), **options)


def fit_gaussian(table, output_params, rounds=20):
    params = {"objective": "gaussian", "output_params": output_params, "min_gain_to_split": 1e-9}
    return bj.train(params, bj.Dataset(*table), rounds)


def test_a_constraint_binds_one_output_alone(table):
    model = fit_gaussian(table, {"mu": {"monotone_constraints": {"a": 1, "b": 0}}})
    grid = pd.DataFrame({"a": np.linspace(-1, 1, 200), "b": 0.0, "c": 0.0})
    for each in (model, model.refit(table[0], table[1][::-1], decay_rate=0.5)):
        mu, sigma = each.predict(grid).T
        assert np.diff(mu).min() >= 0
        assert np.diff(sigma).min() < 0


def test_each_output_has_its_own_trees_and_rate(table):
    own = {"max_leaves": 3, "eta": 0.02, "interaction_constraints": [["b"]]}
    model = fit_gaussian(table, {1: own})
    trees = model.dump_model()["tree_info"]
    assert {tree["num_leaves"] for tree in trees[1::2]} == {3}
    assert min(tree["num_leaves"] for tree in trees[::2]) > 3
    faster = fit_gaussian(table, {1: own | {"eta": 0.06}}, rounds=1)
    first_rounds = [
        each.predict(table[0], num_iteration=1, raw_score=True) for each in (model, faster)
    ]
    np.testing.assert_allclose(first_rounds[1].std(axis=0) / first_rounds[0].std(axis=0), [1, 3])
    assert model.feature_importance(output="sigma").tolist() == [0, 40, 0]
    by_output = [model.feature_importance("gain", output=name) for name in model.output_names]
    np.testing.assert_allclose(sum(by_output), model.feature_importance("gain"))


def test_output_params_survive_files_and_pickles(table):
    model = fit_gaussian(table, {1: {"num_leaves": 2}}, rounds=2)
    for copy in (bj.Booster(model_str=model.model_to_string()), pickle.loads(pickle.dumps(model))):
        continued = bj.train(copy.params, bj.Dataset(*table), 1, init_model=copy)
        assert continued.dump_model()["tree_info"][-1]["num_leaves"] == 2


def test_params_for_every_output_equal_shared_params(table):
    X, y = table
    classes = np.digitize(y, [-1, 1])
    own = {"num_leaves": 4, "learning_rate": 0.3, "lambda_l2": 2.0, "feature_fraction": 0.7}
    shared = {"objective": "multiclass"}
    models = [
        bj.train(shared | params, bj.Dataset(X, classes), 5)
        for params in (own, {"output_params": dict.fromkeys(range(3), own)})
    ]
    np.testing.assert_array_equal(models[0].predict(X), models[1].predict(X))
    assert models[0].output_names == ["output_0", "output_1", "output_2"]


@pytest.mark.parametrize(
    ("output_params", "message"),
    [
        ({"num_leaves": 4}, "a dict of dicts"),
        ({"scale": {"num_leaves": 4}}, "'mu', 'sigma' or from 0 to 1, not 'scale'"),
        ({"mu": {"num_leafs": 4}}, r"output_params\['mu'\].*Did you mean"),
        ({"mu": {"num_leaves": 1}}, r"output_params\['mu'\].*at least 2"),
        ({"mu": {"max_bin": 15}}, "'max_bin' is shared by all outputs"),
        ({"mu": {"eta": 0.1}, 0: {"eta": 0.2}}, "twice"),
        ({"sigma": {"num_leaves": 4}}, "is constant"),
    ],
)
def test_bad_output_params_are_refused(table, output_params, message):
    with pytest.raises(ValueError, match=message):
        bj.train({"objective": normal, "output_params": output_params}, bj.Dataset(*table), 1)


@pytest.mark.slow
def test_softplus_and_tanh_links(table):
    @bj.loss(outputs=("size", "sign"), link=("softplus", "tanh"))
    def both(y, raw):
        return (abs(y) - bj.math.softplus(raw[0])) ** 2 + (np.sign(y) - math.tanh(raw[1])) ** 2

    X, y = table
    model = bj.train({"objective": both}, bj.Dataset(X, y), 10)
    raw = model.predict(X, raw_score=True)
    expected = np.column_stack([np.log1p(np.exp(raw[:, 0])), np.tanh(raw[:, 1])])
    np.testing.assert_allclose(model.predict(X), expected)
    np.testing.assert_allclose(bj.Booster(model_str=model.model_to_string()).predict(X), expected)
    assert both.check()
    with pytest.raises(ValueError, match="LightGBM's format can't express"):
        model.to_lightgbm()


@pytest.mark.slow
def test_open_intervals_as_labels(table):
    @bj.loss(outputs=("mu", "sigma"), link=("identity", "log"), constant="sigma")
    def interval(y, raw):
        scale = math.exp(raw[1])
        low = (y[0] - raw[0]) / scale
        high = (y[1] - raw[0]) / scale
        return -math.log(bj.math.norm_cdf(high) - bj.math.norm_cdf(low))

    X = table[0].assign(shop=pd.Categorical(np.arange(600) % 40))
    latent = 2 * X["a"] + np.random.default_rng(1).normal(size=600)
    edges = np.array([-np.inf, -1, 0, 1, np.inf])
    cell = np.searchsorted(edges, latent)
    data = bj.Dataset(X, np.column_stack([edges[cell - 1], edges[cell]]))
    params = {"objective": interval, "num_leaves": 3, "categorical_encoding": "target"}
    mu, sigma = bj.train(params, data, 40, valid_sets=[data]).predict(X).T
    assert np.abs(mu - 2 * X["a"]).mean() < 0.25
    assert sigma[0] == pytest.approx(1, abs=0.15)


def test_infinite_labels_are_refused_where_they_mean_nothing(table):
    X, y = table
    infinite = bj.Dataset(X, np.where(np.arange(600) == 7, np.inf, y))
    with pytest.raises(ValueError, match=r"inf in row 7.*'regression_l1' needs finite"):
        bj.train({"objective": "l1"}, infinite)
    with pytest.raises(ValueError, match=r"inf in row 7.*'l2' needs finite"):
        bj.train({}, bj.Dataset(X, y), valid_sets=[infinite])
    with pytest.raises(ValueError, match=r"inf in row 7.*isn't finite there"):
        bj.train({"objective": bj.loss(lambda y, raw: abs(y - raw))}, infinite)
