"""The workers' warnings reach the client, once each, and their chunks keep their masks."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import assert_same, place, spread, start_cluster, train_both

import boostjit as bj
from boostjit._warn import warn
from boostjit.gbdt.trainer import Trainer

pytestmark = pytest.mark.slow

CITIES = pd.DataFrame({"city": ["Paris", "Oslo", "Rome"] * 100})
Y = pd.Series(np.arange(300.0) % 3)
THIRDS = (1 / 3, 2 / 3)


def respelled(client):
    """Return CITIES with another misspelling on each worker but the first."""
    pieces = [CITIES[:100], CITIES[100:200].map(str.lower), CITIES[200:].map(str.upper)]
    return place(client, pieces)


def messages(caught):
    return [str(each.message) for each in caught if each.category is UserWarning]


def test_dates_that_dask_turned_into_text_get_one_warning(client):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=300).date, "x": Y})
    with pytest.warns(UserWarning, match="'day' holds dates.*to_datetime") as caught:
        bj.dask.train(client, {}, dd.from_pandas(X, 3), dd.from_pandas(Y, 3), 1)
    assert len(messages(caught)) == 1
    assert caught[0].filename == __file__


def test_warnings_that_only_some_workers_have_come_before_the_first_round(client):
    X, y = spread(client, CITIES, THIRDS), spread(client, Y, THIRDS)
    seen = []
    with pytest.warns(UserWarning, match="'city' has categories that were written") as caught:
        bj.dask.train(
            client, {}, X, y, 1, [(respelled(client), y)], callbacks=[lambda _: seen.extend(caught)]
        )
    assert len(messages(caught)) == len(messages(seen)) == 1


def test_a_warning_about_one_partition_is_issued_once(client):
    y = place(client, [Y[:100], Y[100:200][::-1], Y[200:][::-1]])
    with pytest.warns(UserWarning, match="in another order") as caught:
        bj.dask.train(client, {}, spread(client, CITIES, THIRDS), y, 1)
    assert len(messages(caught)) == 1


def test_warnings_before_an_error_are_not_lost(client):
    X = spread(client, CITIES.assign(x=Y.astype(str)), THIRDS)
    y = spread(client, Y, THIRDS)
    with (
        pytest.warns(UserWarning, match="'x' is nearly all numbers"),
        pytest.raises(ValueError, match="lacks 1 of the columns"),
    ):
        bj.dask.train(client, {}, X, y, 1, [(spread(client, CITIES, THIRDS), y)])


def test_warnings_of_any_round_and_worker_arrive_unless_the_round_is_discarded(monkeypatch):
    boost = Trainer.boost

    def boost_and_warn(trainer):
        boost(trainer)
        warn("Every time.")
        warn(f"Rank {trainer.pool.comm.rank}, round {trainer.forest.num_rounds}.")

    monkeypatch.setattr(Trainer, "boost", boost_and_warn)
    with start_cluster(2, processes=False, protocol="tcp") as client:
        X, y, opposite = (spread(client, each, [0.5]) for each in (CITIES, Y, -Y))
        stop = bj.early_stopping(1, verbose=False)
        with pytest.warns(UserWarning, match="Every time|Rank") as caught:
            bj.dask.train(client, {}, X, y, 50, [(X, opposite)], callbacks=[stop])
    by_round = [f"Rank {rank}, round {number}." for rank in (0, 1) for number in (1, 2)]
    assert sorted(messages(caught)) == ["Every time.", *by_round]


def test_each_prediction_warns_once_on_the_client(client):
    model = bj.train({}, bj.Dataset(CITIES, Y), 1)
    X = respelled(client)
    for _ in range(2):
        lazy = bj.dask.predict(client, model, X)
        with pytest.warns(UserWarning, match="'city' has categories that were written") as caught:
            client.compute(lazy).result()
        assert len(messages(caught)) == 1


def test_prediction_without_a_cluster_warns_once():
    model = bj.train({}, bj.Dataset(CITIES, Y), 1)
    lazy = bj.dask.predict(None, model, dd.from_pandas(CITIES.map(str.lower), 3))
    with pytest.warns(UserWarning, match="'city' has categories that were written") as caught:
        lazy.compute(scheduler="threads")
    assert len(messages(caught)) == 1


def test_masks_survive_the_joining_of_chunks(client):
    values = np.random.default_rng(0).random((600, 2))
    X = np.ma.masked_inside(values, 0.4, 0.6)
    assert_same(*train_both(client, {}, X, X.mask[:, 0] + values[:, 1]))
