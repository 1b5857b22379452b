"""Compiling on a thread of its own, so that Ctrl-C is prompt and can't leave Numba half updated.

On the caller's thread, an interrupt would wait seconds for LLVM, could be swallowed by one of
llvmlite's callbacks, or could strike while Numba fills its tables, which breaks it for good.
Here the caller only waits. If it gives up, the compile ends between two of Numba's passes.
"""

import gc
import threading
import traceback
from collections.abc import Callable
from typing import Any

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.2  # most passes end sooner, and then no thread outlives the call


class Abandoned(BaseException):
    """Nobody wants the result any more. Not an `Exception`, which Numba would catch and keep."""


class _Waiter(threading.local):
    # Called again and again while this thread waits. The argument is the dispatcher that is being
    # compiled, or None while code is only loaded from disk. It may raise, to stop waiting.
    on_wait: Callable[[Any], None] | None = None


waiter = _Waiter()
_being_compiled: Any = None


def report_waiting() -> None:
    if waiter.on_wait is not None:
        waiter.on_wait(_being_compiled)


class _Job(threading.Thread):
    def __init__(self, dispatcher: Any, work: Callable[[], Any]) -> None:
        # Not a daemon: a process that exits while LLVM is at work can crash.
        super().__init__(name="boostjit-compile", daemon=False)
        self.dispatcher, self._work, self.is_abandoned = dispatcher, work, False
        self.done = threading.Event()
        self.result: Any = None
        self.error: BaseException | None = None

    def run(self) -> None:
        global _being_compiled
        try:
            with global_compiler_lock:
                # Numba makes millions of small objects, and the collector would keep visiting them.
                was_collecting = gc.isenabled()
                gc.disable()
                try:
                    self.result = self._work()
                finally:
                    _being_compiled = None
                    if was_collecting:
                        gc.enable()
        except BaseException as error:
            self.error = error
        finally:
            self.done.set()


class _BeforeEachPass(event.Listener):
    def on_start(self, _: Any) -> None:
        global _being_compiled
        job = threading.current_thread()
        if isinstance(job, _Job):
            if job.is_abandoned:
                raise Abandoned
            _being_compiled = job.dispatcher

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:run_pass", _BeforeEachPass())


def compile_aside(dispatcher: Any, work: Callable[[], Any]) -> Any:
    """Return `work()`, which compiles or loads `dispatcher`."""
    if global_compiler_lock.is_locked() or _is_importing():  # the job would wait for our locks
        return work()
    job = _Job(dispatcher, work)
    try:
        job.start()
        while not job.done.wait(POLL_SECONDS):
            report_waiting()
    except BaseException:
        job.is_abandoned = True
        if job.is_alive():
            job.join(_GRACE_SECONDS)
        raise
    job.join()
    if job.error is not None:
        raise job.error
    return job.result


def _is_importing() -> bool:
    """Numba imports a function's module, and other threads wait for an import that is under way."""
    frames = traceback.walk_stack(None)
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in frames)
