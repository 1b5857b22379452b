"""The Dataset that a LightGBM-style function gets when `bj.jit` has compiled it.

It is a named tuple of arrays. The overloads here give it `get_label()` and the other methods of a
Dataset. Numba registers them for all named tuples, so each first checks that it has a view.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic, overload_method

from boostjit._jit import Array
from boostjit.data.targets import INTERLEAVED_MESSAGE, RowValues
from boostjit.objectives.compiler.errors import typing_error


class DatasetView(NamedTuple):
    """A Dataset's per-row values. The getter of a missing array has the type None."""

    label: Array | None  # (rows,) or (rows, label columns) float64
    weight: Array | None  # (rows,) float64
    # (groups,) int64: the number of rows in each group. False if the groups are interleaved.
    group: Array | bool | None
    init_score: Array | None  # (rows,) or (rows, outputs) float64
    extra_names: tuple[str, ...]  # the keys of `extra`
    extra_columns: tuple[Array, ...]  # each (rows,) float64, in the order of `extra_names`


class OptionalsView(DatasetView):
    """A view in which the getter of a missing array has the type "array or None".

    Numba types both branches of `if weight is None`, so the one that uses the array must compile
    even when there is none.
    """


def views_of(row_values: RowValues) -> list[DatasetView]:
    """Return the views of `row_values` to try compiling a function for, in order."""
    view = DatasetView(
        label=row_values.label,
        weight=row_values.weight,
        group=row_values.group if row_values.group_order is None else False,
        init_score=row_values.init_score,
        extra_names=tuple(row_values.extra),
        extra_columns=tuple(row_values.extra.values()),
    )
    return [OptionalsView(*view), view]


def _is_view(named_tuple_type: Any) -> bool:
    return issubclass(named_tuple_type.instance_class, DatasetView)


def _overload_getter(field: str, dtype: Any) -> None:
    """Give views the method `get_<field>()`. `dtype` is that of the field's array."""
    position = DatasetView._fields.index(field)
    array_type = types.Array(dtype, 1, "C", readonly=True)

    @intrinsic
    def optional_none(typing_context: Any) -> Any:
        """Return None, with the type "array or None"."""

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return context.make_optional_none(builder, array_type)

        return types.Optional(array_type)(), codegen

    @overload_method(types.BaseNamedTuple, f"get_{field}")
    def choose_implementation(data):  # type: ignore[no-untyped-def]
        if not _is_view(data):
            return None
        if isinstance(data[position], types.Boolean):
            raise typing_error(f"calls get_group. {INTERLEAVED_MESSAGE}")
        if data.instance_class is OptionalsView and data[position] == types.none:
            return lambda data: optional_none()
        return lambda data: data[position]


_overload_getter("label", types.float64)
_overload_getter("weight", types.float64)
_overload_getter("init_score", types.float64)
_overload_getter("group", types.int64)


@overload_method(types.BaseNamedTuple, "get_field", prefer_literal=True)
def _overload_get_field(data, field_name):  # type: ignore[no-untyped-def]
    """Compile `get_field` for a constant name. As in LightGBM, "group" gives the boundaries."""
    if not _is_view(data):
        return None
    implementations = {
        "label": lambda data, field_name: data.get_label(),
        "weight": lambda data, field_name: data.get_weight(),
        "init_score": lambda data, field_name: data.get_init_score(),
        "group": lambda data, field_name: np.append(0, np.cumsum(data.get_group())),
    }
    return implementations.get(getattr(field_name, "literal_value", ""))


@overload_method(types.BaseNamedTuple, "num_data")
def _overload_num_data(data):  # type: ignore[no-untyped-def]
    if not _is_view(data):
        return None
    return lambda data: len(data.label)


@overload_method(types.BaseNamedTuple, "get_extra")
def _overload_get_extra(data, name):  # type: ignore[no-untyped-def]
    """Compile `get_extra` as a search by name at run time."""
    if not _is_view(data):
        return None
    column_types = data[DatasetView._fields.index("extra_columns")]
    if len(column_types) == 0:
        raise typing_error("calls get_extra, but the Dataset was given no extra=.")

    def get_extra(data, name):  # type: ignore[no-untyped-def]
        for position, column_name in enumerate(data.extra_names):
            if column_name == name:
                return data.extra_columns[position]
        raise KeyError("The Dataset has no extra column called " + name)

    return get_extra
