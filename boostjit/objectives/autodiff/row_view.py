"""A read-only view of one row's raw scores or labels, which stands in for a long tuple.

A tuple's length is part of its type, so each length needs its own compile, and one of hundreds
takes many seconds. A view's length is known only at run time. It supports `len`, indexing and
iteration. What a tuple could do beyond that, such as slicing or `+`, doesn't compile for a view,
and never means something else.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from boostjit.objectives.autodiff.dual import seed


class RowViewType(types.Sequence):
    """The Numba type of a view. `dtype` is float64, or `dual` for scores to differentiate."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"row({dtype})")

    @property
    def iterator_type(self) -> Any:
        return _IteratorType(self)


class _IteratorType(types.SimpleIteratorType):
    def __init__(self, view: RowViewType) -> None:
        self.view = view
        super().__init__(f"iter({view})", view.dtype)


@register_model(RowViewType)
class _RowViewModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        members = [
            ("data", types.CPointer(types.float64)),  # the address of the first item
            ("stride", types.intp),  # the bytes from one item to the next
            ("length", types.intp),
            ("output", types.intp),  # the item that is being differentiated, if any
        ]
        super().__init__(manager, numba_type, members)


@register_model(_IteratorType)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        members = [("view", numba_type.view), ("index", types.EphemeralPointer(types.intp))]
        super().__init__(manager, numba_type, members)


def make_row_view(builder: Any, array: Any, row: Any, output: Any) -> Any:
    """Return the LLVM value of a view of `array[:, row]`, given a C-ordered array's struct."""
    data = builder.gep(array.data, [row])
    stride = builder.extract_value(array.strides, 0)
    length = builder.extract_value(array.shape, 0)
    return cgutils.make_anonymous_struct(builder, [data, stride, length, output])


def _load_item(context: Any, builder: Any, view_type: RowViewType, value: Any, index: Any) -> Any:
    view = context.make_helper(builder, view_type, value)
    number = builder.load(cgutils.pointer_add(builder, view.data, builder.mul(index, view.stride)))
    if view_type.dtype == types.float64:
        return number
    return seed(context, builder, number, builder.icmp_signed("==", index, view.output))


@lower_builtin(len, RowViewType)
def _lower_len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.make_helper(builder, signature.args[0], args[0]).length


@lower_builtin(operator.getitem, RowViewType, types.Integer)
def _lower_getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    view_type, index_type = signature.args
    length = _lower_len(context, builder, signature, args)
    index = context.cast(builder, args[1], index_type, types.intp)
    index = builder.select(cgutils.is_neg_int(builder, index), builder.add(index, length), index)
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, length)):
        context.call_conv.return_user_exc(builder, IndexError, ("tuple index out of range",))
    return _load_item(context, builder, view_type, args[0], index)


@lower_builtin("getiter", RowViewType)
def _lower_iter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    return cgutils.make_anonymous_struct(builder, [args[0], index])


@lower_builtin("iternext", _IteratorType)
@iternext_impl(RefType.UNTRACKED)
def _lower_next(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    view_type = signature.args[0].view
    iterator = context.make_helper(builder, signature.args[0], args[0])
    length = context.make_helper(builder, view_type, iterator.view).length
    index = builder.load(iterator.index)
    has_item = builder.icmp_signed("<", index, length)
    result.set_valid(has_item)
    with builder.if_then(has_item):
        result.yield_(_load_item(context, builder, view_type, iterator.view, index))
        builder.store(cgutils.increment_index(builder, index), iterator.index)
