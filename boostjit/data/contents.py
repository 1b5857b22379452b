"""What a `Dataset` holds, and the binning of its table."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import SINGLE_WORKER, Communicator, ThreadPool
from boostjit.data.binning.binned import BinnedData, bin_table, binning_key
from boostjit.data.inference import (
    extend_schema,
    infer_schema,
    require_zero_as_missing,
    with_zero_as_missing,
)
from boostjit.data.joining import join_columns, join_names
from boostjit.data.schema import Schema, feature_names, feature_positions
from boostjit.data.table import Table, as_table
from boostjit.data.targets import RowValues
from boostjit.params import Settings, parse_settings, select_params


class BinCache(NamedTuple):
    """The result of the last binning, with what it depended on."""

    key: tuple[Any, ...]  # the binning settings and the categorical features
    init_schema: Schema | None
    binned: BinnedData

    def matches(self, key: tuple[Any, ...], init_schema: Schema | None) -> bool:
        """Tell whether binning with these inputs would give the cached result."""
        return key == self.key and init_schema in (self.init_schema, self.binned.schema)


@dataclass(eq=False)
class DatasetContents:
    """The state of a `Dataset`. Only the rows of positive weight, the *used* rows, are binned."""

    source: Any  # the table as the user passed it
    table: Table
    params: dict[str, Any]
    names: tuple[str, ...] = ()
    categorical: frozenset[int] = frozenset()  # the features declared as categorical
    row_values: RowValues = field(default_factory=RowValues)
    bin_cache: BinCache | None = None
    # These only answer `Dataset`'s attributes, and aren't pickled.
    categorical_as_given: list[Any] | None = None
    reference: Any = None  # a Dataset
    subset_rows: Array | None = None  # (rows,) a subset's positions in `reference`

    @property
    def has_zero_weights(self) -> bool:
        weight = self.row_values.weight
        return weight is not None and not weight.all()

    def used_rows(self) -> Array | None:
        """Return the positions of the used rows, group by group. None means all, in order."""
        if self.table.num_rows == 0:
            raise InputError("The data has no rows. It needs at least one.")
        weight = self.row_values.weight
        order = self.row_values.group_order
        if weight is None or weight.all():
            return order
        if not weight.any():
            raise InputError("All weights are zero. At least one row needs a positive weight.")
        return np.flatnonzero(weight) if order is None else order[weight[order] > 0]

    def used_table(self) -> Table:
        rows = self.used_rows()
        return self.table if rows is None else self.table.take(rows)

    def add_columns(self, other: "DatasetContents") -> None:
        """Replace the table by a copy that also has the columns of `other`, of the same rows."""
        offset = len(self.names)
        added = other.names
        if other.table.names is None and added == feature_names(other.table, "auto"):
            added = tuple(f"Column_{offset + position}" for position in range(len(added)))
        labels = join_names(self.table.names or self.names, other.table.names or added)
        settings = parse_settings(select_params(other.params, "categorical_feature"))
        declared = other.categorical | other.parse_categorical(settings.categorical_feature)
        self.source = join_columns(self.table, other.table, labels)
        self.table = as_table(self.source)
        self.names = tuple(join_names(self.names, added))
        self.categorical |= {offset + position for position in declared}
        self.categorical_as_given = None
        self.row_values = replace(self.row_values)  # a new record, so that a trainer notices
        self.bin_cache = None

    def parse_categorical(self, given: Any) -> frozenset[int]:
        """Return the positions of the features that a `categorical_feature` argument lists."""
        if isinstance(given, str) and given not in self.names:
            # LightGBM's parameters write a list as "0,2" or as "name:day,time".
            if given.startswith("name:"):
                given = given.removeprefix("name:").split(",")
            elif re.fullmatch(r"auto|[\d, ]*", given):
                given = [int(digits) for digits in re.findall(r"\d+", given)]
        features = () if given is None else given
        return frozenset(feature_positions(features, self.names, "categorical_feature"))

    def find_schema(
        self, settings: Settings, init_schema: Schema | None, comm: Communicator = SINGLE_WORKER
    ) -> Schema:
        """Infer the schema of the used rows, or add their new categories to `init_schema`."""
        categorical = self._all_categorical(settings)
        table = self.used_table()
        zero_as_missing = settings.zero_as_missing and settings.use_missing
        if init_schema is None:
            schema = infer_schema(table, self.names, categorical, settings.min_data_in_bin, comm)
            return with_zero_as_missing(schema) if zero_as_missing else schema
        if zero_as_missing:
            require_zero_as_missing(init_schema)
        self._require_categorical_in(init_schema, categorical)
        return extend_schema(init_schema, table, settings.min_data_in_bin, comm)

    def bin(
        self, settings: Settings, pool: ThreadPool, init_schema: Schema | None = None
    ) -> BinnedData:
        """Bin the used rows, or return the cached result. `init_schema` is `init_model`'s."""
        key = binning_key(settings), self._all_categorical(settings)
        cache = self.bin_cache  # read once, since another thread may replace it
        if cache is not None and cache.matches(key, init_schema):
            return cache.binned
        schema = self.find_schema(settings, init_schema, pool.comm)
        table = replace(self.used_table(), is_training_set=True)
        binned = bin_table(table, schema, settings, pool)
        self.bin_cache = BinCache(key, init_schema, binned)
        return binned

    def _all_categorical(self, settings: Settings) -> frozenset[int]:
        return self.categorical | self.parse_categorical(settings.categorical_feature)

    def _require_categorical_in(self, init_schema: Schema, categorical: frozenset[int]) -> None:
        positions = init_schema.positions_in(self.table)
        for feature, position in zip(init_schema.features, positions, strict=True):
            if position in categorical and not feature.categorical:
                raise InputError(
                    f"categorical_feature lists {feature.name!r}, which the model that is being "
                    "continued reads as a number. Remove it there, or train a new model."
                )
