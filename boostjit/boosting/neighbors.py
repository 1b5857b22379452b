"""The public `Neighbors`."""

from typing import Any

from boostjit._compat import migrate_forest
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.boosting.booster import Booster
from boostjit.data.table import as_table
from boostjit.forest.embedding import find_nearest, store_leaves
from boostjit.formats import native
from boostjit.params import MAIN_NAMES, count_threads, whole_number


class Neighbors:
    """Finds the rows that a model sees as alike: those that share a leaf in the most trees.

    The search is exact. It keeps a byte for each row and tree, or two above 256 leaves, and not
    the table itself.

    Args:
        model: A `Booster` or a fitted estimator. Later changes to it have no effect here.
        X: The rows to search among.

    Example:
        >>> X, y = bj.datasets.load_breast_cancer()
        >>> model = bj.train({"objective": "binary"}, bj.Dataset(X, y))
        >>> similarity, index = bj.Neighbors(model, X).query(X[:2], k=3)
        >>> similarity[:, 0].tolist(), index[:, 0].tolist()
        ([1.0, 1.0], [0, 1])
    """

    def __init__(self, model: Any, X: Any) -> None:
        booster = getattr(model, "booster_", model)
        if not isinstance(booster, Booster):
            raise TypeError(
                f"Neighbors needs a bj.Booster or a fitted estimator, not {type(model).__name__}."
            )
        self._forest = booster._rounds(0, None)
        self._params = {
            k: v for k, v in booster.params.items() if MAIN_NAMES.get(k) == "num_threads"
        }
        with ThreadPool(count_threads(self._params, None)) as pool:
            self._stored = store_leaves(self._forest, as_table(X), pool)

    def query(self, X_new: Any, k: int = 5) -> tuple[Array, Array]:
        """Return `(similarity, index)`, each of shape (rows, k), most similar first.

        Similarity is the share of trees in which two rows end in the same leaf. `index` holds
        positions in the stored table; of equally similar rows, the earlier comes first.
        """
        num_trees, num_rows = self._stored.shape
        if not 1 <= whole_number(k, "k") <= num_rows:
            raise ValueError(f"k must be from 1 to the {num_rows:,} stored rows, not {k}.")
        with ThreadPool(count_threads(self._params, None)) as pool:
            queries = store_leaves(self._forest, as_table(X_new), pool)
            shared, index = find_nearest(self._stored, queries, int(k), pool)
        return shared / num_trees, index

    def __getstate__(self) -> dict[str, Any]:
        model = native.write(self._forest, native.ModelMetadata())
        return {"model": model, "params": self._params, "leaves": self._stored}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_forest" in state:  # from release 0.1.0
            vars(self).update(state, _forest=migrate_forest(state["_forest"]))
            return
        self._forest, _ = native.read(state["model"])
        self._params = state["params"]
        self._stored = state["leaves"]

    def __repr__(self) -> str:
        num_trees, num_rows = self._stored.shape
        return f"<boostjit.Neighbors: {num_rows:,} rows, {num_trees:,} trees>"
