"""A Dataset as compiled code sees it."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload_method

from boostjit._jit import Array
from boostjit.data.targets import Targets
from boostjit.objectives.compiler.errors import own_words


class DatasetView(NamedTuple):
    label: Array | None
    weight: Array | None
    group: Array | None
    init_score: Array | None
    extra_names: tuple[str, ...]
    extra_columns: tuple[Array, ...]


class OptionalsView(DatasetView):
    """Here a missing array is typed "an array or None".

    Numba types both branches of `if weight is None`, so the other one must make sense too.
    """


def views_of(targets: Targets) -> list[DatasetView]:
    """Return the views to try, in order."""
    extra = tuple(targets.extra), tuple(targets.extra.values())
    fields = targets.label, targets.weight, targets.group, targets.init_score, *extra
    return [OptionalsView(*fields), DatasetView(*fields)]


def _is_view(kind: Any) -> bool:
    return issubclass(kind.instance_class, DatasetView)


def _define_getter(field: str, dtype: Any) -> None:
    position = DatasetView._fields.index(field)
    maybe_array = types.Optional(types.Array(dtype, 1, "C", readonly=True))

    @intrinsic
    def absent(_: Any) -> Any:
        return maybe_array(), lambda c, builder, *_: c.make_optional_none(builder, maybe_array.type)

    @overload_method(types.BaseNamedTuple, f"get_{field}")
    def getter(data):  # type: ignore[no-untyped-def]
        if data.instance_class is OptionalsView and data[position] == types.none:
            return lambda data: absent()
        return (lambda data: data[position]) if _is_view(data) else None


for _field in ("label", "weight", "init_score"):
    _define_getter(_field, types.float64)
_define_getter("group", types.int64)


@overload_method(types.BaseNamedTuple, "get_field", prefer_literal=True)
def _get_field(data, field_name):  # type: ignore[no-untyped-def]
    getters = {
        "label": lambda data, field_name: data.get_label(),
        "weight": lambda data, field_name: data.get_weight(),
        "init_score": lambda data, field_name: data.get_init_score(),
        "group": lambda data, field_name: np.append(0, np.cumsum(data.group)),
    }
    return getters.get(getattr(field_name, "literal_value", "")) if _is_view(data) else None


@overload_method(types.BaseNamedTuple, "num_data")
def _num_data(data):  # type: ignore[no-untyped-def]
    return (lambda data: len(data.label)) if _is_view(data) else None


@overload_method(types.BaseNamedTuple, "get_extra")
def _get_extra(data, name):  # type: ignore[no-untyped-def]
    def find(data, name):  # type: ignore[no-untyped-def]
        for position, known in enumerate(data.extra_names):
            if known == name:
                return data.extra_columns[position]
        raise KeyError("The Dataset has no extra column called " + name)

    if _is_view(data) and not len(data[-1]):
        raise TypingError(own_words("calls get_extra, but the Dataset was given no extra=."))
    return find if _is_view(data) else None
