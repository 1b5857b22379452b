"""The caller's Dask collections, as partitions that lie on workers. No row comes to the client."""

from collections.abc import Mapping
from typing import Any

import dask
import dask.array
from distributed import as_completed, futures_of

# `Dataset`'s arguments by name, and `("extra", name)` for each column of a dict.
Collections = dict[Any, Any]
Partition = dict[Any, Any]  # the same keys, with one piece each

_FIELDS = "X", "y", "weight", "group", "init_score", "extra"


def read_set(given: Any) -> Collections:
    """Check a pair `(X, y)`, or a dict of them and other per-row values."""
    if isinstance(given, tuple | list) and len(given) == 2:
        given = dict(zip("Xy", given, strict=True))
    if not isinstance(given, Mapping) or not {"X", "y"} <= given.keys() <= set(_FIELDS):
        raise TypeError(
            "On a cluster, valid_sets is a list of pairs (X, y), or of dicts with the keys 'X' "
            f"and 'y' and any of {', '.join(map(repr, _FIELDS[2:]))}."
        )
    found: Collections = {k: v for k, v in given.items() if v is not None or k in ("X", "y")}
    if isinstance(found.get("extra"), Mapping):
        found |= {("extra", name): column for name, column in found.pop("extra").items()}
    for name, collection in found.items():
        require_collection(collection, name)
    return found


def require_collection(collection: Any, name: Any) -> None:
    if not (dask.is_dask_collection(collection) and hasattr(collection, "ndim")):
        raise TypeError(
            f"{_title(name)} must be a Dask array, DataFrame or Series, not "
            f"{type(collection).__name__}. Spread it with dask.array.from_array or "
            "dask.dataframe.from_pandas, or work on one machine with bj.train and model.predict."
        )
    if name == "X" and collection.ndim != 2:
        raise ValueError("X must have two dimensions, rows and features.")


def _title(name: Any) -> str:
    return name if isinstance(name, str) else f"extra[{name[1]!r}]"


def cut(collections: Collections) -> list[Partition]:
    """Return the partitions in the order of their rows, as delayed pieces."""
    X = collections["X"]
    pieces = {
        name: _pieces(each, None if name == "group" else X) for name, each in collections.items()
    }
    for name, each in pieces.items():
        if len(each) != len(pieces["X"]):
            raise ValueError(
                f"X has {len(pieces['X'])} partitions, but {_title(name)} has {len(each)}. Cut "
                "them at the same rows, for example by taking both from one DataFrame."
            )
    return [dict(zip(pieces, row, strict=True)) for row in zip(*pieces.values(), strict=True)]


def _pieces(collection: Any, X: Any) -> list[Any]:
    if isinstance(collection, dask.array.Array):
        if collection.ndim > 1 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        can_follow = isinstance(X, dask.array.Array) and collection.shape[:1] == X.shape[:1]
        if can_follow and collection.chunks[0] != X.chunks[0]:
            collection = collection.rechunk({0: X.chunks[0]})
        return list(collection.to_delayed(optimize_graph=False).ravel())
    # Dask's optimiser may merge the partitions of a few columns, and not those of the others.
    return list(collection.to_delayed(optimize_graph=False))


def load(client: Any, sets: list[list[Partition]]) -> list[list[Partition]]:
    """Compute whatever isn't in the workers' memory yet, and return futures for the pieces."""
    pieces = [piece for each in sets for partition in each for piece in partition.values()]
    futures = [futures_of(each)[0] for each in client.persist(pieces, optimize_graph=False)]
    _wait(client, futures)
    in_order = iter(futures)
    return [[{name: next(in_order) for name in partition} for partition in each] for each in sets]


def _wait(client: Any, futures: list[Any]) -> None:
    """`distributed.wait` would need the client to be the whole process's default."""
    for future in as_completed(futures, loop=client.loop):
        if future.status != "finished":
            future.result()  # raises what went wrong


def find_homes(client: Any, partitions: list[Partition]) -> list[str]:
    """Return a worker that holds each partition's features. Its other pieces will follow."""
    futures = [partition["X"] for partition in partitions]
    while True:
        holders = client.who_has(futures)
        if all(holders.get(future.key) for future in futures):
            break
        _wait(client, futures)  # a worker died just now, and Dask computes them again
    homes: list[str] = []
    for future in futures:
        candidates = sorted(holders[future.key])
        homes.append(candidates[len(homes) % len(candidates)])
    return homes
