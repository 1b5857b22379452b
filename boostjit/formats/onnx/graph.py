"""Collecting the nodes and constants of an ONNX graph."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from boostjit._jit import Array

# The name of a value in the graph.
Tensor: TypeAlias = str
# A dimension is a size, or the name of one that is known only when the model runs.
Shape: TypeAlias = Sequence[int | str]

ROWS = "rows"
ML_DOMAIN = "ai.onnx.ml"
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")


class Graph:
    """An ONNX graph under construction."""

    def __init__(self, reserved_names: Iterable[str]) -> None:
        """`reserved_names` are kept for inputs, since all values of a graph share one namespace."""
        self.proto = onnx.GraphProto(name="boostjit")
        self._names = set(reserved_names)
        self._scalars: dict[str, Tensor] = {}

    def unique_name(self, wanted: str) -> str:
        """Reserve and return `wanted`, with underscores appended if it is taken."""
        while wanted in self._names:
            wanted += "_"
        self._names.add(wanted)
        return wanted

    def add_input(self, name: str, shape: Shape, description: str, *, is_text: bool) -> None:
        """Declare an input of strings or of doubles, under a reserved name."""
        element_type = onnx.TensorProto.STRING if is_text else onnx.TensorProto.DOUBLE
        self.proto.input.append(
            helper.make_tensor_value_info(name, element_type, shape, description)
        )

    def set_default(self, name: str, value: Array) -> None:
        """Make an input optional."""
        self.proto.initializer.append(numpy_helper.from_array(value, name))

    def add_output(self, wanted_name: str, value: Tensor, shape: Shape, description: str) -> None:
        """Declare an output of doubles."""
        name = self.unique_name(wanted_name)
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(
            helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, shape, description)
        )

    def op(self, operator: str, *operands: Any, **attributes: Any) -> Tensor:
        """Add a node, and return its first output.

        An operand is a tensor's name, or a number, list or array that becomes a constant. An
        attribute that is an array becomes a tensor, and a list of integers must be a `list`.
        """
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        name = self.unique_name(f"{operator}_{len(self.proto.node)}")
        node = self.proto.node.add(op_type=operator, name=name, input=inputs, output=[name])
        if operator in _ML_OPERATORS:
            node.domain = ML_DOMAIN
        if operator == "TopK":  # it must have a second output
            node.output.append(self.unique_name(f"{name}_indices"))
        node.attribute.extend(_attribute(key, value) for key, value in attributes.items())
        return name

    def stack(self, columns: Sequence[Tensor]) -> Tensor:
        """Return a matrix of shape (rows, columns), given tensors of shape (rows,)."""
        # Copying whole columns and then transposing is faster than interleaving them.
        as_rows = [self.op("Unsqueeze", column, [0]) for column in columns]
        return self.op("Transpose", self.op("Concat", *as_rows, axis=0), perm=[1, 0])

    def slice_columns(self, matrix: Tensor, start: int, stop: int) -> Tensor:
        """Return `matrix[:, start:stop]`."""
        return self.op("Slice", matrix, [start], [stop], [1])

    def finite_or_nan(self, values: Tensor) -> Tensor:
        """Return `values` with NaN in place of each infinity."""
        is_finite = self.op("Less", self.op("Abs", values), np.inf)
        return self.op("Where", is_finite, values, np.nan)

    def look_up(self, source: Tensor, keys: Array, values: Array, default: float) -> Tensor:
        """Return the value of each element's key, or `default` if it isn't among `keys`.

        The keys are distinct Python strings, int64 or float64, and there must be at least one.
        """
        attributes: dict[str, Any] = {
            "values_tensor": values,
            "default_tensor": np.array([default], values.dtype),
        }
        if keys.dtype == object:
            attributes["keys_strings"] = keys.tolist()
        else:
            attributes["keys_tensor"] = keys
        return self.op("LabelEncoder", source, **attributes)

    def _constant(self, value: Any) -> Tensor:
        """Return a constant. Python's integers become int64, and its floats doubles."""
        array = np.asarray(value)
        if not isinstance(value, np.ndarray) and array.dtype.kind == "i":
            array = array.astype(np.int64)
        if array.size > 1:
            return self._new_constant(array)
        key = f"{array.dtype} {array.tolist()!r}"
        if key not in self._scalars:
            self._scalars[key] = self._new_constant(array)
        return self._scalars[key]

    def _new_constant(self, array: Array) -> Tensor:
        name = self.unique_name(f"constant_{len(self.proto.initializer)}")
        self.proto.initializer.append(numpy_helper.from_array(array, name))
        return name


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, np.ndarray):
        return helper.make_attribute(name, numpy_helper.from_array(value))
    if isinstance(value, list) and isinstance(value[0], int):
        # `make_attribute` would test the type of each item, and the trees have millions.
        return onnx.AttributeProto(name=name, type=onnx.AttributeProto.INTS, ints=value)
    return helper.make_attribute(name, value)
