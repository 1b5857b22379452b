"""Calls of compiled functions that are prepared in Python and made from compiled code.

Numba passes a function's arguments as a flat list of numbers and pointers. A `BoundCall` writes
that list to an array of 64-bit *words*, once:

    words   [ trampoline │ function │ first argument's words │ second argument's words │ … ]

The *trampoline* is a few instructions that load the words and call the function. So a kernel can
call any compiled function, a user's loss included, without the GIL and without being compiled for
that function's types. Arguments that stay the same are never converted again.
"""

import functools
import struct
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Self

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from boostjit._jit.decorators import Array

# A call's status. A function that returns an integer or a bool has that as its status.
RETURNED_NONE = 0
RAISED = -1

_TRAMPOLINE = 0
_FUNCTION = 1
_FIRST_ARGUMENT = 2
# An array's words are its owner and its Python object (both null here), its size, its item size,
# the address of its data, its shape and its strides.
_ARRAY_DATA = 4
_NUMBA_SUCCESS_CODES = (0, -2)  # for returning a value and for returning None
_WORDS_PER_CACHE_LINE = 8

_WORD = ir.IntType(64)
_TRAMPOLINE_TYPE = ir.FunctionType(_WORD, [_WORD.as_pointer()])


class UnsupportedArgumentError(TypeError):
    """An argument is not an array, a number, None or a tuple of those."""


class _Flat(NamedTuple):
    """An argument as the function receives it."""

    words: list[int]
    kinds: list[Hashable]  # enough to tell its Numba type, which takes far longer to find


class BoundCall:
    """A Numba function with its arguments, which kernels can call through `make_call`.

    `words` has a row for each thread. The rows are equal, unless a caller changes its own.
    The call keeps its arguments alive.
    """

    def __init__(self, function: Any) -> None:
        self.function = function
        self.words = np.empty((0, 0), np.int64)
        self._args: tuple[Any, ...] = ()
        self._kinds: list[list[Hashable]] = []
        self._starts: list[int] = []  # each argument's first word, and then the end

    def bind(self, num_threads: int, *args: Any) -> Self:
        """Set the arguments. Only those that aren't the same objects as before are converted."""
        if num_threads != len(self.words):
            return self._bind_all(num_threads, args)
        for index, old in enumerate(self._args):
            if args[index] is not old:
                flat = _flatten(args[index], _Flat([], []))
                if flat.kinds != self._kinds[index]:
                    return self._bind_all(num_threads, args)
                self.words[:, self._starts[index] : self._starts[index + 1]] = flat.words
        self._args = args
        return self

    def addresses(self) -> range:
        """Return the address of each thread's row of `words`, for `make_call`."""
        first = address_of(self.words)
        return range(first, first + self.words.nbytes, self.words.strides[0])

    def word_of(self, index: int) -> int:
        """Return which word holds an argument: a number itself, or an array's address."""
        is_array = isinstance(self._args[index], np.ndarray)
        return self._starts[index] + (_ARRAY_DATA if is_array else 0)

    def _bind_all(self, num_threads: int, args: tuple[Any, ...]) -> Self:
        flats = [_flatten(each, _Flat([], [])) for each in args]
        kinds = [flat.kinds for flat in flats]
        # The addresses are cached on the function, so that all its calls share them.
        entries = vars(self.function).setdefault("entry_addresses", {})
        key = tuple(map(tuple, kinds))
        if key not in entries:
            entries[key] = _find_entry(self.function, args, sum(len(f.words) for f in flats))

        row = list(entries[key])
        starts = [len(row)]
        for flat in flats:
            row += flat.words
            starts.append(len(row))
        # The padding keeps a thread that writes to its row off the cache lines of the next one's.
        words = np.zeros((num_threads, len(row) + _WORDS_PER_CACHE_LINE), np.int64)
        words[:, : len(row)] = row
        self.words = words
        self._args = args
        self._kinds = kinds
        self._starts = starts
        return self


class ThreadCall(BoundCall):
    """A `BoundCall` whose function takes the thread's number before the bound arguments."""

    def bind(self, num_threads: int, *args: Any) -> Self:
        return super().bind(num_threads, 0, *args)

    def _bind_all(self, num_threads: int, args: tuple[Any, ...]) -> Self:
        super()._bind_all(num_threads, args)
        self.words[:, _FIRST_ARGUMENT] = range(num_threads)
        return self


def address_of(array: Array) -> int:
    """Return the address of an array's first item."""
    return array.ctypes.data


def _flatten(value: Any, flat: _Flat) -> _Flat:
    """Append a value to `flat`, and return that."""
    words, kinds = flat
    kind: Any = type(value)
    if isinstance(value, np.ndarray):
        words += (0, 0, value.size, value.itemsize, address_of(value), *value.shape, *value.strides)
        flags = value.flags
        layout = (flags.c_contiguous, flags.f_contiguous, flags.writeable, flags.aligned)
        kinds.append((value.dtype, value.ndim, layout))
    elif isinstance(value, tuple):
        kinds.append((kind, len(value)))
        for item in value:
            _flatten(item, flat)
    elif isinstance(value, float):
        words += struct.unpack("q", struct.pack("d", value))
        kinds.append(float)
    elif value is None or (kind in (int, bool, np.int64, np.bool_) and -(2**63) <= value < 2**63):
        words.append(int(value or 0))
        kinds.append(kind)
    else:
        raise UnsupportedArgumentError(kind.__name__)
    return flat


def _find_entry(function: Any, args: tuple[Any, ...], num_words: int) -> tuple[int, int]:
    """Compile `function` for `args`, and return the addresses of its trampoline and its code."""
    signature = tuple(map(numba.typeof, args))
    if signature not in function.overloads:
        function.compile(signature)
    compiled = function.overloads[signature]
    description = compiled.fndesc
    function_type = compiled.target_context.call_conv.get_function_type(
        description.restype, description.argtypes
    )
    # Numba's first two arguments receive the result and any exception.
    parameters = [_WORD if each.is_pointer else each for each in function_type.args[2:]]
    assert len(parameters) == num_words
    has_result = description.restype != types.none
    with global_compiler_lock:
        engine = _compile_trampoline(tuple(parameters), has_result)
        return (
            engine.get_function_address("trampoline"),
            compiled.library.get_pointer_to_function(description.llvm_func_name),
        )


@functools.cache  # which also keeps the machine code alive
def _compile_trampoline(parameters: tuple[Any, ...], has_result: bool) -> Any:
    """Compile `int64 trampoline(int64 *words)` for functions with these LLVM parameter types."""
    module = ir.Module()
    module.triple = llvm.get_process_triple()
    trampoline = ir.Function(module, _TRAMPOLINE_TYPE, "trampoline")
    builder = ir.IRBuilder(trampoline.append_basic_block())

    def load(word: int, value_type: Any) -> Any:
        pointer = builder.gep(trampoline.args[0], [_WORD(word)])
        return builder.load(builder.bitcast(pointer, value_type.as_pointer()))

    result = builder.alloca(_WORD)
    builder.store(_WORD(0), result)  # a bool fills only the lowest byte
    exception = builder.alloca(_WORD)
    function_type = ir.FunctionType(ir.IntType(32), [result.type, exception.type, *parameters])
    arguments = [load(word, each) for word, each in enumerate(parameters, _FIRST_ARGUMENT)]
    function = load(_FUNCTION, function_type.as_pointer())
    code = builder.call(function, [result, exception, *arguments])
    has_returned = builder.or_(
        *(builder.icmp_signed("==", code, code.type(each)) for each in _NUMBA_SUCCESS_CODES)
    )
    status = builder.load(result) if has_result else _WORD(RETURNED_NONE)
    builder.ret(builder.select(has_returned, status, _WORD(RAISED)))

    machine = llvm.Target.from_triple(module.triple).create_target_machine(opt=0, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine)
    engine.finalize_object()
    return engine


def _make_call_codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    words = builder.inttoptr(args[0], _WORD.as_pointer())
    address = builder.load(builder.gep(words, [_WORD(_TRAMPOLINE)]))
    return builder.call(builder.inttoptr(address, _TRAMPOLINE_TYPE.as_pointer()), [words])


@intrinsic
def make_call(_: Any, address: Any) -> tuple[Any, Callable[..., Any]]:
    """Make the call whose row of `BoundCall.words` is at `address`, and return its status."""
    return types.int64(types.int64), _make_call_codegen
