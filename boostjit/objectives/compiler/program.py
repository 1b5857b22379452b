"""Compiling a snapshot of a user's function, at most once for each fingerprint."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numba

from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.compiler.errors import explain
from boostjit.objectives.compiler.loops import Loop, Shape
from boostjit.objectives.compiler.snapshot import Snapshot

_REMEMBERED = 128
_programs: OrderedDict[str, "Program"] = OrderedDict()


class Program:
    """A function's snapshot, and the loops that have been compiled around it."""

    def __init__(self, function: Any, snapshot: Snapshot) -> None:
        self._name, self._snapshot = function.__name__, snapshot
        self._loops: dict[Any, Any] = {}
        self.needs_integers = False  # for parameters that are used as indices or counts
        # Our own source is part of the disk cache's stamp, so its functions can be kept there.
        is_ours = (function.__module__ or "").startswith("boostjit.")
        self._identity = f"{function.__module__}.{function.__qualname__}" if is_ours else None

    def loop(
        self, make: Callable[[Any, Shape], Loop], shape: Shape, example: tuple[Any, ...]
    ) -> Loop:
        """Return a loop that is compiled for arguments like `example`."""
        if (make, shape) not in self._loops:
            source = make(self._snapshot.function, shape)
            # The name becomes a symbol in the machine code, so it must tell loops apart.
            identity = make.__name__, shape, self._identity or self._snapshot.fingerprint
            source.__qualname__ = "loop_" + hashlib.sha256(repr(identity).encode()).hexdigest()[:24]
            self._loops[make, shape] = compile_lazily(
                source, cached=bool(self._identity), _nrt=True
            )
        return self._compile(self._loops[make, shape], example)

    def entry(self, example: tuple[Any, ...]) -> Any:
        """Return the function itself, compiled for arguments like `example`."""
        return self._compile(self._snapshot.function, example)

    def _compile(self, dispatcher: Any, example: tuple[Any, ...]) -> Any:
        try:
            signature = tuple(map(numba.typeof, example))
            if signature not in dispatcher.overloads:
                dispatcher.compile(signature)
        except Exception as error:
            raise explain(error, self._name, self._snapshot.files) from None
        return dispatcher


def program_for(function: Any, *, scalar: bool, **options: Any) -> Program:
    """Return the program for `function` with its globals, closure and helpers as they are now."""
    snapshot = Snapshot(function, scalar=scalar, **options)
    code = function.__code__
    key = f"{snapshot.fingerprint} {function.__module__} {function.__name__} {code.co_filename}"
    program = _programs.pop(key, None) or Program(function, snapshot)
    _programs[key] = program
    if len(_programs) > _REMEMBERED:
        _programs.popitem(last=False)
    return program
