"""NumPy's style on one row's scores: `np.exp(raw)`, `np.array(raw) - y`, `p / p.sum()`.

Numba's arrays hold only plain numbers, so an array of dual numbers is a type of our own, a vector.
Each result is allocated, which makes this style slower than a loop over the tuple.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    overload,
    register_model,
)

from boostjit import math as stable
from boostjit.objectives.autodiff.dual import REAL, dual
from boostjit.objectives.autodiff.registry import ELEMENTWISE, OPERATORS

_ITEMS = types.Array(dual, 1, "A")
_OPTIONS = {"jit_options": {"error_model": "numpy", "boundscheck": True, "_nrt": True}}
_COMPARISONS = {getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}


class VectorType(types.IterableType):
    dtype = dual
    mutable = True  # or Numba would turn `p /= total` into `p = p / total`

    def __init__(self) -> None:
        super().__init__(name="vector")

    @property
    def iterator_type(self) -> Any:
        return _ITEMS.iterator_type


vector = VectorType()


@register_model(VectorType)
class _VectorModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("items", _ITEMS)])


make_attribute_wrapper(VectorType, "items", "_items")


def holds_duals(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return dual in kind.types
    return isinstance(kind, types.List | VectorType) and kind.dtype == dual


def is_sequence(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return len(kind) > 0 and all(item == dual or isinstance(item, REAL) for item in kind)
    return isinstance(kind, types.List | VectorType) or getattr(kind, "ndim", 0) == 1


@intrinsic
def uniform(typing_context: Any, values: Any) -> Any:
    """Give a tuple's items one type, so that it can be looped over. Leave all else as it is."""
    result = values
    if isinstance(values, types.Tuple):
        result = types.UniTuple(typing_context.unify_types(*values), len(values))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, values, args[0])
        return context.cast(builder, args[0], values, result)

    return result(values), emit


def _allocator(result: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        from numba.np.arrayobj import _empty_nd_impl  # slow to import

        items = _empty_nd_impl(context, builder, array, args)._getvalue()
        return cgutils.make_anonymous_struct(builder, [items]) if result == vector else items

    return intrinsic(lambda _, size: (result(types.intp), emit))


empty_vector = _allocator(vector, _ITEMS.copy(layout="C"))
_empty_floats, _empty_truths = (_allocator(a, a) for a in (types.float64[::1], types.boolean[::1]))


@intrinsic
def _wrap(_: Any, items: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, items, args[0])
        return cgutils.make_anonymous_struct(builder, args)

    return vector(items), emit


@intrinsic
def _as_dual(_: Any, number: Any) -> Any:
    return dual(number), lambda c, builder, _, args: c.cast(builder, *args, number, dual)


@lower_builtin("getiter", VectorType)
def _iterate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    emit = context.get_function("getiter", signature.return_type(_ITEMS))
    return emit(builder, [builder.extract_value(args[0], 0)])


@overload(len, strict=False, **_OPTIONS)
def _len(values: Any) -> Any:
    return (lambda values: len(values._items)) if values == vector else None


@overload(operator.getitem, strict=False, **_OPTIONS)
def _getitem(values: Any, index: Any) -> Any:
    if values == vector and isinstance(index, types.SliceType):
        return lambda values, index: _wrap(values._items[index])
    if values == vector and isinstance(index, types.Integer):
        return lambda values, index: values._items[index]
    return None


@overload(operator.setitem, strict=False, **_OPTIONS)
def _setitem(values: Any, index: Any, item: Any) -> Any:
    def assign(values: Any, index: Any, item: Any) -> None:
        values._items[index] = _as_dual(item)

    is_number = item == dual or isinstance(item, REAL)
    return assign if values == vector and isinstance(index, types.Integer) and is_number else None


def _item(values: Any, k: int) -> Any:
    """Return item `k` of a sequence. A number stands for all of its items."""


@overload(_item, strict=False, **_OPTIONS)
def _compiled_item(values: Any, k: Any) -> Any:
    if is_sequence(values):
        return lambda values, k: uniform(values)[k]
    return lambda values, k: values


def _length(values: Any, known: int) -> Any:
    """Return a sequence's length, which must equal `known` unless that is −1."""


@overload(_length, strict=False, **_OPTIONS)
def _compiled_length(values: Any, known: Any) -> Any:
    def checked(values: Any, known: int) -> int:
        if known not in (-1, len(values)):
            raise ValueError("two arrays differ in length")
        return len(values)

    return checked if is_sequence(values) else lambda values, known: known


def _has_duals(kinds: tuple[Any, ...]) -> bool:
    return dual in kinds or any(map(holds_duals, kinds))


def _mapped(function: Any, kinds: tuple[Any, ...], *, in_place: bool) -> Any:
    """Return code that applies `function` item by item to arguments of these types."""
    numbers = empty_vector if _has_duals(kinds) else _empty_floats
    allocate = _empty_truths if function in _COMPARISONS else numbers

    def unary(a: Any) -> Any:
        out = allocate(len(a))
        for k in range(len(out)):
            out[k] = function(_item(a, k))
        return out

    def binary(a: Any, b: Any) -> Any:
        out = allocate(_length(a, _length(b, -1)))
        for k in range(len(out)):
            out[k] = function(_item(a, k), _item(b, k))
        return out

    def ternary(a: Any, b: Any, c: Any) -> Any:
        out = allocate(_length(a, _length(b, _length(c, -1))))
        for k in range(len(out)):
            out[k] = function(_item(a, k), _item(b, k), _item(c, k))
        return out

    def update(a: Any, b: Any) -> Any:
        out = empty_vector(_length(b, len(a)))  # `b` may overlap `a`
        for k in range(len(out)):
            out[k] = function(a[k], _item(b, k))
        for k in range(len(out)):
            a[k] = out[k]
        return a

    return update if in_place else (unary, binary, ternary)[len(kinds) - 1]


def _needs_mapping(kinds: tuple[Any, ...], *, tuples_count: bool) -> bool:
    """Leave plain arrays to Numba. An operator on a tuple means something else in Python."""
    sequences = [kind for kind in kinds if is_sequence(kind)]
    if not all(kind in sequences or kind == dual or isinstance(kind, REAL) for kind in kinds):
        return False
    has_array = any(isinstance(kind, types.Array | VectorType) for kind in sequences)
    has_tuple = any(isinstance(kind, types.BaseTuple | types.List) for kind in sequences)
    return (has_array and _has_duals(kinds)) or (has_tuple and tuples_count)


def _teach(function: Any, *, tuples_count: bool) -> None:
    in_place = function in OPERATORS and function.__name__.startswith("i")

    @overload(function, strict=False, **_OPTIONS)
    def on_sequences(*args: Any) -> Any:
        if len(args) > 3 or not _needs_mapping(args, tuples_count=tuples_count):
            return None
        if in_place and isinstance(args[0], types.Array):
            return None
        return _mapped(function, args, in_place=in_place and args[0] == vector)


for _function in OPERATORS:
    _teach(_function, tuples_count=False)
for _function in (*ELEMENTWISE, *(getattr(stable, name) for name in stable.__all__)):
    if _function is not stable.logsumexp:
        _teach(_function, tuples_count=True)
