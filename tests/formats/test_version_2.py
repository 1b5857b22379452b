"""Model files keep names, supports, links and conformal scores, in the earliest version."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tables

import boostjit as bj

X, Y = tables.numbers(900)
DATA = bj.Dataset(X[:600], Y[:600])
SAVED = Path(__file__).parent / "saved"


def reload(model):
    loaded = bj.Booster(model_str=model.model_to_string())
    assert loaded.model_to_string() == model.model_to_string()
    return loaded


def version(model):
    return json.loads(model.model_to_string())["version"]


@pytest.mark.parametrize("kind", ["", "_quantiles", "_counts", "_ordinal", "_student_t"])
def test_saved_files_give_their_recorded_intervals(kind):
    expected = pd.read_csv(SAVED / "version_2.csv")
    model = bj.Booster(model_file=SAVED / f"version_2{kind}.json")
    ends = model.predict_interval(expected, 0.8, extra=expected[["exposure"]])
    np.testing.assert_allclose(ends, expected[[f"low{kind}", f"high{kind}"]], rtol=1e-9)


@pytest.mark.parametrize("objective", ["l2", "gaussian", "multi_quantile"])
def test_only_conformal_scores_make_a_released_objective_need_version_2(objective):
    plain = bj.train({"objective": objective}, DATA, 3)
    assert version(plain) == 1
    assert not {"output_names", "support"} & json.loads(plain.model_to_string()).keys()
    assert reload(plain).output_names == plain.output_names

    model = plain.conformalize(X[600:], Y[600:])
    assert version(model) == 2
    for other in (reload(model), pickle.loads(pickle.dumps(model))):
        for coverage in (0.5, 0.99):
            ends = other.predict_interval(X, coverage)
            np.testing.assert_array_equal(ends, model.predict_interval(X, coverage))


@pytest.mark.parametrize("params", [{}, {"quantiles": [0.3, 0.4, 0.8]}])
def test_a_built_in_that_is_given_as_an_object_needs_nothing_again(params):
    objective = bj.objectives.multi_quantile.with_params(quantiles=(0.2, 0.6, 0.7))
    model = bj.train({"objective": objective} | params, DATA, 3)
    expected = model.predict_distribution(X).ppf(0.5)
    for other in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(reload(other).predict_distribution(X).ppf(0.5), expected)


def test_output_params_survive_a_checkpoint(tmp_path):
    by_output = {"mu": {"monotone_constraints": {0: -1}}, 1: {"num_leaves": 2}}
    params = {"objective": "gaussian", "output_params": by_output}
    bj.train(params, DATA, 2, callbacks=[bj.checkpoint(tmp_path / "model")])
    resumed = bj.Booster(model_file=tmp_path / "model")
    resumed.update(DATA)
    np.testing.assert_allclose(resumed.predict(X), bj.train(params, DATA, 3).predict(X))


@pytest.mark.slow
def test_the_presets_last_checkpoint_is_conformalized_like_its_model(tmp_path):
    params = {"objective": "gaussian", "preset": "accurate"}
    model = bj.train(params, DATA, callbacks=[bj.checkpoint(tmp_path / "model")])
    assert version(model) == 2
    saved = bj.Booster(model_file=tmp_path / "model")
    np.testing.assert_array_equal(saved.predict_interval(X), model.predict_interval(X))


@pytest.mark.slow
def test_a_density_of_location_and_scale_gives_intervals_without_its_code():
    @bj.loss(outputs=("mode", "spread"), link=("identity", "softplus"), support="real")
    def gumbel(y, raw):
        spread = bj.math.softplus(raw[1])
        z = (y - raw[0]) / spread
        return math.log(spread) + z + math.exp(-z)

    plain = bj.train({"objective": gumbel}, DATA, 10)
    assert version(plain) == 2  # for the link
    assert reload(plain).output_names == ["mode", "spread"]
    with pytest.raises(ValueError, match="Pass that function again"):
        reload(plain).conformalize(X[600:], Y[600:])
    with pytest.raises(ValueError, match=r"LightGBM's format can't express .*softplus"):
        plain.to_lightgbm()

    model = reload(plain).conformalize(X[600:], Y[600:], objective=gumbel)
    ends = reload(model).predict_interval(X[600:])
    # The ends are at the same two probabilities of every row's distribution.
    distribution = plain.predict_distribution(X[600:])
    levels = np.sort(distribution.cdf(Y[600:]))[[14, 285]]
    np.testing.assert_allclose(ends, distribution.ppf(levels), atol=1e-3)


@pytest.mark.slow
def test_any_other_density_asks_for_its_code():
    @bj.loss(outputs=("mu", "sigma"), link=("identity", "log"), support="positive")
    def lognormal(y, raw):
        return raw[1] + math.log(y) + 0.5 * ((math.log(y) - raw[0]) / math.exp(raw[1])) ** 2

    y = np.exp(Y / 2)
    plain = bj.train({"objective": lognormal}, bj.Dataset(X[:600], y[:600]), 10)
    assert version(plain) == 1
    model = plain.conformalize(X[600:], y[600:])
    with pytest.raises(ValueError, match="Pass that function again"):
        reload(model).predict_interval(X)
    ends = reload(model).predict_interval(X, objective=lognormal)
    np.testing.assert_array_equal(ends, model.predict_interval(X))


def test_an_export_to_lightgbm_warns_of_what_it_drops():
    model = bj.train({}, DATA, 3).conformalize(X[600:], Y[600:])
    with pytest.warns(UserWarning, match="can't hold conformal scores"):
        text = model.to_lightgbm()
    np.testing.assert_allclose(bj.Booster(model_str=text).predict(X), model.predict(X))
    model = bj.train({"output_params": {0: {"num_leaves": 2}}}, DATA, 1)
    with pytest.warns(UserWarning, match="LightGBM has no output_params"):
        model.to_lightgbm()


def test_a_poisson_model_in_lightgbms_format_has_a_distribution():
    model = bj.train({"objective": "poisson"}, bj.Dataset(X, np.abs(Y).round()), 3)
    loaded = bj.Booster(model_str=model.to_lightgbm())
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert '"support"' not in loaded.model_to_string()


@pytest.mark.parametrize(
    ("kind", "path", "value", "problem"),
    [
        ("", "version", 1, "more than its version can"),
        ("", "version", 0, "format version is 0"),
        ("", "link", ["cumulative_logit"], "at least two grades"),
        ("", "output_names", ["a", "b"], "its own name"),
        ("", "output_names", [[]], "its own name"),
        ("_counts", "output_names", ["a", "a"], "its own name"),
        ("", "support", "complex", "support is unknown"),
        ("", "conformal", None, "should be in an object"),
        ("", "conformal.rounds", 4, "rounds that it lacks"),
        ("", "conformal.bounds", [1, 0], "bounds are damaged"),
        ("", "conformal.bounds", [0, math.nan], "bounds are damaged"),
        ("", "conformal.censored", 61, "censored rows is impossible"),
        ("", "conformal.ranks", [], "ascend from 1"),
        ("", "conformal.ranks", [1] * 60, "ascend from 1"),
        ("", "conformal.ranks", [*range(1, 60), 2**62], "ascend from 1"),
        ("", "conformal.ranks", [1, 2**70], "too large"),
        ("", "conformal.scores", [[0.0]], "for each label and rank"),
        ("", "conformal.scores", [[math.nan] * 60], "isn't finite"),
        ("", "conformal.scores", [list(range(60, 0, -1))], "aren't sorted"),
        ("", "conformal.score.kind", "other", "is unknown"),
        ("", "conformal.score.scale", 1, "an output that it lacks"),
        ("", "conformal.score.locations", [-1], "an output that it lacks"),
        ("", "conformal.score.locations", [0] * 1000, "an output of its own"),
        ("", "conformal.score.power", math.nan, "from 0 to 1"),
        ("_quantiles", "conformal.score.levels", [0.1, 0.9], "for each output"),
        ("_quantiles", "conformal.score.levels", [0, 0.5, 0.9], "between 0 and 1"),
        ("_quantiles", "conformal.score.levels", [0.5, 0.5, 0.9], "must ascend"),
        ("_quantiles", "conformal.score.scale", 0, "above 0"),
        ("_quantiles", "conformal.score", {"kind": "distribution", "discrete": False}, "support"),
        ("_student_t", "conformal.score", {"kind": "distribution", "discrete": True}, "support"),
    ],
)
def test_impossible_values_are_refused(kind, path, value, problem):
    record = document = json.loads((SAVED / f"version_2{kind}.json").read_text("utf-8"))
    *parents, key = path.split(".")
    for parent in parents:
        record = record[parent]
    record[key] = value
    with pytest.raises(ValueError, match=f"Can't open the model: .*{problem}"):
        bj.Booster(model_str=json.dumps(document))
