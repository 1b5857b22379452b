"""Where bin edges fall, and which values a model can tell apart with them."""

import numpy as np
import pytest

import boostjit as bj
from boostjit._parallel import ThreadPool
from boostjit.data.binning.binned import bin_table
from boostjit.data.schema import Feature, Schema
from boostjit.data.table import as_table
from boostjit.params import parse_settings


def edges_of(x, **params):
    schema = Schema((Feature("x"),), column_names=None)
    binned = bin_table(as_table(x[:, None]), schema, parse_settings(params), ThreadPool(1))
    return binned.bins[0].edges


@pytest.mark.parametrize("seed", range(20))
def test_bins_respect_their_limits(seed):
    rng = np.random.default_rng(seed)
    x = np.round(rng.standard_t(2, 3000) * 10 ** rng.uniform(0, 3)) * (rng.random(3000) < 0.8)
    max_bin = int(rng.choice([4, 16, 255, 1000]))
    min_data_in_bin = int(rng.choice([1, 3, 20]))
    edges = edges_of(x, max_bin=max_bin, min_data_in_bin=min_data_in_bin)
    counts = np.bincount(np.searchsorted(edges, x))
    zero = np.searchsorted(edges, 0)
    assert len(edges) <= max_bin
    assert counts[zero] == (x == 0).sum()
    assert (np.delete(counts, [zero - 1, zero]) >= min_data_in_bin).all()
    values = np.unique(x)
    assert np.isin(edges[:-1], (values[1:] + values[:-1]) / 2).all()


def test_bins_are_about_equally_full():
    x = np.random.default_rng(0).lognormal(size=100_000)
    counts = np.bincount(np.searchsorted(edges_of(x), x))
    assert len(counts) == 255
    assert np.ptp(counts) <= 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_more_than_255_bins_resolve_more_values(dtype):
    x = np.repeat(np.arange(1000, dtype=dtype), 5)[:, None]
    params = {"max_bin": 1023, "num_leaves": 1000, "min_data_in_leaf": 1, "learning_rate": 1}
    model = bj.train(params, bj.Dataset(x, x[:, 0]), 1)
    np.testing.assert_allclose(model.predict(x), x[:, 0], atol=1e-6)


def test_thousands_of_categories_are_split_natively():
    rng = np.random.default_rng(0)
    category = rng.integers(3000, size=90_000)
    effect = rng.choice([-1.0, 1.0], 3000)
    data = bj.Dataset(category[:, None], effect[category], categorical_feature=[0])
    model = bj.train({"learning_rate": 0.5, "max_cat_threshold": 2000}, data, 10)
    np.testing.assert_array_equal(np.sign(model.predict(np.arange(3000)[:, None])), effect)


@pytest.mark.parametrize("missing_label", [0.0, 1.0])
def test_missing_values_learn_their_direction(missing_label):
    x = np.tile([1.0, 2.0, np.nan], 50)
    y = np.where(np.isnan(x), missing_label, x - 1)
    model = bj.train({"num_leaves": 2, "learning_rate": 1}, bj.Dataset(x[:, None], y), 1)
    np.testing.assert_allclose(model.predict(x[:, None]), y, atol=1e-12)
