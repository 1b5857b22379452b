"""Compilation on a background thread, so that Ctrl-C is prompt and leaves Numba consistent.

If the caller's thread compiled, an interrupt would wait seconds for LLVM, could be swallowed by
one of llvmlite's callbacks, or could arrive while Numba fills its registries, which breaks Numba
for the rest of the process. Here the caller only waits. If it stops waiting, the compile is
cancelled between two of Numba's passes.
"""

import gc
import threading
import traceback
from collections.abc import Callable
from typing import Any

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from boostjit._jit.green_threads import threads_are_green

# How often a waiting thread calls `report_waiting`.
POLL_SECONDS = 0.05
# How long to wait for a cancelled compile. Most passes end sooner, and then no thread outlives
# the call.
_CANCEL_TIMEOUT_SECONDS = 0.2


class Cancelled(BaseException):
    """Raised to cancel work whose result is no longer needed.

    It is not an `Exception`, which Numba would catch and cache as the outcome of the compile.
    """


class _Waiter(threading.local):
    """Each thread's callback for the time that it waits for a compile or for other threads."""

    # Called every `POLL_SECONDS` with the dispatcher that is being compiled, or with None if there
    # is none, as when code is only loaded from disk. It may raise to end the wait.
    on_wait: Callable[[Any], None] | None = None


waiter = _Waiter()

# The dispatcher whose compiler passes are running. Numba's global lock allows one at a time.
_being_compiled: Any = None


def report_waiting() -> None:
    """Call the current thread's `waiter.on_wait`, if it has one."""
    if waiter.on_wait is not None:
        waiter.on_wait(_being_compiled)


def compile_in_background(dispatcher: Any, compile_or_load: Callable[[], Any]) -> Any:
    """Return `compile_or_load()`, which is run on a new thread on behalf of `dispatcher`."""
    if global_compiler_lock.is_locked() or _is_importing():
        # A new thread would deadlock, waiting for a lock that this thread holds.
        return compile_or_load()
    if threads_are_green():
        return compile_or_load()

    thread = _CompileThread(dispatcher, compile_or_load)
    try:
        thread.start()
        while not thread.done.wait(POLL_SECONDS):
            report_waiting()
    except BaseException:
        thread.is_cancelled = True
        if thread.is_alive():
            thread.join(_CANCEL_TIMEOUT_SECONDS)
        raise
    thread.join()
    if thread.error is not None:
        raise thread.error
    return thread.result


def _is_importing() -> bool:
    """Return whether the current thread is inside an import.

    Numba imports the module of the function that it compiles, and on any other thread that import
    would block until the one under way has ended.
    """
    frames = traceback.walk_stack(None)
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in frames)


class _CompileThread(threading.Thread):
    """A thread that runs one compile, stores its `result` or `error`, and then sets `done`."""

    def __init__(self, dispatcher: Any, compile_or_load: Callable[[], Any]) -> None:
        # Not a daemon, because a process that exits while LLVM is running can crash.
        super().__init__(name="boostjit-compile", daemon=False)
        self.dispatcher = dispatcher
        self.is_cancelled = False
        self.done = threading.Event()
        self.result: Any = None
        self.error: BaseException | None = None
        self._compile_or_load = compile_or_load

    def run(self) -> None:
        try:
            with global_compiler_lock:
                self.result = self._compile_without_gc()
        except BaseException as error:
            self.error = error
        finally:
            self.done.set()

    def _compile_without_gc(self) -> Any:
        """Compile with garbage collection paused.

        Numba creates millions of small objects, which the collector would scan again and again.
        """
        global _being_compiled
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return self._compile_or_load()
        finally:
            _being_compiled = None
            if was_enabled:
                gc.enable()


class _PassListener(event.Listener):
    """Before each of Numba's passes, stop a cancelled compile or record what is being compiled."""

    def on_start(self, _: Any) -> None:
        global _being_compiled
        thread = threading.current_thread()
        if isinstance(thread, _CompileThread):
            if thread.is_cancelled:
                raise Cancelled
            _being_compiled = thread.dispatcher

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:run_pass", _PassListener())
