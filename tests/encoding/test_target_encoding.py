"""Target encoding of categorical features."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import boostjit as bj
from boostjit._parallel import ThreadPool
from boostjit.boosting.model import state_of
from boostjit.config import parse_config
from boostjit.data.table import as_table
from boostjit.data.training_data import TrainingData
from boostjit.encoding import statistics
from boostjit.encoding.training import prepare_encoding
from boostjit.objectives.binding import bind_objective

TARGET = {"categorical_encoding": "target"}


def shops(rows=3000, num_shops=800, seed=0):
    """Most shops are too rare for a split on sets of categories to use."""
    rng = np.random.default_rng(seed)
    shop, kind, x = rng.integers(num_shops, size=rows), rng.integers(3, size=rows), rng.random(rows)
    y = np.sin(shop * 7.0) * 2 + (kind == 1) + x + 0.3 * rng.normal(size=rows)
    return pd.DataFrame({"shop": [f"s{k}" for k in shop], "x": x, "kind": pd.Categorical(kind)}), y


X, Y = shops()
X_NEW, Y_NEW = shops(seed=1)


@pytest.fixture(scope="module")
def model():
    return bj.train(TARGET, bj.Dataset(X, Y), 30)


def error(model, X=X_NEW, y=Y_NEW):
    return np.mean((model.predict(X) - y) ** 2)


def training_view(data, params=TARGET, init_encoder=None):
    """Return the encoder, the rows' folds, and the columns that the rows are trained on."""
    config, data = parse_config(params), TrainingData(data)
    with ThreadPool(1) as pool:
        objective = bind_objective(config.objective, data, config.settings, pool)
        encoder, rows = prepare_encoding(config, data, objective, init_encoder, pool)
    encoder = statistics.add_rows(encoder, rows)
    return encoder, rows.folds, np.array(statistics.out_of_fold(encoder, rows)[0])


def naive_effect(categories, y, weight, category, smoothing):
    prior, mine = np.average(y, weights=weight), categories == category
    added = smoothing * weight.mean()
    return ((weight * y)[mine].sum() + added * prior) / (weight[mine].sum() + added) - prior


def test_statistics_equal_a_naive_computation():
    weight, shop = np.random.default_rng(0).exponential(size=len(Y)), X["shop"].to_numpy()
    encoder, folds, columns = training_view(bj.Dataset(X, Y, weight=weight))
    smoothing, new = encoder.stats[0].smoothing, encoder.encode(as_table(X_NEW)).source
    for row in range(25):
        rest = folds != folds[row]
        expected = naive_effect(shop[rest], Y[rest], weight[rest], shop[row], smoothing)
        assert columns[1, row] == pytest.approx(expected, abs=1e-12)
        assert columns[0, row] == ((shop == shop[row]).sum() - 1) / len(Y)
        category = X_NEW["shop"][row]
        expected = [(shop == category).mean(), naive_effect(shop, Y, weight, category, smoothing)]
        assert new.iloc[row, 1:3].tolist() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("objective", ["regression", "binary", "multiclass"])
def test_a_label_has_no_effect_on_its_own_fold(objective):
    y, params = Y if objective == "regression" else 1.0 * (Y > 1), TARGET | {"objective": objective}
    encoder, folds, before = training_view(bj.Dataset(X, y), params)
    own = folds == folds[0]
    after = training_view(
        bj.Dataset(X, np.where(own, 1 - y, y)), params, statistics.without_rows(encoder)
    )
    np.testing.assert_allclose(after[2][:, own], before[:, own], atol=1e-12)
    assert not np.allclose(after[2][:, ~own], before[:, ~own])


def test_a_group_is_in_one_fold():
    data = bj.Dataset(X, Y.clip(0, 3).round(), group=[10] * 300)
    folds = training_view(data, TARGET | {"objective": "lambdarank"})[1].reshape(300, 10)
    assert (folds == folds[:, :1]).all()


def test_encoding_learns_categories_that_are_too_rare_for_a_partition(model):
    assert error(model) < 0.5 * error(bj.train({}, bj.Dataset(X, Y), 30))


def test_pairs_are_found():
    a, b = np.random.default_rng(0).integers(30, size=(2, 9000))
    table, y = np.column_stack([a, b]), np.sin(a * 30.0 + b * b)
    model = bj.train(TARGET, bj.Dataset(table[:7000], y[:7000], categorical_feature=[0, 1]), 30)
    assert error(model, table[7000:], y[7000:]) < 0.1 * y.var()
    assert model.feature_importance("gain").std() < 0.1 * model.feature_importance("gain").mean()


@pytest.mark.parametrize("num_ids", [50, 1000, 10**9])
def test_identifiers_of_pure_noise_change_nothing(num_ids):
    numbers = np.random.default_rng(num_ids).integers(num_ids, size=(2, len(Y)))
    ids = np.char.add("id", numbers.astype(str))
    model = bj.train(TARGET, bj.Dataset(X[["x"]].assign(id=ids[0]), Y), 20)
    without = bj.train({}, bj.Dataset(X[["x"]], Y), 20)
    np.testing.assert_array_equal(model.predict(X_NEW.assign(id=ids[1])), without.predict(X_NEW))


def test_large_categories_that_matter_only_in_an_interaction_are_kept():
    rng = np.random.default_rng(0)
    category, x = np.repeat(np.arange(25), 200 + 10 * np.arange(25)), rng.choice([-1.0, 1.0], 8000)
    table, y = np.column_stack([category, x]), np.sin(category * 7.0) * x
    model = bj.train(TARGET, bj.Dataset(table, y, categorical_feature=[0]), 30)
    assert error(model, table, y) < 0.2 * y.var()


def test_unseen_categories_get_the_prior_and_missing_is_a_category():
    absent = np.arange(len(Y)) % 10 == 0
    model = bj.train(TARGET, bj.Dataset(X.assign(shop=X["shop"].mask(absent)), Y + 10 * absent), 60)
    unseen, missing = (
        model.predict(X_NEW.assign(shop=category)).mean() for category in ("new", None)
    )
    assert unseen == pytest.approx(Y.mean(), abs=0.5)
    assert missing == pytest.approx(Y.mean() + 10, abs=0.5)


def test_auto_encodes_only_columns_with_many_categories():
    params = {"categorical_encoding": "auto"}
    splits = bj.train(params, bj.Dataset(X, Y), 30).trees_to_dataframe()["split_feature"]
    assert {"kind", "shop (label effect)"} <= set(splits)
    few = bj.Dataset(X[["x", "kind"]], Y)
    assert bj.train(params, few, 3).to_lightgbm() == bj.train({}, few, 3).to_lightgbm()


def test_explanations_speak_of_the_original_columns(model):
    assert model.feature_name() == ["shop", "x", "kind"]
    gains, parts = model.feature_importance("gain"), model.predict(X_NEW, pred_contrib=True)
    assert gains.argmax() == parts[:, :3].std(axis=0).argmax() == 0
    assert gains.sum() == pytest.approx(model.trees_to_dataframe()["split_gain"].sum())
    assert model.dump_model()["feature_importances"].keys() == {"shop", "x", "kind"}
    assert parts.shape == (len(X_NEW), 4)
    np.testing.assert_allclose(parts.sum(axis=1), model.predict(X_NEW), atol=1e-10)


def test_an_encoded_model_can_be_plotted(model):
    assert any("shop (label effect)" in text.get_text() for text in bj.plot_tree(model).texts)
    assert bj.plot_dependence(model, X_NEW[:200], "shop").has_data()


def test_constraints_name_the_original_columns():
    sets = [["x"], ["shop", "kind"]]
    params = TARGET | {"monotone_constraints": [0, -1, 0], "interaction_constraints": sets}
    model = bj.train(params, bj.Dataset(X, Y * np.sin(9 * X["x"]) - 9 * X["x"]), 30)
    change = model.predict(X_NEW.assign(x=0.5)) - model.predict(X_NEW.assign(x=0.1))
    assert change.max() < 0
    assert np.ptp(change) < 1e-12
    with pytest.raises(ValueError, match="'shop' is categorical"):
        bj.train(TARGET | {"monotone_constraints": {"shop": 1}}, bj.Dataset(X, Y))


def test_validation_scores_are_those_of_predict():
    model = bj.train(TARGET, bj.Dataset(X, Y), 10, valid_sets=[bj.Dataset(X_NEW, Y_NEW)])
    assert model.best_score["valid_0"]["l2"] == pytest.approx(error(model), rel=1e-12)


def test_containers_threads_and_zero_weight_rows_make_no_difference(model):
    matrix = X.assign(shop=X["shop"].str[1:].astype(int)).to_numpy(float)
    params, expected = TARGET | {"categorical_feature": [0, 2]}, model.predict(X)
    for table in (matrix, scipy.sparse.csr_matrix(matrix)):
        other = bj.train(params | {"num_threads": 3}, bj.Dataset(table, Y), 30)
        np.testing.assert_allclose(other.predict(table), expected, atol=1e-9)
    np.testing.assert_allclose(other.predict(table, pred_contrib=True).sum(axis=1).A1, expected)
    padded = bj.Dataset(pd.concat([X_NEW, X]), np.r_[Y_NEW, Y], weight=np.repeat([0, 1], len(Y)))
    np.testing.assert_array_equal(bj.train(TARGET, padded, 30).predict(X), expected)
    np.testing.assert_array_equal(model.predict(X[["kind", "x", "shop"]][:1]), expected[:1])


def test_the_encoder_is_saved_with_the_model(model):
    for copy in (bj.Booster(model_str=model.model_to_string()), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X_NEW), model.predict(X_NEW))
    with pytest.raises(ValueError, match="can't express target encoding"):
        model.to_lightgbm()


@pytest.mark.parametrize(
    "change",
    [
        {"features": [1]},
        {"features": [7]},
        {"features": [0, 0]},
        {"features": [2]},
        {"smoothing": 0},
        {"keys": [1]},
        {"sums": []},
        {"sums": [None, None, None]},
        {"keys": [2, 1], "sums": [[1, 1], None, [0, 0]]},
        {"keys": [1], "sums": [[-1], None, [0]]},
    ],
    ids=str,
)
def test_damaged_category_statistics_are_refused(model, change):
    document = json.loads(model.model_to_string())
    document["encoder"]["tallies"][0] |= change
    with pytest.raises(ValueError, match="Can't open the model"):
        bj.Booster(model_str=json.dumps(document))


def test_training_resumed_from_a_file_equals_one_run(model):
    half = bj.Booster(model_str=bj.train(TARGET, bj.Dataset(X, Y), 15).model_to_string())
    resumed = bj.train({}, bj.Dataset(X, Y), 15, init_model=half)
    np.testing.assert_array_equal(resumed.predict(X_NEW), model.predict(X_NEW))


def test_continued_training_counts_each_row_once(model):
    other = X_NEW.assign(shop="new " + X_NEW["shop"])
    before, both = model.predict(other), bj.Dataset(pd.concat([X, other]), np.r_[Y, Y_NEW])
    continued = model
    for data in (bj.Dataset(other, Y_NEW), both, bj.Dataset(X[::-1], Y[::-1])):
        continued = bj.train({}, data, 3, init_model=continued)
        assert state_of(continued).forest.encoder.overall[0] == 2 * len(Y)
    assert error(continued, other) < 0.3 * error(model, other)
    np.testing.assert_array_equal(model.predict(other), before)


def test_a_model_keeps_its_encoding(model):
    data = bj.Dataset(X, Y)
    for init_model, other in ((model, "partition"), (bj.train({}, data, 2), "target")):
        with pytest.raises(ValueError, match="can't read categories any other way"):
            bj.train({"categorical_encoding": other}, data, 1, init_model=init_model)


def test_a_loss_with_an_exposure_gets_the_statistic_of_its_rate():
    rng = np.random.default_rng(0)
    category = rng.integers(400, size=8000)
    rate, exposure = np.exp(np.sin(category * 7.0)), np.exp(2 * np.sin(category * 3.0))
    data = bj.Dataset(category[:, None], rng.poisson(rate * exposure), init_score=np.log(exposure))
    model = bj.train(TARGET | {"objective": "poisson", "categorical_feature": [0]}, data, 60)
    found = model.predict(category[:, None], init_score=np.zeros(8000))
    assert np.corrcoef(np.log(found), np.log(rate))[0, 1] > 0.85


def test_a_fitted_standard_deviation_gets_a_statistic_of_its_own():
    rng = np.random.default_rng(0)
    category = rng.integers(300, size=6000)[:, None]
    std = np.exp(np.sin(category[:, 0] * 7.0))
    data = bj.Dataset(category, std * rng.normal(size=6000), categorical_feature=[0])
    found = bj.train(TARGET | {"objective": "gaussian"}, data, 30).predict(category)[:, 1]
    assert np.corrcoef(found, std)[0, 1] > 0.85


def test_several_labels_and_array_functions():
    def square(preds, data):
        return preds - data.get_label(), np.ones_like(preds)

    model = bj.train(TARGET, bj.Dataset(X, Y), 40, fobj=square)
    assert error(model) < 0.3 * Y.var()
    padded = bj.Dataset(pd.concat([X_NEW, X]), np.r_[Y_NEW, Y], weight=np.repeat([0, 1], len(Y)))
    assert error(bj.train(TARGET, padded, 40, fobj=square)) == error(model)
    model = bj.train(TARGET, bj.Dataset(X, np.column_stack([X["x"], Y])), 40)
    assert np.mean((model.predict(X_NEW)[:, 1] - Y_NEW) ** 2) < 0.3 * Y.var()


@pytest.mark.parametrize("shop", [["a"], [None] * 3, ["a", "b", None, "a"]], ids=str)
def test_hardly_any_rows_or_categories(shop):
    table = pd.DataFrame({"shop": pd.Categorical(shop, ["a", "b"])})
    model = bj.train(TARGET, bj.Dataset(table, np.full(len(shop), 2.0)), 2)
    assert model.predict(table).tolist() == [2.0] * len(shop)
    assert model.predict(table[:0]).shape == (0,)
