"""The operations that expressions are made of, and building expressions from them."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from boostjit.objectives.autodiff import rules
from boostjit.objectives.autodiff.dual import Jet
from boostjit.objectives.autodiff.symbols import Symbol
from boostjit.objectives.tracing.graph import (
    Constant,
    Element,
    Expr,
    Node,
    Operation,
    Position,
    Primitive,
    postorder,
)

ZERO: Expr = Constant.of(0.0)
ONE: Expr = Constant.of(1.0)


def _arithmetic(function: Callable[..., Any]) -> Primitive:
    return Primitive(function, function, is_cheap=True)


def _piecewise_constant(function: Callable[..., Any], emit: Callable[..., Symbol]) -> Primitive:
    def rule(*arguments: Jet) -> Jet:
        return Jet(emit(*(each.value for each in arguments)))

    return Primitive(function, rule, has_gradient=False, is_cheap=True)


def _predicate(function: Callable[..., Any], emit: Callable[..., Symbol]) -> Primitive:
    return _piecewise_constant(function, lambda *values: emit(*values).select(1, 0))


def _rounding(function: Callable[..., Any]) -> Primitive:
    return _piecewise_constant(function, lambda x: x.call_llvm(function.__name__))


ADD = _arithmetic(operator.add)
SUBTRACT = _arithmetic(operator.sub)
MULTIPLY = _arithmetic(operator.mul)
DIVIDE = _arithmetic(operator.truediv)
NEGATIVE = _arithmetic(operator.neg)
WHERE = Primitive(np.where, rules.where, is_cheap=True)

LESS = _predicate(operator.lt, operator.lt)
LESS_EQUAL = _predicate(operator.le, operator.le)
EQUAL = _predicate(operator.eq, Symbol.equals)
AND = _predicate(np.logical_and, lambda a, b: ~(a.equals(0) | b.equals(0)))
OR = _predicate(np.logical_or, lambda a, b: ~(a.equals(0) & b.equals(0)))
NOT = _predicate(np.logical_not, lambda a: a.equals(0))

FLOOR = _rounding(np.floor)
CEIL = _rounding(np.ceil)
TRUNC = _rounding(np.trunc)
RINT = _rounding(np.rint)
FLOOR_DIVIDE = Primitive(np.floor_divide, rules.floor_divide, has_gradient=False)
STOP_GRADIENT = _piecewise_constant(operator.pos, lambda x: x)

# `a < b` for choosing between the two, as in `maximum`. A tie is broken as if the scores had moved
# a little, so all the pieces of a smooth formula like max(x, 0) + log1p(exp(−|x|)) agree on a side.
IS_BELOW = Primitive(
    operator.lt, lambda a, b: Jet(a.is_below(b).select(1, 0)), has_gradient=False, is_cheap=True
)
# The value of the first argument, with the derivatives of the second.
WITH_GRADIENT = Primitive(
    lambda value, _: value,
    lambda value, other: Jet(value.value, other.first, other.second),
    is_cheap=True,
)


def apply(primitive: Primitive, *arguments: Expr | float) -> Expr:
    """Return the expression `primitive(*arguments)`, simplified where constants allow."""
    exprs = tuple(each if isinstance(each, Expr) else constant(each) for each in arguments)
    values = [np.float64(each.value) for each in exprs if isinstance(each, Constant)]
    if len(values) == len(exprs):
        with np.errstate(all="ignore"):
            return constant(primitive.function(*values))
    if primitive is WHERE and isinstance(exprs[0], Constant):
        return exprs[1] if exprs[0].value else exprs[2]
    if primitive is WHERE and exprs[1] is exprs[2]:
        return exprs[1]
    neutral = {ADD: ZERO, SUBTRACT: ZERO, MULTIPLY: ONE, DIVIDE: ONE}.get(primitive)
    if exprs[-1] is neutral:
        return exprs[0]
    if exprs[0] is neutral and primitive in (ADD, MULTIPLY):
        return exprs[1]
    return Operation.of(primitive, exprs)


def constant(value: Any) -> Expr:
    return Constant.of(float(value))


def larger(a: Expr | float, b: Expr | float) -> Expr:
    """Return the larger of two lengths or positions."""
    return apply(WHERE, apply(LESS, a, b), b, a)


def smaller(a: Expr | float, b: Expr | float) -> Expr:
    """Return the smaller of two lengths or positions."""
    return apply(WHERE, apply(LESS, a, b), a, b)


def substitute(expr: Expr, by_axis: Mapping[int, Expr]) -> Expr:
    """Return `expr` with other expressions in the place of some axes' positions."""

    def changes(node: Node) -> bool:
        return isinstance(node, Expr) and not node.axes.isdisjoint(by_axis)

    new: dict[Node, Expr] = {}
    for node in postorder([expr], changes):
        if isinstance(node, Position):
            new[node] = by_axis[node.axis]
        elif isinstance(node, Operation):
            new[node] = apply(node.primitive, *(new.get(each, each) for each in node.arguments))
        else:
            assert isinstance(node, Element)
            new[node] = Element.of(node.buffer, tuple(new.get(each, each) for each in node.index))
    return new.get(expr, expr)
