"""Training the built-in families, and `predict_distribution` as users call it."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import boostjit as bj

SMALL = {"num_leaves": 4, "num_threads": 1, "verbosity": 0}
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (2000, 2))
MEAN = np.exp(1 + X[:, 0])
EXPOSURE = RNG.uniform(0.2, 3, len(X))


def train(objective, y, rounds=60, **fields):
    return bj.train(SMALL | {"objective": objective}, bj.Dataset(X, y, **fields), rounds)


@pytest.fixture(scope="module")
def model():
    return train("gaussian", stats.norm.rvs(MEAN, random_state=0), 10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "truth"),
    [
        ("student_t", stats.t(3, 2 * X[:, 0])),
        ("lognormal", stats.lognorm(0.5, scale=1e6 * MEAN)),
        ("gamma_distribution", stats.gamma(3, scale=1e-3 * MEAN)),
        ("beta", stats.beta(MEAN, 2)),
        ("weibull", stats.weibull_min(2, scale=MEAN)),
        ("negative_binomial", stats.nbinom(2, 2 / (2 + MEAN))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_family_learns_the_distribution_of_its_own_labels(objective, truth):
    y = truth.rvs(random_state=0)
    new = truth.rvs(random_state=1)
    error = np.abs(train(objective, y, 40).predict_distribution(X).cdf(new) - truth.cdf(new))
    error_without_features = np.abs(stats.ecdf(y).cdf.evaluate(new) - truth.cdf(new))
    assert error.mean() < 0.3 * error_without_features.mean()


@pytest.mark.slow
def test_degrees_of_freedom_return_from_a_start_with_light_tails():
    y = 10 * X[:, 0] + stats.t.rvs(2, size=len(X), random_state=0).clip(-9, 9) / 3
    assert train("student_t", y, 1).predict(X[:1])[0, 2] > 100
    assert train("student_t", y, 150).predict(X[:1])[0, 2] < 5


def test_zero_inflation_is_told_from_a_low_rate():
    share = special.expit(2 * X[:, 1])
    y = stats.poisson.rvs(2 * MEAN, random_state=0) * (RNG.random(len(X)) > share)
    params = train("zero_inflated_poisson", y, 100).predict_distribution(X).params
    assert np.abs(params["zero_probability"] - share).mean() < 0.05
    assert np.abs(np.log(params["rate"] / (2 * MEAN))).mean() < 0.1


@pytest.mark.parametrize("objective", ["negative_binomial", "zero_inflated_poisson"])
def test_exposure_as_a_column_or_as_an_offset(objective):
    y = stats.nbinom.rvs(2, 2 / (2 + MEAN * EXPOSURE), random_state=0)
    means = []
    for fields in ({"extra": {"exposure": EXPOSURE}}, {"init_score": np.log(EXPOSURE)}):
        means.append(train(objective, y, 100, **fields).predict_distribution(X, **fields).mean())
        assert np.abs(np.log(means[-1] / (MEAN * EXPOSURE))).mean() < 0.1
    np.testing.assert_allclose(*means, rtol=1e-3)


def test_weibull_allows_for_censoring():
    time = stats.weibull_min.rvs(2, scale=MEAN, random_state=0)
    limit = RNG.uniform(0, 8, len(X))
    model = train("weibull", np.minimum(time, limit), extra={"event": time <= limit})
    assert np.abs(np.log(model.predict(X)[:, 0] / MEAN)).mean() < 0.1


@pytest.mark.parametrize("grades", [[0, 1, 2, 3], [2, 3, 5, 6]])
def test_ordinal_predicts_each_grade_even_with_some_unused(grades):
    cuts = np.array([-1, 0, 2])
    y = np.array(grades)[np.digitize(2 * X[:, 0] + RNG.logistic(size=len(X)), cuts)]
    model = train("ordinal", y)
    probabilities = model.predict(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    truth = special.expit(cuts - 2 * X[:, :1])
    assert np.abs(probabilities.cumsum(axis=1)[:, grades[:-1]] - truth).mean() < 0.04
    np.testing.assert_allclose(model.predict_distribution(X).pmf(3), probabilities[:, 3])


@pytest.mark.parametrize(
    ("objective", "y", "fields", "message"),
    [
        ("lognormal", 0.0, {}, "above 0"),
        ("beta", 1.0, {}, "strictly between"),
        ("negative_binomial", 0.5, {}, "whole numbers"),
        ("ordinal", -1.0, {}, "whole numbers"),
        ("weibull", 1.0, {"extra": {"event": EXPOSURE}}, "must be 1 where"),
        ("negative_binomial", 1.0, {"extra": {"exposure": X[:, 0]}}, "finite and above 0"),
    ],
)
def test_invalid_rows_are_refused(objective, y, fields, message):
    with pytest.raises(ValueError, match=message):
        train(objective, np.full(len(X), y), **fields)


def test_shapes_and_indexing(model):
    distribution = model.predict_distribution(X[:5])
    pd.testing.assert_frame_equal(
        distribution.params, pd.DataFrame(model.predict(X[:5]), columns=["mu", "sigma"])
    )
    assert distribution.ppf(0.5).shape == distribution.crps(1).shape == (5,)
    assert distribution.ppf([0.5]).shape == distribution.rvs().shape == (5, 1)
    assert distribution.ppf([0, 1])[0].tolist() == [-np.inf, np.inf]
    np.testing.assert_allclose(distribution.cdf(distribution.interval(0.8)[1]), 0.9)
    mean = distribution.mean()
    for rows in (-1, slice(1, 4), [3, 0], mean > mean[0], []):
        np.testing.assert_array_equal(distribution[rows].mean(), np.atleast_1d(mean[rows]))
    assert [each.mean()[0] for each in distribution] == mean.tolist()
    assert model.predict_distribution(X[:0]).ppf([0.1, 0.9]).shape == (0, 2)


def test_samples_follow_their_seed(model):
    distribution = model.predict_distribution(X[:5])
    for seed in (int, np.random.default_rng, np.random.RandomState):
        np.testing.assert_array_equal(distribution.rvs(3, seed(1)), distribution.rvs(3, seed(1)))
        assert (distribution.rvs(3, seed(1)) != distribution.rvs(3, seed(2))).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.ppf(95), "from 0 to 1"),
        (lambda d: d.ppf(np.full((2, 2), 0.5)), "a list for each"),
        (lambda d: d.interval(90), "from 0 to 1"),
        (lambda d: d.cdf([1, 2]), "one value for each row"),
        (lambda d: d.rvs((2, 2)), "number of draws"),
        (lambda d: d.rvs(1, "seed"), "random_state"),
        (lambda d: d["mu"], "`params`"),
        (lambda d: d[[True, False]], "mask has 2"),
    ],
)
def test_bad_arguments(model, call, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        call(model.predict_distribution(X[:5]))


def test_a_model_without_a_distribution_names_the_cure():
    with pytest.raises(ValueError, match=r"`regression` predicts none.*support="):
        train("l2", MEAN, 1).predict_distribution(X)


def test_poisson_warns_that_it_ignores_exposure():
    with pytest.warns(UserWarning, match=r"init_score=np.log\(exposure\)"):
        train("poisson", MEAN, 1).predict_distribution(X, extra={"exposure": EXPOSURE})


@pytest.mark.filterwarnings("ignore:.* ignores extra")
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "aft", "scale": 0.3},
        {"objective": bj.objectives.multi_quantile.with_params(quantiles=(0.2, 0.7))},
        {"objective": "negative_binomial"},
        {"objective": "ordinal"},
    ],
)
def test_a_builtin_needs_nothing_but_its_file(params):
    data = bj.Dataset(X, np.ceil(MEAN), extra={"event": X[:, 1] > 0})
    model = bj.train(SMALL | params, data, 3)
    distribution = model.predict_distribution(X[:9])
    copies = [
        bj.Booster(model_str=model.model_to_string()).predict_distribution(X[:9]),
        pickle.loads(pickle.dumps(model)).predict_distribution(X[:9]),
        pickle.loads(pickle.dumps(distribution)),
    ]
    for each in copies:
        np.testing.assert_array_equal(each.crps(2), distribution.crps(2))


@pytest.mark.slow
def test_a_users_loss_comes_with_a_pickle_but_not_with_a_file():
    @bj.loss(support="real")
    def fixed_width(y, raw, sigma=1.0):
        return 0.5 * ((y - raw) / sigma) ** 2

    model = bj.train(SMALL | {"objective": fixed_width, "sigma": 2.0}, bj.Dataset(X, MEAN), 3)
    unpickled = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(unpickled.predict_distribution(X[:3]).std(), 2)
    loaded = bj.Booster(model_str=model.model_to_string())
    with pytest.raises(ValueError, match="Pass that function again"):
        loaded.predict_distribution(X)
    with pytest.raises(ValueError, match="Pass the loss that the model was trained with"):
        loaded.predict_distribution(X, objective="poisson")
    np.testing.assert_allclose(loaded.predict_distribution(X[:3], objective=fixed_width).std(), 2)


def test_the_summary_names_the_outputs(model):
    assert "mu, sigma" in model._repr_html_()


def test_a_builtin_object_from_an_older_pickle_or_file(model):
    expected = model.predict_distribution(X[:3]).std()
    older = copy.copy(bj.objectives.gaussian)
    del older.support
    np.testing.assert_array_equal(
        model.predict_distribution(X[:3], objective=older).std(), expected
    )

    document = json.loads(model.model_to_string())
    document["params"]["objective"] = "<gaussian>"
    with pytest.warns(UserWarning, match="taken to be the built-in"):
        distribution = bj.Booster(model_str=json.dumps(document)).predict_distribution(X[:3])
    np.testing.assert_array_equal(distribution.std(), expected)


def test_exposure_is_a_column_but_one_number_predicts_all_rows():
    model = train("negative_binomial", np.ceil(MEAN), 1)
    doubled = model.predict_distribution(X, extra={"exposure": 2})
    np.testing.assert_allclose(doubled.mean(), 2 * model.predict(X)[:, 0])
    with pytest.raises(ValueError, match="given as a column"):
        train(bj.objectives.negative_binomial.with_params(exposure=2.0), np.ceil(MEAN))
