"""Warnings that point at the line in the user's code that caused them."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple, ParamSpec, TypeVar

from boostjit._log import registered_logger

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Notice(NamedTuple):
    """The text of a warning, in a form that can be sent to another thread or process."""

    message: str  # the cause and the cure, which tell one warning from another
    example: str = ""  # a sentence that may differ from one part of the data to the next


Handler = Callable[[Notice], object]

_handler: ContextVar[Handler | None] = ContextVar("warning_handler", default=None)


def warn(message: str, example: str = "") -> None:
    """Issue a UserWarning from the first caller outside boostjit, however deep the call is."""
    handler = _handler.get() or _issue
    handler(Notice(message, example))


@contextlib.contextmanager
def redirect_warnings(handler: Handler) -> Iterator[None]:
    """Pass what this thread gives to `warn` to `handler`, instead of issuing it."""
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


class OnceEach:
    """A handler that issues each message only once, with its first example."""

    def __init__(self) -> None:
        self._first: dict[str, Notice] = {}

    def __call__(self, notice: Notice) -> None:
        if self._first.setdefault(notice.message, notice) is notice:  # atomic, for threads
            _issue(notice)


def warn_once_each(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function, so that each call issues each message only once."""

    @functools.wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with redirect_warnings(OnceEach()):
            return function(*args, **kwargs)

    return wrapper


def _issue(notice: Notice) -> None:
    text = " ".join(filter(None, notice))
    if logger := registered_logger():
        logger.warning(text)
        return
    frame = inspect.currentframe()
    stacklevel = 1
    while frame is not None and _is_in_boostjit(frame):
        frame = frame.f_back
        stacklevel += 1
    warnings.warn(text, stacklevel=stacklevel)


def _is_in_boostjit(frame: FrameType) -> bool:
    module_name: str = frame.f_globals.get("__name__", "")
    return module_name.partition(".")[0] == "boostjit"
