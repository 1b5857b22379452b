"""The metrics of distributions, in training, `compare` and the estimators."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import log_loss, mean_pinball_loss, r2_score
from sklearn.model_selection import cross_val_score

import boostjit as bj

SMALL = {"num_leaves": 4, "num_threads": 1, "verbosity": 0}
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (600, 2))
Y = np.exp(X[:, 0] + 0.7 * RNG.normal(size=len(X)))
WEIGHT = RNG.integers(3, size=len(X))
LIMIT = RNG.uniform(0, 4, len(X))
CENSORED = {"label": np.minimum(Y, LIMIT), "extra": {"event": Y <= LIMIT}}


def scores(params, data, rounds=5):
    model = bj.train(SMALL | params, data, rounds, [data])
    return model, model.best_score["training"]


def test_weighted_metrics_of_a_distribution():
    params = {"objective": "lognormal", "metric": "nll,crps,rmse,r2,quantile", "alpha": 0.8}
    model, found = scores(params, bj.Dataset(X, Y, weight=WEIGHT))
    median, sigma = model.predict(X).T
    reference = stats.lognorm(sigma, scale=median)
    expected = {
        "nll": np.average(-reference.logpdf(Y), weights=WEIGHT),
        "crps": np.average(model.predict_distribution(X).crps(Y), weights=WEIGHT),
        "rmse": np.average((reference.mean() - Y) ** 2, weights=WEIGHT) ** 0.5,
        "r2": r2_score(Y, reference.mean(), sample_weight=WEIGHT),
        "quantile": mean_pinball_loss(Y, reference.ppf(0.8), sample_weight=WEIGHT, alpha=0.8),
    }
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("objective", ["weibull", "aft"])
def test_the_censored_likelihood_is_the_loss(objective):
    _, found = scores(
        {"objective": objective, "metric": ["nll", objective]}, bj.Dataset(X, **CENSORED)
    )
    assert found["nll"] == pytest.approx(found[objective])


def test_aft_keeps_its_median_for_point_metrics():
    model, found = scores({"objective": "aft", "metric": "l1"}, bj.Dataset(X, **CENSORED))
    assert found["l1"] == pytest.approx(np.abs(model.predict(X) - CENSORED["label"]).mean())


@pytest.mark.filterwarnings("ignore:No split was possible")
def test_the_censored_crps_estimates_the_uncensored_one():
    rng = np.random.default_rng(1)
    time = rng.weibull(2, 8000)
    limit = rng.exponential(1.0, len(time))
    data = bj.Dataset(time[:, None] * 0, np.minimum(time, limit), extra={"event": time <= limit})
    model, found = scores({"objective": "weibull", "metric": "crps"}, data, 1)
    uncensored = model.predict_distribution(np.zeros((1, 1))).crps(time).mean()
    assert found["crps"] == pytest.approx(uncensored, rel=0.02)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"metric": "crps"}, "needs a model of a distribution"),
        ({"objective": "poisson", "metric": "nll"}, "whole numbers"),
        ({"objective": "gaussian", "metric": "multi_logloss"}, "one output per class"),
    ],
)
def test_metrics_that_do_not_apply(params, message):
    with pytest.raises(ValueError, match=message):
        scores(params, bj.Dataset(X, Y))


def test_early_stopping_in_cv():
    params = SMALL | {"objective": "gaussian", "metric": "crps", "early_stopping_round": 3}
    curve = bj.cv(params | {"learning_rate": 0.5}, bj.Dataset(X, Y), nfold=2)["valid crps-mean"]
    assert len(curve) < 50
    assert curve[-1] == min(curve)


def compare(objectives, data, **options):
    params = SMALL | {"num_iterations": 20}
    candidates = {getattr(each, "name", each): params | {"objective": each} for each in objectives}
    return bj.compare(candidates, data, nfold=2, **options)


def test_compare_ranks_families_in_the_same_columns():
    table = compare(["gaussian", "lognormal", "weibull", "l2"], bj.Dataset(X, Y))
    assert list(table)[:6:2] == ["nll", "crps", "l2"]
    assert list(table["nll"].dropna().sort_values().index) == ["lognormal", "weibull", "gaussian"]
    assert table["l2"].notna().all()


def test_compare_keeps_a_loss_from_judging_another_family():
    table = compare(["lognormal", "weibull"], bj.Dataset(X, Y), metrics=["nll", "weibull"])
    assert np.isnan(table.loc["lognormal", "weibull"])
    assert table.loc["weibull", "weibull"] == pytest.approx(table.loc["weibull", "nll"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* ignores extra")
def test_compare_holds_censoring_against_a_family_that_ignores_it():
    table = compare(["weibull", "gamma_distribution"], bj.Dataset(X, **CENSORED))
    assert table[["nll", "crps"]].idxmin().tolist() == ["weibull", "weibull"]


@pytest.mark.slow
def test_compare_warns_that_poisson_ignores_the_exposure():
    data = bj.Dataset(X, Y.round(), extra={"exposure": 1 + LIMIT})
    with pytest.warns(UserWarning, match="`poisson` ignores"):
        compare(["poisson", "negative_binomial"], data)


@pytest.mark.slow
def test_a_users_density_named_nll_is_normalised_and_censored():
    @bj.loss(link="log", support="positive")
    def nll(y, raw, event):
        return y * np.exp(-raw) + event * (raw + 7)

    model, found = scores({"objective": nll, "metric": "nll,crps"}, bj.Dataset(X, **CENSORED))
    reference = stats.expon(scale=model.predict(X))
    y = CENSORED["label"]
    expected = -np.where(Y <= LIMIT, reference.logpdf(y), reference.logsf(y)).mean()
    assert found["nll"] == pytest.approx(expected)
    assert compare([nll, "weibull"], bj.Dataset(X, **CENSORED), metrics="nll")["nll"].notna().all()


def test_the_regressor_scores_the_mean():
    regressor = bj.BoostJITRegressor(objective="lognormal", n_estimators=20, **SMALL)
    assert cross_val_score(regressor, X, Y, cv=2).min() > 0.1
    median, sigma = regressor.fit(X, Y).predict(X).T
    mean = median * np.exp(sigma**2 / 2)
    np.testing.assert_allclose(regressor.predict_distribution(X).mean(), mean)
    assert regressor.score(X, Y, WEIGHT) == pytest.approx(r2_score(Y, mean, sample_weight=WEIGHT))


def test_the_classifier_follows_the_order_of_categories():
    grades = np.digitize(Y, [0.7, 1.5])
    labels = pd.Series(pd.Categorical.from_codes(grades, ["low", "mid", "high"], ordered=True))
    classifier = bj.BoostJITClassifier(objective="ordinal", n_estimators=10, **SMALL)
    by_number = classifier.fit(X, grades).predict_proba(X)
    by_name = classifier.fit(X, labels).predict_proba(X)
    assert classifier.classes_.tolist() == ["high", "low", "mid"]
    assert log_loss(labels, by_name) == pytest.approx(log_loss(grades, by_number))
    most_probable = labels.cat.categories[by_number.argmax(axis=1)]
    assert classifier.predict(X).tolist() == most_probable.tolist()
    np.testing.assert_allclose(np.exp(classifier.decision_function(X)), by_name)
    assert log_loss(labels, classifier.partial_fit(X, labels).predict_proba(X)) < 1
    with pytest.raises(ValueError, match="ordered=True"):
        classifier.fit(X, labels.astype(str))
