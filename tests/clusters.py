"""Dask clusters on loopback, and data that is placed on their workers by hand."""

import contextlib
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster

import boostjit as bj


@contextlib.contextmanager
def start_cluster(workers, threads=1, **options):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            dashboard_address="127.0.0.1:0",  # or its port would be a fixed one
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            **{"host": "127.0.0.1"} | options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def place(client, pieces, homes=None):
    """Return a collection of these pieces, with piece i on worker `homes[i]`, or else in turns."""
    workers = sorted(client.nthreads())
    homes = homes or range(len(pieces))
    futures = [
        client.scatter([piece], workers=[workers[home % len(workers)]], hash=False)[0]
        for piece, home in zip(pieces, homes, strict=True)
    ]
    if isinstance(pieces[0], pd.DataFrame | pd.Series):
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_delayed(futures, meta=pieces[0].iloc[:0], verify_meta=False)
    name, rest = f"placed-{futures[0].key}", pieces[0].shape[1:]
    graph = {(name, at, *[0] * len(rest)): future for at, future in enumerate(futures)}
    chunks = tuple(piece.shape[0] for piece in pieces), *((size,) for size in rest)
    return da.Array(graph, name, chunks, meta=pieces[0][:0])


def spread(client, values, cuts, homes=None):
    """Cut rows at the shares `cuts` of their number, and place the pieces."""
    if isinstance(values, dict):
        return {name: spread(client, each, cuts, homes) for name, each in values.items()}
    bounds = [round(share * values.shape[0]) for share in (0, *cuts, 1)]
    return place(client, [values[start:stop] for start, stop in pairwise(bounds)], homes)


UNEVEN = 0.07, 0.07, 0.3, 0.31, 0.8  # the second partition is empty


def train_both(client, params, X, y, rounds=5, cuts=UNEVEN, homes=None, **per_row):
    """Return the cluster's model, and one machine's."""
    alone = bj.train(params, bj.Dataset(X, y, **per_row), rounds)
    placed = spread(client, {"X": X, "y": y, **per_row}, cuts, homes)
    return bj.dask.train(client, params, num_boost_round=rounds, **placed), alone


def assert_same(one, other):
    assert one.num_trees() > 0
    assert max(tree["num_leaves"] for tree in one.dump_model()["tree_info"]) > 1
    assert one.model_to_string() == other.model_to_string()
