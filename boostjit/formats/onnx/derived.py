"""Running the formulas of derived columns on a graph's tensors."""

from collections.abc import Callable

import numpy as np

from boostjit._jit import Array
from boostjit.encoding.derived import DerivedColumn
from boostjit.formats.onnx.graph import Graph, Tensor


def add_derived(graph: Graph, column: DerivedColumn, value_of: Callable[[int], Tensor]) -> Tensor:
    """Add the nodes that compute a derived column, given the tensor of each feature's values."""
    result = column.compute(lambda feature: _Value(graph, value_of(feature)), _Operations(graph))
    return str(result.tensor)


class _Value:
    """A tensor whose arithmetic adds nodes to its graph."""

    def __init__(self, graph: Graph, tensor: Tensor) -> None:
        self._graph = graph
        self.tensor = tensor

    def _apply(self, operator: str, other: "_Value | float") -> "_Value":
        operand = other.tensor if isinstance(other, _Value) else float(other)
        return _Value(self._graph, self._graph.op(operator, self.tensor, operand))

    def __add__(self, other: "_Value | float") -> "_Value":
        return self._apply("Add", other)

    def __sub__(self, other: "_Value | float") -> "_Value":
        return self._apply("Sub", other)

    def __mul__(self, other: "_Value | float") -> "_Value":
        return self._apply("Mul", other)

    def __truediv__(self, other: "_Value | float") -> "_Value":
        return self._apply("Div", other)


class _Operations:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def floor(self, value: _Value) -> _Value:
        return _Value(self._graph, self._graph.op("Floor", value.tensor))

    def clip(self, value: _Value, low: float, high: float, if_missing: float) -> _Value:
        op = self._graph.op
        known = op("Where", op("IsNaN", value.tensor), float(if_missing), value.tensor)
        return _Value(self._graph, op("Min", op("Max", known, float(low)), float(high)))

    def look_up(self, table: Array, position: _Value, if_missing: float) -> _Value:
        keys = np.arange(len(table) + 1, dtype=np.float64)  # one more, since there must be a key
        found = self._graph.look_up(position.tensor, keys, np.append(table, if_missing), if_missing)
        return _Value(self._graph, found)

    def finite_or_missing(self, value: _Value) -> _Value:
        return _Value(self._graph, self._graph.finite_or_nan(value.tensor))
