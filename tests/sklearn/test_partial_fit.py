import pickle

import numpy as np
import pandas as pd
import pytest
import tables

import boostjit as bj

X_TEST, Y_TEST = tables.numbers(3000, seed=99)
SMALL = {"n_estimators": 20, "max_trees": 40, "learning_rate": 0.2}


def error(model, X=X_TEST, y=Y_TEST):
    return np.mean((model.predict(X) - y) ** 2)


@pytest.fixture(scope="module")
def steady():
    """Return a model of 20 batches, and its size in bytes after each."""
    model, sizes = bj.BoostJITRegressor(**SMALL), []
    for seed in range(20):
        sizes.append(len(pickle.dumps(model.partial_fit(*tables.numbers(800, seed=seed)))))
    return model, sizes


def test_a_steady_stream_comes_near_one_fit_with_flat_memory(steady):
    model, sizes = steady
    whole = map(np.concatenate, zip(*(tables.numbers(800, seed=s) for s in range(20)), strict=True))
    once = bj.BoostJITRegressor(n_estimators=40, learning_rate=0.2).fit(*whole)
    assert error(model) < 1.3 * error(once)
    assert model.booster_.num_trees() == 40
    assert max(sizes[2:]) < 1.1 * sizes[2]


def test_it_recovers_from_a_drift(steady):
    def drifted(X, y):
        return X, y - 2 * X[:, 0] + 2 * X[:, 5] + 3

    model, test = pickle.loads(pickle.dumps(steady[0])), drifted(X_TEST, Y_TEST)
    for seed in range(6):
        model.partial_fit(*drifted(*tables.numbers(800, seed=seed)))
    assert error(model, *test) < 0.03 * error(steady[0], *test)


@pytest.mark.parametrize("encoding", ["partition", "target"])
def test_new_categories_and_values_beyond_the_old_range(encoding):
    def batch(cities, low, seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(
            {"city": rng.choice(list(cities), 600), "x": rng.uniform(low, low + 4, 600)}
        )
        return X, X["city"].map({"a": 0, "b": 2, "c": 9, "d": -7}) + X["x"]

    model = bj.BoostJITRegressor(**SMALL, categorical_encoding=encoding)
    for seed, (cities, low) in enumerate([("ab", 0)] * 3 + [("abcd", 0), ("abcd", 4)] * 4):
        model.partial_fit(*batch(cities, low, seed))
    assert error(model, *batch("cd", 4, 99)) < 0.5


def test_classes_may_come_late():
    labels = np.array(["low", "mid", "top"])[tables.labels_for("multiclass", Y_TEST).astype(int)]
    model, early = bj.BoostJITClassifier(**SMALL, class_weight={"top": 1.5}), labels != "top"
    model.partial_fit(X_TEST[early][:500], labels[early][:500], classes=["top", "mid", "low"])
    for rows in np.split(np.arange(2400), 4):
        model.partial_fit(X_TEST[rows], labels[rows])
    assert model.booster_.num_trees() == 39
    assert model.score(X_TEST[2400:], labels[2400:]) > 0.68
    with pytest.raises(ValueError, match="isn't among the model's classes"):
        model.partial_fit(X_TEST[:1], ["other"])
    with pytest.raises(ValueError, match="must stay as in the first call"):
        model.partial_fit(X_TEST, labels, classes=["low", "mid"])


@pytest.mark.parametrize("first", [0, 1])
def test_a_first_batch_of_one_class(first):
    y, model = tables.labels_for("binary", Y_TEST), bj.BoostJITClassifier(**SMALL)
    model.partial_fit(X_TEST[y == first][:300], np.full(300, first), classes=[0, 1])
    for rows in np.split(np.arange(2400), 4):
        model.partial_fit(X_TEST[rows], y[rows])
    assert model.score(X_TEST[2400:], y[2400:]) > 0.8


def test_a_loss_without_curvature_is_not_taken_for_a_ruled_out_class():
    @bj.loss
    def hinge(y, raw):
        return max(0.0, 1 - (2 * y - 1) * raw)

    y, model = tables.labels_for("binary", Y_TEST), bj.BoostJITClassifier(objective=hinge, **SMALL)
    for rows in np.split(np.arange(2400), 4):
        assert abs(model.partial_fit(X_TEST[rows], y[rows]).decision_function(X_TEST).mean()) < 0.5
    assert model.score(X_TEST[2400:], y[2400:]) > 0.8


def test_a_custom_loss_with_an_extra_column():
    @bj.loss
    def pinball(y, raw, shift):
        return max(0.8 * (y - shift - raw), -0.2 * (y - shift - raw))

    model = bj.BoostJITRegressor(objective=pinball, **SMALL)
    for seed in range(6):
        X, y = tables.numbers(600, seed=seed)
        model.partial_fit(X, y + 10 * X[:, 4] + 2 * (seed > 1), extra={"shift": 10 * X[:, 4]})
    assert (model.predict(X_TEST) > Y_TEST + 2).mean() == pytest.approx(0.8, abs=0.06)


def test_an_array_function_and_weightless_rows():
    def square(y_true, y_pred):
        return y_pred - y_true, np.ones_like(y_pred)

    ours, built_in = (
        bj.BoostJITRegressor(**SMALL, **params).fit(X_TEST, Y_TEST)
        for params in ({"objective": square}, {"boost_from_average": False})
    )
    X, y = tables.numbers(600)
    kept = np.arange(600) % 3 > 0
    ours.partial_fit(X, -y, sample_weight=kept)
    built_in.partial_fit(X[kept], -y[kept])
    np.testing.assert_allclose(ours.predict(X), built_in.predict(X), atol=1e-6)


def test_a_ranker():
    model, found = bj.BoostJITRanker(**SMALL), []
    for seed in range(5):
        X, y = tables.numbers(400, seed=seed)
        model.partial_fit(X, tables.labels_for("multiclass", y), group=[10] * 40)
        found.append(np.corrcoef(model.predict(X_TEST), Y_TEST)[0, 1])
    assert found[-1] > found[0] + 0.02


def test_single_rows_the_smallest_cap_and_fitting_anew():
    model = bj.BoostJITRegressor(n_estimators=5, max_trees=1).fit(X_TEST, Y_TEST)
    before = model.predict(X_TEST[:1])
    assert model.partial_fit(X_TEST[:1], [50.0]).n_estimators_ == 1
    assert np.isfinite(model.predict(X_TEST)).all()
    assert model.fit(X_TEST, Y_TEST).predict(X_TEST[:1]) == before


def test_a_preset_chooses_once():
    model = bj.BoostJITRegressor(preset="accurate", n_estimators=10)
    chosen = dict(model.partial_fit(X_TEST[:60], Y_TEST[:60]).booster_.params)
    assert model.partial_fit(X_TEST, Y_TEST).booster_.params["num_leaves"] == chosen["num_leaves"]
    assert model.n_estimators_ == 20


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_trees": 2}, "one round has 3"),
        ({"validation_fraction": 0.1}, "doesn't stop early"),
        ({"class_weight": "balanced"}, "from batch to batch"),
    ],
)
def test_what_has_no_meaning_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        bj.BoostJITClassifier(**params).partial_fit(X_TEST, np.arange(3000) % 3)
