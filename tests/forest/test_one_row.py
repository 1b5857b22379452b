"""One row of floats takes a shortcut, which must change nothing."""

import numpy as np
import pytest
import tables

import boostjit as bj


def rows_and_labels():
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(400, 5)).astype(float)
    y = X[:, 1] % 3 + X[:, 3] + rng.normal(size=400)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


@pytest.mark.filterwarnings("ignore:No split was possible")
@pytest.mark.parametrize(
    ("objective", "params", "categorical"),
    [
        ("binary", {}, []),
        ("multiclass", {}, []),
        ("regression", {"min_data_in_leaf": 400}, []),
        ("regression", {}, [1]),
        ("regression", {"categorical_encoding": "target"}, [1]),
    ],
)
def test_a_row_alone_gets_what_it_gets_among_others(objective, params, categorical):
    X, y = rows_and_labels()
    data = bj.Dataset(X, tables.labels_for(objective, y), categorical_feature=categorical)
    model = bj.train({"objective": objective} | params, data, 5)
    for rows in X[:20], np.asfortranarray(X[:20], np.float32), X[:20].astype(">f8"):
        for options in {}, {"raw_score": True}, {"start_iteration": 2, "num_iteration": 2}:
            alone = [model.predict(rows[at : at + 1], **options) for at in range(len(rows))]
            together = model.predict(rows, **options)
            np.testing.assert_allclose(np.concatenate(alone), together, rtol=1e-15)


def test_a_row_alone_is_checked_like_any_other():
    X, y = rows_and_labels()
    with pytest.raises(ValueError, match="has 4 columns"):
        bj.train({}, bj.Dataset(X, y), 2).predict(X[:1, :4])
    with pytest.warns(UserWarning, match="init_score"):
        bj.train({}, bj.Dataset(X, y, init_score=y / 2), 2).predict(X[:1])
