"""The public `bj.dask.predict`."""

from __future__ import annotations

import uuid
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
from dask.task_spec import Alias

from boostjit._errors import InputTypeError
from boostjit._optional import require
from boostjit._warn import redirect_warnings, warn
from boostjit.boosting.booster import Booster
from boostjit.boosting.conversion import as_booster
from boostjit.boosting.model import state_of
from boostjit.boosting.prediction import MISSING_OFFSET
from boostjit.dask.partitions import Partition, require_collection, to_partitions
from boostjit.dask.relay import PredictionRelay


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
    **kwargs: Any,
) -> Any:
    """Predict on a Dask collection, lazily. Any model will do, wherever it was trained.

    Parameters
    ----------
    client : distributed.Client or None
        With a client, the model is sent to the cluster now. With None, it is part of each
        computation.
    model : Booster, fitted estimator, str or path
        The model, or a model file.
    X : Dask DataFrame or Dask array of shape (rows, features)
        The rows to predict.
    start_iteration : int, default=0
        The first round to use, counted from 0.
    num_iteration : int, default=None
        How many rounds to use; 0 or less means all. None stops at `best_iteration`, if there is
        one and `start_iteration` is 0.
    raw_score : bool, default=False
        Return the scores before the link.
    pred_leaf : bool, default=False
        Return each row's leaf in each tree.
    pred_contrib : bool, default=False
        Return SHAP values, which add up to the raw score.
    init_score : Dask Series or Dask array, default=None
        An offset for each row's raw score, as in training.
    **kwargs : dict, optional
        More keywords for `Booster.predict`, such as `pred_interactions`. Each task uses one thread,
        whatever `num_threads` is.

    Returns
    -------
    Dask array
        What `Booster.predict` returns, with a chunk for each partition of `X`.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> X, y = bj.datasets.load_tips()
    >>> model = bj.train({}, bj.Dataset(X, y), 20)
    >>> lazy = bj.dask.predict(None, model, dd.from_pandas(X, 3))
    >>> np.array_equal(lazy.compute(), model.predict(X))
    True
    """
    if model is None:
        raise InputTypeError("There is no model to predict with: `model` is None.")
    booster = as_booster(model, "model", may_load=True)
    collections = {"X": X} if init_score is None else {"X": X, "init_score": init_score}
    for name, collection in collections.items():
        require_collection(collection, name)
    if state_of(booster).forest.uses_offset and init_score is None and not pred_leaf:
        warn(MISSING_OFFSET)
    options = start_iteration, num_iteration, raw_score, pred_leaf, pred_contrib
    task = partial(_predict_partition, options, kwargs, PredictionRelay(client))
    # Predicting on no rows validates the columns and the options now, and gives the result's shape.
    example = task(booster, empty_partition(X, booster.num_feature()))

    delayed_model = dask.delayed(booster, traverse=False)
    if client is not None:
        delayed_model = client.persist(delayed_model)
    partitions = to_partitions(collections)
    name = f"boostjit-predict-{uuid.uuid4().hex}"
    graph = _build_graph(name, task, delayed_model, partitions, example.ndim)
    row_chunks = X.chunks[0] if isinstance(X, dask.array.Array) else (np.nan,) * len(partitions)
    other_chunks = [(size,) for size in example.shape[1:]]
    return dask.array.Array(graph, name, (tuple(row_chunks), *other_chunks), meta=example)


def empty_partition(X: Any, num_features: int) -> Any:
    """Return a table like a partition of `X`, without rows."""
    meta = X._meta  # noqa: SLF001 (Dask documents it as the way to learn a collection's type)
    if not isinstance(X, dask.array.Array):
        return meta
    empty = np.empty((0, num_features if np.isnan(X.shape[1]) else X.shape[1]))
    return require("scipy.sparse", "sparse").csr_matrix(empty) if hasattr(meta, "tocsr") else empty


def _build_graph(
    name: str, task: Any, delayed_model: Any, partitions: list[Partition], ndim: int
) -> dict[Any, Any]:
    """Build the task graph by hand. A delayed call would release the futures of a persisted X."""
    graph: dict[Any, Any] = {}
    for index, pieces in enumerate(partitions):
        chunk_key = (name, index) + (0,) * (ndim - 1)
        graph[chunk_key] = (task, delayed_model.key, *(piece.key for piece in pieces.values()))
    for source in (delayed_model, *partitions[0].values()):
        for key, node in source.dask.items():
            # `dask.dataframe.from_delayed` misnames its aliases, which breaks an array's optimiser.
            graph[key] = Alias(key, node.target) if isinstance(node, Alias) else node
    return graph


def _predict_partition(
    options: tuple[Any, ...],
    keywords: dict[str, Any],
    relay: PredictionRelay,
    model: Booster,
    X: Any,
    init_score: Any = None,
) -> Any:
    if init_score is None and state_of(model).forest.uses_offset:  # the client has warned of that
        init_score = np.zeros((X.shape[0], model.num_model_per_iteration()))
    X = X.tocsr() if hasattr(X, "tocsr") else X
    # One thread, since Dask runs a task on each of a worker's threads.
    keywords = keywords | {"num_threads": 1}
    with redirect_warnings(relay):
        result = model.predict(X, *options, init_score=init_score, **keywords)
    if isinstance(result, list):  # sparse SHAP values, a matrix for each output
        return require("scipy.sparse", "sparse").hstack(result, format="csr")
    return result
