"""The graph that tracing records: expressions of one number, and the buffers that they read.

An *expression* gives one element of an array, as a formula over its position. It takes no memory,
so `raw[:, None] - raw[None, :]` costs none until it is summed. A *buffer* is an array in memory.

All values are float64, lengths, positions and booleans too. Equal nodes are one object, so `is`
compares formulas, and a formula that the user wrote twice is computed once.
"""

import enum
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from boostjit._cached import cached_property
from boostjit._jit import Array

_nodes: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()


class Primitive(NamedTuple):
    """A function of numbers that compiled code has."""

    function: Callable[..., Any]  # the same in Python, for arguments that are constants
    rule: Callable[..., Any]  # emits its value and derivatives; see `autodiff.rules`
    has_gradient: bool = True
    is_cheap: bool = False  # computing it again costs no more than reading it from memory


@dataclass(frozen=True, eq=False)
class Node:
    """A node of the graph. Create one with `of`."""

    @classmethod
    def of(cls, *values: Any) -> Self:
        """Return the one node with these fields."""
        # As text, 0.0 and −0.0 differ, and NaN equals itself.
        key = (cls, *(repr(each) if isinstance(each, float) else each for each in values))
        node = _nodes.get(key)
        if node is None:
            node = _nodes[key] = cls(*values)
            # Fill the cached properties from the inputs' now, so that they never recurse deeply.
            node.axes, node.reads_scores, node.has_gradient, node.is_cheap  # noqa: B018
        return node

    @property
    def inputs(self) -> tuple["Node", ...]:
        return ()

    @cached_property
    def axes(self) -> frozenset[int]:
        """The axes whose positions the value depends on."""
        return frozenset().union(*(each.axes for each in self.inputs if isinstance(each, Expr)))

    @cached_property
    def reads_scores(self) -> bool:
        """Whether the value may change from one round to the next."""
        return any(each.reads_scores for each in self.inputs)

    @cached_property
    def has_gradient(self) -> bool:
        """Whether the derivatives with respect to the scores may be other than 0."""
        return False

    @cached_property
    def is_cheap(self) -> bool:
        """Whether computing the value again costs about as much as reading it from memory."""
        return True


class Expr(Node):
    """One number."""


Shape = tuple[Expr, ...]


class Buffer(Node):
    """An array in memory, in C order."""

    shape: Shape


# Expressions


@dataclass(frozen=True, eq=False)
class Constant(Expr):
    value: float


@dataclass(frozen=True, eq=False)
class GroupSize(Expr):
    """The number of rows in the group."""


@dataclass(frozen=True, eq=False)
class Position(Expr):
    """The element's position along an axis. As in broadcasting, axes count from the last."""

    axis: int

    @cached_property
    def axes(self) -> frozenset[int]:
        return frozenset([self.axis])


@dataclass(frozen=True, eq=False)
class Operation(Expr):
    primitive: Primitive
    arguments: tuple[Expr, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.arguments

    @cached_property
    def has_gradient(self) -> bool:
        return self.primitive.has_gradient and any(each.has_gradient for each in self.arguments)

    @cached_property
    def is_cheap(self) -> bool:
        varying = [each for each in self.arguments if each.axes]
        return self.primitive.is_cheap and all(each.is_cheap for each in varying)


@dataclass(frozen=True, eq=False)
class Element(Expr):
    """`buffer[index]`. An index out of range reads some other element, and never other memory."""

    buffer: Buffer
    index: tuple[Expr, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.buffer, *self.index)

    @cached_property
    def has_gradient(self) -> bool:
        return self.buffer.has_gradient


# Buffers

GROUP_SIZE = GroupSize.of()


@dataclass(frozen=True, eq=False)
class Scores(Buffer):
    """The group's raw scores, or a metric's predictions."""

    shape = (GROUP_SIZE,)
    reads_scores = True
    has_gradient = True


@dataclass(frozen=True, eq=False)
class Column(Buffer):
    """The group's labels or weights, or its part of a column of `extra`."""

    number: int
    shape = (GROUP_SIZE,)


@dataclass(frozen=True, eq=False)
class Table(Buffer):
    """A parameter or a constant array. It is passed at run time, so new values need no compile."""

    shape: Shape
    name: str  # keeps two parameters apart even while their values are equal
    data: bytes

    @property
    def values(self) -> Array:
        return np.frombuffer(self.data)


class Combine(enum.Enum):
    """How a `Loop` combines the values that go to one element."""

    SET = enum.auto()  # each element gets exactly one value
    ADD = enum.auto()
    MAX = enum.auto()

    @property
    def identity(self) -> float:
        """The value that leaves a sum or a maximum unchanged."""
        return -np.inf if self is Combine.MAX else 0.0


@dataclass(frozen=True, eq=False)
class Loop(Buffer):
    """The result of `result[target] += value`, for every position in `domain`.

    This one form covers copies, sums along any axes, and `bincount`. Its derivative is a loop over
    the same domain, which adds to the gradient of each element that `value` reads.
    """

    shape: Shape
    domain: Shape
    target: tuple[Expr, ...]
    value: Expr
    combine: Combine
    passes_hessian: bool = True  # whether the loss's hessian by this buffer is passed on

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (*self.shape, *self.domain, *self.target, self.value)

    @cached_property
    def has_gradient(self) -> bool:
        return self.combine is not Combine.MAX and self.value.has_gradient


class ScanKind(enum.Enum):
    CUMSUM = enum.auto()
    RUNNING_ARGMAX = enum.auto()
    ARGSORT = enum.auto()


@dataclass(frozen=True, eq=False)
class Scan(Buffer):
    """The result of an algorithm that goes through the last axis of `source` in order."""

    shape: Shape
    kind: ScanKind
    source: Buffer

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.source,)

    @cached_property
    def has_gradient(self) -> bool:
        return self.kind is ScanKind.CUMSUM and self.source.has_gradient


@dataclass(frozen=True, eq=False)
class Derivative(Buffer):
    """The loss's gradient (order 1) or hessian (order 2) by each element of a buffer."""

    buffer: Buffer
    order: int

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return self.buffer.shape


def positions(ndim: int) -> tuple[Expr, ...]:
    """Return the index of an array's own element, from its first axis to its last."""
    return tuple(Position.of(axis) for axis in reversed(range(ndim)))


def postorder(
    roots: Iterable[Node], follow: Callable[[Node], bool] = lambda node: True
) -> list[Node]:
    """Return the nodes that `roots` need, each after its inputs, and only those that `follow`."""
    ordered: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, has_inputs_listed = stack.pop()
        if has_inputs_listed:
            ordered.append(node)
        elif node not in seen and follow(node):
            seen.add(node)
            stack.append((node, True))
            stack.extend((each, False) for each in reversed(node.inputs))
    return ordered


def elements_in(roots: Iterable[Expr]) -> list[Element]:
    """Return the elements of buffers that these expressions read."""
    nodes = postorder(roots, lambda node: isinstance(node, Expr))
    return [node for node in nodes if isinstance(node, Element)]


def follows_group_size(length: Expr) -> bool:
    """Tell whether a length depends on the group's size, and on none of its values."""
    nodes = postorder([length])
    return GROUP_SIZE in nodes and not any(isinstance(node, Buffer) for node in nodes)


def describe(roots: Iterable[Node]) -> tuple[Any, ...]:
    """Return a key that is equal for graphs that differ only in the values of their tables."""
    numbers: Mapping[Node, int] = {node: k for k, node in enumerate(postorder(roots))}

    def key_of(value: Any) -> Any:
        if isinstance(value, Node):
            return numbers.get(value) if value in numbers else repr(value)
        if type(value) is tuple:
            return tuple(map(key_of, value))
        return repr(value) if isinstance(value, float) else value

    return tuple(
        (type(node), *(key_of(getattr(node, f.name)) for f in fields(node) if f.name != "data"))
        for node in numbers
    )
