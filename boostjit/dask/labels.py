"""Class labels in Dask collections. Only the distinct labels and their counts reach the client."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
import pandas as pd

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit.sklearn.labels import apply_class_weight, balanced_weights, encode_labels


def count_labels(client: Any, y: Any, weight: Any) -> pd.Series:
    """Return the number of rows of positive weight for each label that occurs."""
    label_chunks = _chunks(y)
    weight_chunks = [None] * len(label_chunks) if weight is None else _chunks(_aligned(weight, y))
    tasks = list(map(dask.delayed(_count), label_chunks, weight_chunks))
    parts = dask.compute(*tasks, scheduler=client)
    counts = pd.concat([part for part in parts if len(part)] or parts)
    if counts.index.hasnans:
        raise InputError("Some labels are missing. Drop such rows or fill them in.")
    return counts.groupby(level=0, sort=False).sum()


def _chunks(collection: Any) -> list[Any]:
    chunks = collection.to_delayed(optimize_graph=False)
    return list(chunks.ravel() if isinstance(chunks, np.ndarray) else chunks)


def _count(labels: Any, weight: Any) -> pd.Series:
    labels = np.asarray(labels).ravel()
    is_counted = np.ones(len(labels), bool) if weight is None else np.asarray(weight) > 0
    return pd.Series(is_counted).groupby(labels, sort=False, dropna=False).sum()


def encoded(y: Any, classes: Array) -> Any:
    """Return a collection with each label's position in `classes`."""
    return _map_rows(partial(_encode, classes), y)


def _encode(classes: Array, labels: Any) -> Array:
    return encode_labels(labels, classes) if len(labels) else np.empty(0)


def weighted_by_class(client: Any, class_weight: Any, y: Any, weight: Any) -> Any:
    """Return a collection with each row's weight, multiplied by that of its class."""
    counts = count_labels(client, y, weight)
    labels = counts.index.to_numpy()
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors = balanced_weights(counts.to_numpy())
    else:
        factors = apply_class_weight(class_weight, labels, None)
    weigh = partial(_weigh, dict(zip(labels.tolist(), factors.tolist(), strict=True)))
    return _map_rows(weigh, y) if weight is None else _map_rows(weigh, y, _aligned(weight, y))


def _weigh(factors: Mapping[Any, float], labels: Any, weight: Any = 1.0) -> Array:
    by_row = pd.Series(np.asarray(labels).ravel()).map(factors)
    return np.asarray(by_row.to_numpy(float) * np.asarray(weight))


def _aligned(weight: Any, y: Any) -> Any:
    """Return `weight` cut at the same rows as `y`."""
    are_arrays = isinstance(weight, dask.array.Array) and isinstance(y, dask.array.Array)
    if are_arrays and weight.shape[:1] == y.shape[:1]:
        return weight.rechunk({0: y.chunks[0]})
    if weight.npartitions != y.npartitions:
        raise InputError(
            f"y has {y.npartitions} partitions, but sample_weight has {weight.npartitions}. Cut "
            "them at the same rows, for example by taking both from one DataFrame."
        )
    return weight


def _map_rows(function: Callable[..., Array], y: Any, *others: Any) -> Any:
    """Return a Dask array of a number for each row, which `function` computes chunk by chunk."""
    results = list(map(dask.delayed(function), _chunks(y), *map(_chunks, others)))
    sizes = y.chunks[0] if isinstance(y, dask.array.Array) else (np.nan,) * len(results)
    # Not `concatenate`, which drops empty chunks, so that the others wouldn't match those of X.
    name = f"boostjit-labels-{dask.base.tokenize([each.key for each in results])}"
    graph = {key: task for each in results for key, task in each.dask.items()}
    graph |= {(name, index): (np.asarray, each.key, "f8") for index, each in enumerate(results)}
    return dask.array.Array(graph, name, (tuple(sizes),), dtype=float)
