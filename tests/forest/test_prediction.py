"""Many rows are replayed and a few are traversed. Both must give what training saw."""

import numpy as np
import pytest
import tables

import boostjit as bj
from boostjit.data.binning.assign import _bin_block
from boostjit.data.binning.lookup import make_bin_lookup


def in_small_batches(model, X, **keywords):
    return np.concatenate(
        [model.predict(X[at : at + 50], **keywords) for at in range(0, len(X), 50)]
    )


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_bin": 2000, "num_leaves": 256, "min_data": 2},
        {"num_leaves": 300, "min_data": 2},
        {"objective": "multiclass", "min_data_per_group": 5},
    ],
    ids=str,
)
def test_both_ways_to_predict_agree_with_the_training_scores(params):
    X, y = tables.mixed_frame(3000)
    X.loc[::50, "a"], X.loc[1::50, "b"] = np.inf, -np.inf
    data, seen = bj.Dataset(X, tables.labels_for(params.get("objective"), y)), []

    def keep(predictions, _):
        seen.append(predictions.copy())
        return "nothing", 0, False

    model = bj.train(params, data, 25, [data], feval=keep)
    np.testing.assert_array_equal(model.predict(X), seen[-1])
    new = tables.mixed_frame(1111, seed=1)[0].mask(np.random.default_rng(0).random((1111, 8)) < 0.1)
    new["city"] = new["city"].cat.rename_categories({"c3": "unseen"})
    for rounds in ({}, {"start_iteration": 7, "num_iteration": 9}):
        expected = model.predict(new, **rounds)
        np.testing.assert_array_equal(in_small_batches(model, new, **rounds), expected)
        for row in range(20):
            np.testing.assert_array_equal(
                model.predict(new[row : row + 1], **rounds)[0], expected[row]
            )


def test_a_model_without_splits_predicts_many_rows():
    model = bj.train({}, bj.Dataset(np.zeros((50, 2)), np.ones(50)), 2)
    np.testing.assert_array_equal(model.predict(np.zeros((2000, 2))), np.ones(2000))
    assert model.predict(np.zeros((0, 2))).shape == (0,)


@pytest.mark.parametrize("seed", range(30))
def test_the_bin_lookup_is_a_search_in_sorted_edges(seed):
    rng = np.random.default_rng(seed)
    inner = rng.standard_cauchy(rng.integers(0, 600)) ** rng.choice([1, 9]) * 10.0 ** rng.integers(
        -320, 250
    )
    extremes = [-np.inf, -1.7e308, 0.0, 1.7e308, np.nan]
    edges = np.unique(np.concatenate([inner, extremes[: seed % 5], [np.inf]]))
    values = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, 0), extremes])
    out = np.empty((1, len(values)), np.uint16)
    _bin_block(make_bin_lookup([edges]), 0, values[None], np.empty(len(values), np.uint32), out, 0)
    np.testing.assert_array_equal(out[0], np.searchsorted(edges, values))
