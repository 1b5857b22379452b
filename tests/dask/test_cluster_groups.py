"""`group_id`, and the types of `extra`, on a cluster."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import tables
from clusters import assert_same, spread

import boostjit as bj
from boostjit.dask import local_data
from boostjit.data.dataset import contents_of

RANKING = {"objective": "lambdarank", "verbosity": 0}


def make_frame():
    X, y = tables.numbers(900)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=np.digitize(y, [0, 1, 2]))
    return frame.assign(query=[f"q{n:02}" for n in np.random.default_rng(0).integers(40, size=900)])


@pytest.mark.slow
def test_interleaved_groups_within_partitions(client):
    X, y = tables.numbers(1000)
    rng = np.random.default_rng(0)
    ids = np.arange(1000) // 250 * 10 + rng.integers(10, size=1000)
    per_row = {"group_id": ids, "weight": rng.integers(4, size=1000)}
    y = np.digitize(y, [0, 1, 2])
    params = RANKING | {"bagging_fraction": 0.7}
    placed = spread(client, {"X": X, "y": y, **per_row}, [0.25, 0.25, 0.5, 0.75])
    model = bj.dask.train(client, params, num_boost_round=5, valid_sets=[placed], **placed)
    data = bj.Dataset(X, y, **per_row)
    alone = bj.train(params, data, 5, [data])
    assert model.dump_model() == alone.dump_model()
    assert model.best_score["training"] == pytest.approx(alone.best_score["training"])


@pytest.mark.slow
def test_a_group_in_two_partitions_and_the_cure(client):
    def train(frame):
        X = frame.drop(columns=["y", "query"])
        return bj.dask.train(client, RANKING, X, frame["y"], 3, group_id=frame["query"])

    frame = dd.from_pandas(make_frame(), 4)
    with pytest.raises(ValueError, match=r"group q\d\d has rows in partition 1 .*frame.shuffle"):
        train(frame)

    frame = client.persist(frame.shuffle(on="query", shuffle_method="tasks"))
    parts = [part.result() for part in client.compute(frame.to_delayed())]
    rows = pd.concat(part.sort_values("query", kind="stable") for part in parts)
    data = bj.Dataset(rows.drop(columns=["y", "query"]), rows["y"], group_id=rows["query"])
    assert_same(train(frame), bj.train(RANKING, data, 3))


def test_joining_partitions_keeps_the_types_of_extra():
    extra = pd.DataFrame({"mask": [True, False], "key": [3, 4], "size": [1.0, 2.0]})
    partition = {"X": np.eye(2), "y": np.zeros(2), "extra": extra}
    values = contents_of(local_data.join([partition, partition], {})).row_values
    assert [values.typed_extra(name).dtype.kind for name in extra] == ["b", "i", "f"]
