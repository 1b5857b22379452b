"""Sets of rows whose raw scores are kept up to date while trees are added."""

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.binning.binned import BinnedData
from boostjit.data.dataset import Dataset
from boostjit.data.table import Table
from boostjit.data.values import read_values
from boostjit.forest.forest import Forest
from boostjit.objectives.binding import offsets


def current_scores(
    forest: Forest, table: Table, init_score: Array | None, pool: ThreadPool
) -> Array:
    """`table` holds the columns that trees see."""
    raw = offsets(init_score, forest.num_outputs, table.num_rows)
    raw += forest.intercept[:, None]
    if forest.trees:
        values = read_values(table, forest.columns)
        forest.predictor().add_scores(range(len(forest.trees)), values, raw, pool)
    return raw


class TrackedSet:
    """All rows of a Dataset that the trees aren't grown on."""

    def __init__(self, data: Dataset, forest: Forest, binned: BinnedData, pool: ThreadPool) -> None:
        table = forest.encode(data._table)
        self.binned = binned.bin_alike(table, pool)
        self.raw = current_scores(forest, table, data.get_init_score(), pool)
