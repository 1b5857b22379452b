"""Calling one of the `loops` from a kernel, on a range of rows at a time."""

from typing import Any, NamedTuple

from boostjit._jit import Array, inline
from boostjit._jit.calls import RAISED, BoundCall, make_call
from boostjit._jit.intrinsics import data_address

# Positions among a loop's arguments.
_GRAD_OUT = 3
_HESS_OUT = 4
_START = 6
_STOP = 7


class RangeCallHandle(NamedTuple):
    """The words of a bound loop, and which of them `call_on_range` sets."""

    words: Array  # (threads, words) int64
    grad_word: int
    hess_word: int
    start_word: int
    stop_word: int


class RangeCall:
    """A loop of one output, bound to its labels and scores. `handle` is valid while this lives.

    Raises `UnsupportedArgumentError` if the function has a parameter that is a string.
    """

    def __init__(self, loop: Any, labels: Array, raw: Array, arguments: Any, num_threads: int):
        self.raw = raw
        # `raw` only lends its type and shape to the outputs, whose addresses each call replaces.
        self._call = BoundCall(loop).bind(num_threads, labels, raw, arguments, raw, raw, 0, 0, 0)
        positions = map(self._call.word_of, (_GRAD_OUT, _HESS_OUT, _START, _STOP))
        self.handle = RangeCallHandle(self._call.words, *positions)


@inline
def call_on_range(
    thread: int, handle: RangeCallHandle, start: int, grad: Array, hess: Array
) -> bool:
    """Write the derivatives of `len(grad)` rows from `start` on. Return False on an error."""
    words = handle.words[thread]
    # The loop writes row r to item r. So it is given addresses `start` items before the buffers.
    offset = start * grad.itemsize
    words[handle.grad_word] = data_address(grad) - offset
    words[handle.hess_word] = data_address(hess) - offset
    words[handle.start_word] = start
    words[handle.stop_word] = start + len(grad)
    return make_call(data_address(words)) != RAISED
