"""Compiling a snapshot of a user's function, at most once for each fingerprint."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from typing import Any

import numba

from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.compiler.errors import (
    CompileError,
    Untraceable,
    translate_error,
    translate_tracing_error,
)
from boostjit.objectives.compiler.loops import ArgumentLayout, Loop
from boostjit.objectives.compiler.lru import LruCache
from boostjit.objectives.compiler.snapshot import Snapshot
from boostjit.objectives.compiler.unrolling import codegen, tracer

# One of the `*_loop` functions of `loops`.
LoopBuilder = Callable[[Any, ArgumentLayout], Loop]

_MAX_CACHED_PROGRAMS = 128
_SYMBOL_HASH_LENGTH = 24  # hexadecimal digits
# A graph with more nodes takes seconds to compile, so Numba, which keeps loops, is tried first.
_MAX_COMPACT_NODES = 500

_program_cache: LruCache["Program"] = LruCache(_MAX_CACHED_PROGRAMS)


class Program:
    """A function's snapshot, and the loops that have been compiled around it."""

    def __init__(self, function: Any, snapshot: Snapshot, options: dict[str, Any]) -> None:
        self._function = function
        self._options = options  # those that the snapshot was taken with
        self.snapshot = snapshot
        self._dispatchers: dict[tuple[LoopBuilder, ArgumentLayout], Any] = {}
        # The graphs that are used in the place of the snapshot, and the loops around them.
        self._traces: dict[Any, tracer.Trace] = {}
        self._unrolled_dispatchers: dict[Any, Any] = {}
        # The caller sets this once it finds that integer parameters can't be passed as floats,
        # because the function uses them as indices or counts.
        self.needs_integers = False
        # The caller's keys for the uses in which the compiled code has agreed with the Python.
        self.verified: set[Any] = set()

        # Only boostjit's own functions can be cached on disk, since the cache's folder is named
        # after boostjit's source. Their name then identifies their code.
        self.is_builtin = (function.__module__ or "").startswith("boostjit.")
        if self.is_builtin:
            self._code_id = f"{function.__module__}.{function.__qualname__}"
        else:
            self._code_id = snapshot.fingerprint

    def compile_loop(
        self, make_loop: LoopBuilder, layout: ArgumentLayout, example_args: tuple[Any, ...]
    ) -> Loop:
        """Return a loop around the function, compiled for the types of `example_args`.

        A user's row function is compiled by Numba, or else unrolled.
        """
        if self.is_builtin or not self._options["per_row"] or "integer_powers" in self._options:
            return self._compile_with_numba(make_loop, layout, example_args)
        call = tracer.describe_call(layout, example_args[2])
        if call not in self._traces and self.snapshot.prefers_unrolling:
            with contextlib.suppress(Exception):  # it is reported below, if Numba fails too
                trace = tracer.trace(self._function, call)
                if trace.is_complete and len(trace.nodes) <= _MAX_COMPACT_NODES:
                    self._traces[call] = trace
        if call not in self._traces:
            try:
                return self._compile_with_numba(make_loop, layout, example_args)
            except CompileError as error:
                self._traces[call] = self._trace_instead(call, error)

        key = (make_loop, layout, call)
        if key not in self._unrolled_dispatchers:
            function = codegen.as_intrinsic(self._traces[call], layout.differentiate)
            self._unrolled_dispatchers[key] = self._make_dispatcher(function, *key)
        return self._compile(self._unrolled_dispatchers[key], example_args)

    @property
    def is_unrolled(self) -> bool:
        """Whether it has been compiled from a graph, in which `y` and `raw` act as arrays."""
        return bool(self._traces)

    def _trace_instead(self, call: tracer.Call, numba_error: CompileError) -> tracer.Trace:
        """Trace the function that Numba has failed on, or raise the more telling of the errors."""
        try:
            return tracer.trace(self._function, call)
        except Untraceable as reason:
            note = f"It is limited to what Numba can compile, because {reason}."
            raise CompileError(f"{numba_error}\n{note}") from None
        except Exception as error:
            name = self._function.__name__
            raise translate_tracing_error(error, name, self.snapshot.source_files) from None

    def _compile_with_numba(
        self, make_loop: LoopBuilder, layout: ArgumentLayout, example_args: tuple[Any, ...]
    ) -> Loop:
        """Long tuples are passed as views, unless the function needs more than a view can do."""
        if layout.with_views() != layout:
            with contextlib.suppress(CompileError):
                return self._compile_with_numba(make_loop, layout.with_views(), example_args)
        key = (make_loop, layout)
        if key not in self._dispatchers:
            self._dispatchers[key] = self._make_dispatcher(self.snapshot.function, *key)
        try:
            return self._compile(self._dispatchers[key], example_args)
        except CompileError:
            if not self.snapshot.power_mode.has_widened:
                raise
        return self._with_integer_powers.compile_loop(make_loop, layout, example_args)

    def entry(self, example_args: tuple[Any, ...]) -> Any:
        """Return the function itself, compiled for the types of `example_args`."""
        try:
            return self._compile(self.snapshot.function, example_args)
        except CompileError:
            if not self.snapshot.power_mode.has_widened:
                raise
        return self._with_integer_powers.entry(example_args)

    def is_current(self, function: Any) -> bool:
        """Return whether the globals, closure and helpers of `function` are still those copied."""
        return Snapshot(function, **self._options).fingerprint == self.snapshot.fingerprint

    @functools.cached_property
    def _with_integer_powers(self) -> "Program":
        """The program to try if this one fails, since a power like `2**k` may be an index."""
        return program_for(self._function, **self._options | {"integer_powers": True})

    def _make_dispatcher(
        self, function: Any, make_loop: LoopBuilder, layout: ArgumentLayout, *variant: Any
    ) -> Any:
        """Build a loop as a Numba dispatcher, without compiling it yet."""
        loop = make_loop(function, layout)
        # Give each loop its own name, which becomes a symbol in the machine code and a cache key.
        identity = repr((make_loop.__name__, layout, self._code_id, *variant))
        digest = hashlib.sha256(identity.encode()).hexdigest()
        loop.__qualname__ = f"loop_{digest[:_SYMBOL_HASH_LENGTH]}"
        return compile_lazily(loop, cached=self.is_builtin, _nrt=True)

    def _compile(self, dispatcher: Any, example_args: tuple[Any, ...]) -> Any:
        """Return `dispatcher`, compiled for these types. Any failure is a `CompileError`."""
        try:
            signature = tuple(map(numba.typeof, example_args))
            if signature not in dispatcher.overloads:
                dispatcher.compile(signature)
        except Exception as error:
            name = self._function.__name__
            raise translate_error(error, name, self.snapshot.source_files) from None
        return dispatcher


def program_for(function: Any, **options: Any) -> Program:
    """Return the program for `function` with the current values of its globals and closure.

    An existing program is reused if neither those nor the helpers have changed. The options are
    those of `Snapshot`.
    """
    # A built-in's globals never change, and a snapshot costs as much as a few small trees.
    is_constant = function.__globals__.get("__name__", "").startswith("boostjit.")
    if is_constant and not function.__closure__:
        return _constant_program(function, **options)
    return _current_program(function, **options)


def _current_program(function: Any, **options: Any) -> Program:
    snapshot = Snapshot(function, **options)
    source_file = function.__code__.co_filename
    key = f"{snapshot.fingerprint} {function.__module__} {function.__name__} {source_file}"
    return _program_cache.get_or_make(key, lambda: Program(function, snapshot, options))


_constant_program = functools.lru_cache(_MAX_CACHED_PROGRAMS)(_current_program)
