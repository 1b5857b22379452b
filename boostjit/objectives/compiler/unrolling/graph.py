"""A graph of operations on single numbers. Booleans and integers are held as floats."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostjit.objectives.autodiff import rules
from boostjit.objectives.autodiff.dual import Jet
from boostjit.objectives.autodiff.lowering import Rule
from boostjit.objectives.autodiff.registry import RULES
from boostjit.objectives.compiler.errors import Untraceable

# The operations without operands. A node's `detail` has the input's place, or the constant.
INPUT = "input"
CONSTANT = "constant"
# Reads the item at its operand from `detail`, the bytes of a float64 array.
LOOKUP = "lookup"

_MAX_NODES = 50_000


def without_derivatives(x: Any) -> Any:
    """Return `x`. In a graph, the result counts as a constant."""
    return x


def sum_of_rows(x: Any) -> Any:
    """Return `x`. In a graph, this marks `x.sum()` of a single number."""
    return x


def mean_of_rows(x: Any) -> Any:
    """Return `x`. In a graph, this marks `x.mean()` of a single number."""
    return x


def _is_true(x: Jet) -> Any:
    return ~x.value.equals(0)


BOOLEAN_RULES: dict[Any, Rule] = {
    np.less: lambda x, y: x < y,
    np.less_equal: lambda x, y: x <= y,
    np.equal: lambda x, y: x.value.equals(y.value),
    np.logical_not: lambda x: x.value.equals(0),
    np.logical_and: lambda x, y: _is_true(x) & _is_true(y),
    np.logical_or: lambda x, y: _is_true(x) | _is_true(y),
    np.isnan: lambda x: ~x.value.equals(x.value),
    np.isinf: lambda x: abs(x.value).equals(math.inf),
    np.isfinite: lambda x: abs(x.value) < math.inf,
}
_PIECEWISE_CONSTANT_RULES: dict[Any, Rule] = {
    **BOOLEAN_RULES,
    np.floor: lambda x: Jet(x.value.floor()),
    np.ceil: lambda x: Jet(x.value.call_llvm("ceil")),
    np.trunc: lambda x: Jet(x.value.call_llvm("trunc")),
    np.rint: lambda x: Jet(x.value.call_llvm("rint")),
    np.floor_divide: rules.floor_divide,
    without_derivatives: lambda x: Jet(x.value),
}
_OWN_RULES = _PIECEWISE_CONSTANT_RULES | {
    max: rules.python_max,
    min: rules.python_min,
    sum_of_rows: lambda x: x,
    mean_of_rows: lambda x: x,
}


def rule_of(function: Any) -> Rule | None:
    """Return the rule of a function that can be an operation of a graph, or else None."""
    return _OWN_RULES.get(function) or RULES.get(function)


@dataclass(frozen=True, eq=False)
class Node:
    """One operation. A graph never has two equal nodes, so they are compared by identity."""

    operation: Any  # a function that has a rule, or INPUT, CONSTANT or LOOKUP
    operands: tuple["Node", ...]
    detail: Any
    position: int  # in the order of creation, in which operands come first
    has_derivatives: bool


class Graph:
    """The nodes of all the paths through one function."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def node(self, operation: Any, *operands: Node, detail: Any = None) -> Node:
        """Return the node of this operation, which is added if it is new."""
        # As text, NaN equals itself, and −0.0 doesn't equal 0.0.
        key = (operation, operands, repr(detail) if operation == CONSTANT else detail)
        if key not in self._nodes:
            if len(self._nodes) == _MAX_NODES:
                raise Untraceable(f"it takes over {_MAX_NODES:,} operations for each row")
            if operation == INPUT:
                has_derivatives = detail[0] == 1  # the scores are the second argument
            else:
                is_smooth = operation not in _PIECEWISE_CONSTANT_RULES
                has_derivatives = is_smooth and any(each.has_derivatives for each in operands)
            self._nodes[key] = Node(operation, operands, detail, len(self._nodes), has_derivatives)
        return self._nodes[key]

    def constant(self, number: Any) -> Node:
        return self.node(CONSTANT, detail=float(number))

    def select(self, condition: Node, if_true: Node, if_false: Node) -> Node:
        """Return the node of `if_true if condition else if_false`.

        A choice between f(a) and f(b) becomes f of a choice, so that f is computed only once.
        """
        shared = []
        while (place := _only_difference(if_true, if_false)) is not None:
            shared.append((if_true, place))
            if_true = if_true.operands[place]
            if_false = if_false.operands[place]
        if if_true is if_false:
            return if_true

        result = self.node(np.where, condition, if_true, if_false)
        for outer, place in reversed(shared):
            operands = (*outer.operands[:place], result, *outer.operands[place + 1 :])
            result = self.node(outer.operation, *operands, detail=outer.detail)
        return result


def _only_difference(one: Node, other: Node) -> int | None:
    """Return the place of the operand in which two nodes differ, if they differ in nothing else."""
    if (one.operation, one.detail) != (other.operation, other.detail):
        return None
    if len(one.operands) != len(other.operands):
        return None
    places = [k for k, operand in enumerate(one.operands) if operand is not other.operands[k]]
    return places[0] if len(places) == 1 else None


def needed_nodes(results: Iterable[Node]) -> list[Node]:
    """Return the nodes that `results` depend on, themselves included, with operands first."""
    found = set(results)
    unvisited = list(found)
    while unvisited:
        new = set(unvisited.pop().operands) - found
        found |= new
        unvisited += new
    return sorted(found, key=lambda node: node.position)
