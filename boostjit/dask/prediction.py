"""The public `bj.dask.predict`."""

import uuid
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
from dask.task_spec import Alias

from boostjit._optional import require
from boostjit._warn import warn
from boostjit.boosting.booster import Booster, as_booster
from boostjit.dask.partitions import cut, require_collection


def predict(
    client: Any,
    model: Any,
    X: Any,
    start_iteration: int = 0,
    num_iteration: int | None = None,
    raw_score: bool = False,
    pred_leaf: bool = False,
    pred_contrib: bool = False,
    *,
    init_score: Any = None,
) -> Any:
    """Return `model.predict(X, ...)` as a lazy Dask array, with a chunk for each partition of `X`.

    Any model will do, wherever it was trained. With a `client` it is sent to the cluster now, and
    with None as a part of each computation.

    >>> import dask.dataframe as dd
    >>> X, y = bj.datasets.load_tips()
    >>> model = bj.train({}, bj.Dataset(X, y), 20)
    >>> lazy = bj.dask.predict(None, model, dd.from_pandas(X, 3))
    >>> np.array_equal(lazy.compute(), model.predict(X))
    True
    """
    if (booster := as_booster(model, "model")) is None:
        raise TypeError("There is no model to predict with: `model` is None.")
    collections = {"X": X} if init_score is None else {"X": X, "init_score": init_score}
    for name, collection in collections.items():
        require_collection(collection, name)
    if booster._forest.uses_offset and init_score is None and not pred_leaf:
        warn(
            "The model was trained with init_score, but none is given here, so predictions lack "
            "their offset. Pass predict(..., init_score=...)."
        )
    options = start_iteration, num_iteration, raw_score, pred_leaf, pred_contrib
    # Predicting on no rows checks the columns and the options now, and gives the result's shape.
    is_array = isinstance(X, dask.array.Array)
    known = is_array and not np.isnan(X.shape[1])
    no_rows = np.empty((0, X.shape[1] if known else booster.num_feature())) if is_array else X._meta
    if is_array and hasattr(X._meta, "tocsr"):
        no_rows = require("scipy.sparse", "sparse").csr_matrix(no_rows)
    example = _predict(options, booster, no_rows)

    shipped = dask.delayed(booster, traverse=False)
    shipped = shipped if client is None else client.persist(shipped)
    partitions = cut(collections)
    sizes = X.chunks[0] if is_array else [np.nan] * len(partitions)
    # Written out, since calling a delayed function would let go of a persisted X's futures.
    name, rest = f"boostjit-predict-{uuid.uuid4().hex}", example.shape[1:]
    task = partial(_predict, options)
    graph: dict[Any, Any] = {
        (name, at, *[0] * len(rest)): (task, shipped.key, *(each.key for each in pieces.values()))
        for at, pieces in enumerate(partitions)
    }
    for source in (shipped, *partitions[0].values()):
        for key, node in source.dask.items():
            # `dask.dataframe.from_delayed` misnames its aliases, which breaks an array's optimiser.
            graph[key] = Alias(key, node.target) if isinstance(node, Alias) else node
    return dask.array.Array(graph, name, (tuple(sizes), *zip(rest, strict=True)), meta=example)


def _predict(options: tuple[Any, ...], model: Booster, X: Any, offset: Any = None) -> Any:
    if offset is None and model._forest.uses_offset:  # the client has warned of that
        offset = np.zeros((X.shape[0], model.num_model_per_iteration()))
    X = X.tocsr() if hasattr(X, "tocsr") else X
    # One thread, since Dask runs a task on each of a worker's.
    result = model.predict(X, *options, init_score=offset, num_threads=1)
    if isinstance(result, list):  # sparse contributions, a matrix for each output
        return require("scipy.sparse", "sparse").hstack(result, format="csr")
    return result
