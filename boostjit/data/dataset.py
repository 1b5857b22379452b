"""The public `Dataset`."""

import copy
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import SINGLE_WORKER, Communicator, ThreadPool
from boostjit.data import targets
from boostjit.data.binning.binned import BinnedData, bin_table, binning_key
from boostjit.data.inference import extend_schema, infer_schema
from boostjit.data.schema import Schema, feature_names, feature_positions
from boostjit.data.table import Table, as_table
from boostjit.params import MAIN_NAMES, Settings, merge_params, parse_settings
from boostjit.progress.report import Progress

_FIELDS = ("label", "weight", "group", "init_score")


class Dataset:
    """A table of features with its labels, weights and other per-row values.

    It refers to the caller's table, without copying or changing it, and can be trained on any
    number of times with any parameters. Binning happens on first use and is kept for the next.

    Args:
        data: A pandas, Polars or Arrow table, a 2-D array, a list of rows or a SciPy matrix.
        label: One number per row.
        reference: Not needed: a validation set is always binned as its training set is.
        weight: One number of at least 0 per row. A row of weight 0 is as good as absent.
        group: The sizes of consecutive groups of rows.
        init_score: An offset that is added to each row's raw score.
        feature_name: The features' names. By default, the DataFrame's.
        categorical_feature: Names or positions of numeric columns that hold categories. Text
            and unordered pandas categories are always categorical.
        params: Parameters such as `max_bin`. Those given to `train` override them.
        free_raw_data: Has no effect, since there is no copy to free.
        extra: Per-row columns for the loss, by name. The trees never see them.

    Example:
        >>> X, y = bj.datasets.load_tips()
        >>> data = bj.Dataset(X, y)
        >>> data.num_data(), data.num_feature()
        (244, 6)
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        reference: "Dataset | None" = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        *,
        extra: Any = None,
    ) -> None:
        if not isinstance(reference, Dataset | None):
            raise TypeError(
                "The third argument, `reference`, must be a Dataset. Pass weights as weight=."
            )
        self._data, self._table = data, as_table(data).pinned()
        self._params = merge_params(params)
        self._binned: tuple[tuple[Any, ...], BinnedData] | None = None
        self.set_feature_name(feature_name).set_categorical_feature(categorical_feature)
        extra = targets.check_extra(extra, self.num_data(), self._table.index)
        self._targets = targets.Targets(extra=extra)
        self.set_label(label).set_weight(weight).set_group(group).set_init_score(init_score)

    def num_data(self) -> int:
        """Return the number of rows."""
        return self._table.num_rows

    def num_feature(self) -> int:
        """Return the number of features."""
        return self._table.num_columns

    def get_data(self) -> Any:
        """Return the table that was passed in; for a subset, a copy of its rows."""
        data, rows = self._data, self._table.rows
        if rows is None:
            return data
        if isinstance(data, np.ndarray) or not hasattr(data, "take"):
            return self._table.source[rows]
        return data.take(rows)

    def get_feature_name(self) -> list[str]:
        """Return the features' names."""
        return list(self._names)

    def get_label(self) -> Array | None:
        """Return the labels, as a read-only float64 array."""
        return self._targets.label

    def get_weight(self) -> Array | None:
        """Return the weights, or None if there are none."""
        return self._targets.weight

    def get_group(self) -> Array | None:
        """Return the groups' sizes, or None if there are no groups."""
        return self._targets.group

    def get_init_score(self) -> Array | None:
        """Return the offsets, or None if there are none."""
        return self._targets.init_score

    def get_extra(self, name: str) -> Array:
        """Return a column of `extra`."""
        if name not in self._targets.extra:
            raise KeyError(f"No extra column {name!r}. Pass Dataset(..., extra={{{name!r}: ...}}).")
        return self._targets.extra[name]

    def set_feature_name(self, feature_name: Any) -> Self:
        """Replace the features' names, and return this Dataset."""
        self._names, self._binned = feature_names(self._table, feature_name), None
        return self

    def set_categorical_feature(self, categorical_feature: Any) -> Self:
        """Say anew which numeric columns hold categories, and return this Dataset."""
        self._categorical, self._binned = self._positions_of(categorical_feature), None
        return self

    def set_label(self, label: Any) -> Self:
        """Replace the labels, and return this Dataset."""
        targets.warn_if_misaligned(label, "label", self._table.index)
        return self._set(
            label=targets.finite_per_row(label, "label", self.num_data(), several=True)
        )

    def set_weight(self, weight: Any) -> Self:
        """Replace the weights, and return this Dataset."""
        targets.warn_if_misaligned(weight, "weight", self._table.index)
        had_weightless_rows = self._weighted_rows() is not None
        self._set(weight=targets.check_weight(weight, self.num_data()))
        if had_weightless_rows or self._weighted_rows() is not None:
            self._binned = None
        return self

    def set_group(self, group: Any) -> Self:
        """Replace the groups' sizes, and return this Dataset."""
        return self._set(group=targets.check_group(group, self.num_data()))

    def set_init_score(self, init_score: Any) -> Self:
        """Replace the offsets, and return this Dataset."""
        targets.warn_if_misaligned(init_score, "init_score", self._table.index)
        return self._set(init_score=targets.check_init_score(init_score, self.num_data()))

    def get_field(self, field_name: str) -> Array | None:
        """Return "label", "weight", "init_score" or "group": as in LightGBM, the groups' borders.

        >>> bj.Dataset(np.eye(5), group=[2, 3]).get_field("group")
        array([0, 2, 5])
        """
        values: Array | None = getattr(self._targets, _check_field(field_name))
        return (
            np.append(0, values.cumsum())
            if field_name == "group" and values is not None
            else values
        )

    def set_field(self, field_name: str, data: Any) -> Self:
        """Do what `set_label` or one of its siblings does, and return this Dataset."""
        setattr(self, _check_field(field_name), data)
        return self

    data = property(get_data)
    label, weight = property(get_label, set_label), property(get_weight, set_weight)
    group, init_score = property(get_group, set_group), property(get_init_score, set_init_score)

    def subset(self, used_indices: Any, params: Mapping[str, Any] | None = None) -> Self:
        """Return a Dataset of the rows at these positions, with all their per-row values."""
        rows = np.array(used_indices)
        if rows.dtype == bool and rows.shape == (self.num_data(),):
            rows = np.flatnonzero(rows)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.size == 0:
            raise ValueError("`used_indices` must be a non-empty list of row positions.")
        if rows.min() < 0 or rows.max() >= self.num_data():
            raise ValueError(f"`used_indices` must lie between 0 and {self.num_data() - 1}.")
        part = copy.copy(self)
        part._table = self._table.take(rows)
        part._targets = replace(self._targets.take(rows), row_numbers=None)
        part._params, part._binned = merge_params(self._params, params), None
        return part

    def create_valid(
        self,
        data: Any,
        label: Any = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        params: Mapping[str, Any] | None = None,
        *,
        extra: Any = None,
    ) -> "Dataset":
        """Return a Dataset to validate on. The same as calling `Dataset`."""
        return Dataset(data, label, self, weight, group, init_score, params=params, extra=extra)

    def construct(self) -> Self:
        """Bin the data now, with this Dataset's own parameters, and return this Dataset."""
        self._bin_with_own_params()
        return self

    @property
    def bundles(self) -> list[list[str]]:
        """The names of the features in each stored column, as last binned."""
        return (self._binned[1] if self._binned else self._bin_with_own_params()).bundles

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_binned": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _binned=None)

    def _repr_html_(self) -> str:
        from boostjit.display.summaries import dataset_html

        return dataset_html(self)

    def __repr__(self) -> str:
        return f"<boostjit.Dataset: {self.num_data():,} rows, {self.num_feature():,} features>"

    def _set(self, **values: Any) -> Self:
        self._targets = replace(self._targets, **values)
        return self

    def _positions_of(self, categorical: Any) -> frozenset[int]:
        if isinstance(categorical, str) and categorical not in self._names:
            # LightGBM's ways to write a list among the parameters: "0,2" and "name:day,time".
            if categorical.startswith("name:"):
                categorical = categorical.removeprefix("name:").split(",")
            elif re.fullmatch(r"auto|[\d, ]*", categorical):
                categorical = [int(digits) for digits in re.findall(r"\d+", categorical)]
        chosen = () if categorical is None else categorical
        return frozenset(feature_positions(chosen, self._names, "categorical_feature"))

    def _weighted_rows(self) -> Array | None:
        """Return the rows of positive weight, or None if that is all of them."""
        weight = self._targets.weight
        return None if weight is None or weight.all() else np.flatnonzero(weight)

    def _rows_to_use(self) -> Array | None:
        if self.num_data() == 0:
            raise ValueError("The data has no rows. It needs at least one.")
        rows = self._weighted_rows()
        if rows is not None and len(rows) == 0:
            raise ValueError("All weights are zero. At least one row needs a positive weight.")
        return rows

    def _weighted_table(self) -> Table:
        rows = self._rows_to_use()
        return self._table if rows is None else self._table.take(rows)

    def _weighted_targets(self) -> targets.Targets:
        """Return the targets of the rows of positive weight."""
        if self._targets.label is None:
            raise ValueError("The Dataset has no label. Pass one as Dataset(X, label=y).")
        rows = self._rows_to_use()
        return self._targets if rows is None else self._targets.take(rows)

    def _bin_with_own_params(self) -> BinnedData:
        # The others may belong to an objective, so they are checked when training starts.
        settings = parse_settings({k: v for k, v in self._params.items() if k in MAIN_NAMES})
        with Progress(self._params), ThreadPool(settings.thread_count) as pool:
            return self._bin(settings, pool)

    def _bin(self, settings: Settings, pool: ThreadPool, known: Schema | None = None) -> BinnedData:
        """Return the rows of positive weight, binned. `known` is from a model that is continued."""
        categorical = self._categorical | self._positions_of(settings.categorical_feature)
        kept, key = self._binned, (binning_key(settings), categorical)
        if kept is not None and kept[0][0] == key and known in (kept[0][1], kept[1].schema):
            return kept[1]
        schema = self._schema(settings, known, pool.comm)
        binned = bin_table(self._weighted_table(), schema, settings, pool)
        self._binned = (key, known), binned
        return binned

    def _schema(
        self, settings: Settings, known: Schema | None, comm: Communicator = SINGLE_WORKER
    ) -> Schema:
        categorical = self._categorical | self._positions_of(settings.categorical_feature)
        table = self._weighted_table()
        if known is None:
            return infer_schema(table, self._names, categorical, settings.min_data_in_bin, comm)
        self._require_categorical_in(known, categorical)
        return extend_schema(known, table, settings.min_data_in_bin, comm)

    def _require_categorical_in(self, known: Schema, categorical: frozenset[int]) -> None:
        positions = known.locate(self._table) or range(len(known.features))
        for feature, position in zip(known.features, positions, strict=True):
            if position in categorical and not feature.categorical:
                raise ValueError(
                    f"categorical_feature lists {feature.name!r}, which the model that is being "
                    "continued reads as a number. Remove it there, or train a new model."
                )


def _check_field(name: str) -> str:
    if name not in _FIELDS:
        raise ValueError(f"A Dataset has no field {name!r}. Choose from {', '.join(_FIELDS)}.")
    return name
