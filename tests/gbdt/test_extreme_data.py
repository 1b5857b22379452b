"""Training on degenerate tables, on extreme shapes, and on labels and weights of extreme size."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tables

import boostjit as bj

OBJECTIVES = ["regression", "l1", "quantile", "poisson", "binary", "multi_quantile"]
LOOSE = {"min_data_in_leaf": 1, "min_data_in_bin": 1, "min_sum_hessian_in_leaf": 0, "verbose": -1}
RAMP = np.arange(60.0)
TABLES = {
    "one cell": np.ones((1, 1)),
    "one row": tables.mixed_frame(50)[0][:1],
    "two rows": tables.mixed_frame(50)[0][:2],
    "one column": RAMP[:, None],
    "all missing": np.full((60, 2), np.nan),
    "constant": np.full((60, 2), 7.0),
    "all infinite": np.column_stack([np.full(60, np.inf), np.where(RAMP < 30, -np.inf, np.inf)]),
    "the ends of the floats": np.tile([-1.797e308, -5e-324, 0, 5e-324, 1.797e308], 12)[:, None],
    "no stored entry": scipy.sparse.csr_matrix((60, 20)),
    "no category": pd.DataFrame({"a": pd.Categorical([None] * 60), "b": [None] * 60}),
    "one category": pd.DataFrame({"a": ["x"] * 60}),
    "only unique categories": pd.DataFrame({"a": [f"id {k}" for k in range(60)]}),
}
MODES = [
    {},
    LOOSE | {"categorical_encoding": "target", "subsample": 0.1, "colsample_bytree": 0.1},
    LOOSE | {"boosting": "goss", "learning_rate": 1, "grow_policy": "levelwise"},
]


def use_in_every_way(model, X):
    """Return the predictions, having checked that all other views of the model agree."""
    predictions, raw = model.predict(X), model.predict(X, raw_score=True)
    assert np.isfinite(predictions).all()
    assert model.predict(X, pred_leaf=True).shape == (X.shape[0], model.num_trees())
    parts = model.predict(X, pred_contrib=True)
    if scipy.sparse.issparse(X):
        parts = scipy.sparse.hstack(parts if isinstance(parts, list) else [parts]).toarray()
    sums = parts.reshape(*raw.shape, model.num_feature() + 1).sum(axis=-1)
    np.testing.assert_allclose(sums, raw, atol=1e-9 * np.abs(raw).max(initial=0) + 1e-12)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), predictions)
    return predictions


@pytest.mark.parametrize("name", TABLES)
def test_degenerate_tables_give_usable_models(name):
    X = TABLES[name]
    y = np.arange(X.shape[0]) % 7 + 1.0
    for number, objective in enumerate(OBJECTIVES):
        data = bj.Dataset(X, y > 3 if objective == "binary" else y)
        params = MODES[number % len(MODES)] | {"objective": objective, "verbose": -1}
        model = bj.train(params, data, 3, valid_sets=[data, data.subset([0])])
        use_in_every_way(model, X)
    assert len(model.trees_to_dataframe()) >= model.num_trees()


@pytest.mark.parametrize("name", ["one cell", "all missing", "constant", "no stored entry"])
@pytest.mark.parametrize("mode", [{"verbose": -1}, LOOSE, {"preset": "accurate", "verbose": -1}])
def test_uninformative_features_give_the_mean(name, mode):
    X = TABLES[name]
    y = RAMP[: X.shape[0]] + 5
    predictions = bj.train(mode, bj.Dataset(X, y), 3).predict(X)
    np.testing.assert_allclose(predictions, y.mean(), rtol=0.05 if "preset" in mode else 1e-12)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_likelihood_without_a_maximum_is_an_error(rows):
    data = bj.Dataset(RAMP[:rows, None], RAMP[:rows])
    with pytest.raises(ValueError, match=r"`gaussian` (keeps falling|has a gradient)"):
        bj.train(LOOSE | {"objective": "gaussian", "learning_rate": 1}, data, 5)


def test_useless_columns_change_no_prediction():
    X, y = tables.numbers(500)
    padded = np.column_stack([np.full(500, np.nan), X, np.zeros(500), np.full(500, np.inf)])
    expected = bj.train({}, bj.Dataset(X, y), 5).predict(X)
    np.testing.assert_array_equal(bj.train({}, bj.Dataset(padded, y), 5).predict(padded), expected)


@pytest.mark.parametrize("make", [tables.mixed_frame, tables.numbers, tables.one_hot])
@pytest.mark.parametrize("encoding", ["partition", "target"])
def test_no_rows_can_be_predicted_but_not_trained_on(make, encoding):
    X, y = make(300)
    params = {"objective": "gaussian", "categorical_encoding": encoding, "verbose": -1}
    data, empty = bj.Dataset(X, y), bj.Dataset(X[:0], y[:0])
    model = bj.train(params, data, 2)
    assert use_in_every_way(model, X[:0]).shape == (0, 2)
    assert model.embed(X[:0], 4).shape == (0, 4)
    for attempt in (
        lambda: bj.train(params, empty),
        lambda: bj.train(params, data, valid_sets=[empty]),
        lambda: bj.cv(params, empty),
        lambda: model.refit(X[:0], y[:0]),
    ):
        with pytest.raises(ValueError, match=r"no rows|0 rows"):
            attempt()


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["partition", "target"])
def test_a_hundred_thousand_categories(encoding):
    # Ten common categories, which sort last, hold the signal.
    ids = np.concatenate([np.tile(np.arange(100_000), 3), np.repeat(np.arange(10), 2000) + 10**6])
    X, y = pd.DataFrame({"id": pd.Categorical(ids)}), (ids >= 10**6) * (ids % 3 + 1.0)
    params = {"categorical_encoding": encoding, "learning_rate": 1, "cat_l2": 0}
    model = bj.train(params, bj.Dataset(X, y), 3)
    np.testing.assert_allclose(use_in_every_way(model, X[::150]), y[::150], atol=0.05)


@pytest.mark.parametrize("columns", [5000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_many_sparse_columns(columns):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    places = rng.integers(2000, size=3 * columns), rng.integers(columns - 1, size=3 * columns)
    noise = scipy.sparse.coo_matrix((np.ones(3 * columns), places), (2000, columns - 1))
    X = scipy.sparse.hstack([noise, scipy.sparse.csr_matrix(y[:, None])], format="csr")
    model = bj.train({"learning_rate": 1}, bj.Dataset(X, y), 2)
    np.testing.assert_allclose(use_in_every_way(model, X[:50]), y[:50], atol=1e-9)


def test_a_tree_far_deeper_than_pythons_stack():
    # Each split can only take one row off the rest.
    X, y = scipy.sparse.identity(1500, format="csr"), np.arange(1500.0)
    model = bj.train(LOOSE | {"num_leaves": 1500, "learning_rate": 1}, bj.Dataset(X, y), 1)
    assert model.trees_to_dataframe()["node_depth"].max() == 1500
    np.testing.assert_allclose(use_in_every_way(model, X[::500]), y[::500], atol=1e-6)
    np.testing.assert_allclose(bj.Booster(model_str=model.to_lightgbm()).predict(X), y, atol=1e-6)
    assert model.dump_model()["tree_info"][0]["num_leaves"] == 1500


@pytest.mark.parametrize("factor", [1e-30, 1e30])
@pytest.mark.parametrize(
    "objective", ["regression", "l1", "quantile", "multi_quantile", "gamma", "poisson", "gaussian"]
)
def test_the_unit_of_the_labels_does_not_matter(objective, factor):
    X, y = tables.numbers(601)  # so that each quantile is one label, not a stretch between two
    y, params = np.exp(y / 3), {"objective": objective, "min_sum_hessian_in_leaf": 0}
    expected, scaled = (
        bj.train(params, bj.Dataset(X, y * f), 10).predict(X) / f for f in (1, factor)
    )
    # Rounding breaks ties between splits in other ways, so single rows may differ.
    assert np.abs(scaled - expected).mean() < 0.1 * expected.std(axis=0).max()


@pytest.mark.parametrize("factor", [1e-30, 1e30])
@pytest.mark.parametrize("objective", [*OBJECTIVES, "gaussian", "multiclass"])
def test_the_unit_of_the_weights_does_not_matter(objective, factor):
    X, y = tables.numbers(600)
    y, weight = tables.labels_for(objective, y), np.random.default_rng(0).uniform(0.5, 2, 600)
    params = {"objective": objective, "min_sum_hessian_in_leaf": 0}
    expected, scaled = (
        bj.train(params, bj.Dataset(X, y, weight=weight * f), 10).predict(X) for f in (1, factor)
    )
    assert np.abs(scaled - expected).mean() < 0.1 * expected.std(axis=0).max()


@pytest.mark.parametrize(
    "objective", ["regression", "l1", "huber", "quantile", "gamma", "gaussian"]
)
def test_labels_and_weights_of_all_sizes_at_once_lower_the_loss(objective):
    rng = np.random.default_rng(0)
    X = rng.uniform(-30, 30, (600, 2))
    data = bj.Dataset(X, 10 ** X[:, 0], weight=10 ** X[:, 1])
    model = bj.train(LOOSE | {"objective": objective}, data, 10, valid_sets=[data])
    losses = model.history.iloc[:, 0]
    assert np.isfinite(losses).all()
    assert losses.iloc[-1] <= losses.iloc[0]
    use_in_every_way(model, X)


@pytest.mark.parametrize("objective", ["l1", "quantile"])
def test_tiny_labels_under_a_monotone_constraint(objective):
    X, y = tables.numbers(600)
    params = {"objective": objective, "monotone_constraints": [1, -1, 1, 0, 0, 0]}
    predictions = bj.train(params, bj.Dataset(X, y * 1e-30), 20).predict(X) * 1e30
    assert y.min() < predictions.min() < predictions.max() < y.max()


def test_labels_whose_squares_overflow_are_refused():
    X, y = tables.numbers(200)
    with pytest.raises(ValueError, match="huge labels"):
        bj.train({}, bj.Dataset(X, y * 1e200), 3)
