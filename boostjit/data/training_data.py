"""The view of a `Dataset` that training and evaluation work with."""

from dataclasses import replace

from boostjit._parallel import ThreadPool
from boostjit.data.binning.binned import BinnedData
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.schema import Schema
from boostjit.params import Settings


class TrainingData:
    """A Dataset that is known to have labels and at least one row of positive weight.

    Zero-weight rows are left out, so that they can't affect bins, counts or metrics. The other
    rows are put in an order in which each group is consecutive.

    Attributes
    ----------
    dataset : Dataset
        The user's object, which LightGBM-style functions receive.
    used_rows : int array, or None
        The positions of the rows of positive weight, in that order. None if that is all rows, in
        the Dataset's order.
    table : Table
        The features of those rows.
    targets : Targets
        Their labels, weights and other per-row values.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._contents = contents_of(dataset)
        self._row_values = self._contents.row_values
        targets = self._row_values.require_label()
        self.used_rows = self._contents.used_rows()
        self.table = self._contents.used_table()
        if self.used_rows is not None:
            targets = targets.take(self.used_rows)
        self.targets = replace(targets, group_codes=None)  # `group` now says all there is

    @property
    def num_rows(self) -> int:
        return self.targets.num_rows

    @property
    def has_changed(self) -> bool:
        """Whether the Dataset's labels or other per-row values were replaced in the meantime."""
        return self._contents.row_values is not self._row_values

    def compacted(self) -> "TrainingData":
        """Return the same rows on top of a Dataset that has just these, in this order."""
        if self.used_rows is None:
            return self
        return TrainingData(self.dataset.subset(self.used_rows))

    def find_schema(self, settings: Settings, init_schema: Schema | None) -> Schema:
        """Infer the schema, or add this data's new categories to `init_schema`."""
        return self._contents.find_schema(settings, init_schema)

    def bin(self, settings: Settings, pool: ThreadPool, init_schema: Schema | None) -> BinnedData:
        """Return the binned rows. The Dataset caches them for the next training."""
        return self._contents.bin(settings, pool, init_schema)
