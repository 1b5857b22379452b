"""A misnamed, forgotten or ignored "exposure" or "event" never goes unnoticed."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.model_selection import cross_val_score

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(600, 2))
EXPOSURE = RNG.uniform(0.1, 3, len(X))
COUNTS = RNG.poisson(EXPOSURE * np.exp(2 * X[:, 0]))
TIMES = RNG.weibull(2, len(X)) * np.exp(X[:, 0])
EVENT = RNG.random(len(X)) < 0.7
CASES = [
    ("negative_binomial", COUNTS, "exposure", EXPOSURE),
    ("zero_inflated_poisson", COUNTS, "exposure", EXPOSURE),
    ("weibull", TIMES, "event", EVENT),
]
for_each_case = pytest.mark.parametrize(
    ("objective", "y", "name", "values"), CASES, ids=[case[0] for case in CASES]
)


def train(objective, y, valid_sets=None, **per_row):
    return bj.train({"objective": objective}, bj.Dataset(X, y, **per_row), 3, valid_sets)


@for_each_case
def test_a_misnamed_column(objective, y, name, values):
    with pytest.warns(UserWarning, match=rf"\['Other'\].* name it '{name}'"):
        train(objective, y, extra={"Other": values})
    train(objective, y, extra={"Other": values, name: values})
    train(objective, y)


def test_a_misnamed_exposure_of_new_rows():
    model = train("negative_binomial", COUNTS, extra={"exposure": EXPOSURE})
    with pytest.warns(UserWarning, match="name it 'exposure'"):
        model.predict_distribution(X, extra={"expo": EXPOSURE})
    model.predict_distribution(X)  # the rate for an exposure of 1 is a fair question


def test_a_column_that_the_family_cannot_read():
    with pytest.warns(UserWarning, match="`lognormal` ignores .*'weibull' or 'aft'"):
        train("lognormal", TIMES, extra={"event": EVENT})
    with pytest.warns(UserWarning, match="`poisson` ignores .*init_score"):
        train("poisson", COUNTS, extra={"exposure": EXPOSURE})
    train("poisson", COUNTS, extra={"exposure": EXPOSURE}, init_score=np.log(EXPOSURE))


@for_each_case
def test_labelled_rows_without_the_column_of_training(objective, y, name, values):
    message = rf"trained with extra\['{name}'\], which is missing for"
    with pytest.warns(UserWarning, match=f"{message} 'valid_0'"):
        model = train(objective, y, [bj.Dataset(X, y)], extra={name: values})
    from_file = bj.Booster(model_str=model.model_to_string())
    for each in (model, from_file, pickle.loads(pickle.dumps(model))):
        with pytest.warns(UserWarning, match=f"{message} the held-out rows"):
            each.conformalize(X + 1e-3, y)


@pytest.mark.slow
def test_a_presets_model_and_a_plot_know_the_column_too():
    data = bj.Dataset(X, COUNTS, extra={"exposure": EXPOSURE})
    model = bj.train({"objective": "negative_binomial", "preset": "accurate"}, data)
    with pytest.warns(UserWarning, match="missing for these labels"):
        bj.plot_calibration(model, X, COUNTS)


def test_the_regressors_score_needs_the_exposure():
    extra = {"exposure": EXPOSURE}
    model = bj.BoostJITRegressor(objective="negative_binomial", n_estimators=30)
    with pytest.warns(UserWarning, match="missing for `score`"):
        wrong = model.fit(X, COUNTS, extra=extra).score(X, COUNTS)
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(extra=True).set_score_request(extra=True)
        scores = cross_val_score(model, X, COUNTS, cv=2, params={"extra": pd.DataFrame(extra)})
    assert scores.min() > wrong + 0.2


def test_one_number_may_stand_for_all_rows():
    model = train("negative_binomial", COUNTS, extra={"exposure": EXPOSURE})
    model = model.conformalize(X + 1e-3, COUNTS, extra={"exposure": 1.5})
    expected = model.predict_interval(X, extra={"exposure": np.full(len(X), 2.0)})
    np.testing.assert_array_equal(model.predict_interval(X, extra={"exposure": 2}), expected)


def test_predict_says_where_the_exposure_goes():
    with pytest.raises(TypeError, match=r"predict_distribution\(data, extra"):
        train("negative_binomial", COUNTS).predict(X, extra={"exposure": EXPOSURE})


@pytest.mark.parametrize("objective", ["cox", "aft"])
def test_a_required_event_is_explained(objective):
    with pytest.raises(ValueError, match="0 for a censored row"):
        train(objective, TIMES)


@pytest.mark.parametrize("value", ["weight", 1, ["event"], {}])
def test_a_file_with_an_unknown_column_is_refused(value):
    document = json.loads(train("weibull", TIMES).model_to_string())
    with pytest.raises(ValueError, match="optional column is unknown"):
        bj.Booster(model_str=json.dumps(document | {"optional_column": value}))
