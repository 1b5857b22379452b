"""LightGBM-style functions of whole arrays, `f(preds, data)`, as Python or compiled."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.data.dataset import Dataset
from boostjit.data.targets import Targets
from boostjit.objectives.bound import LossError
from boostjit.objectives.compiler.callables import unwrap
from boostjit.objectives.compiler.dataset_view import views_of
from boostjit.objectives.compiler.errors import CompileError
from boostjit.objectives.compiler.program import Program, program_for
from boostjit.objectives.links import by_row
from boostjit.objectives.losses import NO_WEIGHTS, GradientSums, Loss
from boostjit.objectives.portable import Portable


class Jitted(Portable):
    """What `bj.jit` returns. Calling it runs the compiled code."""

    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function)
        self.function = function

    def __call__(self, *args: Any) -> Any:
        return self.frozen()(*args)

    def frozen(self) -> Callable[..., Any]:
        """Return the function with its globals, closure and helpers as they are now."""
        program = program_for(self.function, scalar=False, no_cpython_wrapper=False)
        return functools.partial(_call_compiled, program, {})

    def __repr__(self) -> str:
        return f"<compiled {self.function.__name__}>"


def _call_compiled(program: Program, known: dict[Any, Any], *args: Any) -> Any:
    """`known` remembers which view of each Dataset the function compiled for."""
    if not any(isinstance(arg, Dataset) for arg in args):
        return program.entry(args)(*args)
    at = next(position for position, arg in enumerate(args) if isinstance(arg, Dataset))
    targets = args[at]._targets
    first_error = None
    for view in [known[targets]] if targets in known else views_of(targets):
        arguments = (*args[:at], view, *args[at + 1 :])
        try:
            compiled = program.entry(arguments)
        except CompileError as error:
            first_error = first_error or error
            continue
        known[targets] = view
        return compiled(*arguments)
    assert first_error is not None
    raise first_error


def jit(function: Callable[..., Any]) -> Jitted:
    """Compile a LightGBM-style objective or metric unchanged, with the helpers that it calls.

    Compiled code can call `data.get_label()`, `get_weight()`, `get_group()`, `get_init_score()`,
    `get_extra(name)` and `num_data()`.

    Example:
        >>> def l2_loss(preds, data):
        ...     return preds - data.get_label(), np.ones_like(preds)
        >>> model = bj.train({}, bj.Dataset(*bj.datasets.load_tips()), fobj=bj.jit(l2_loss))
    """
    if isinstance(function, Jitted):
        return function
    if not isinstance(function, Portable):
        function = unwrap(function)
    if not isinstance(function, FunctionType):
        raise TypeError(
            f"bj.jit takes a function written with def or lambda, not {type(function).__name__}. "
            "Objectives made with @bj.loss or @bj.objective are compiled already."
        )
    return Jitted(function)


def prepare_array_function(function: Callable[..., Any]) -> tuple[str, Callable[..., Any]]:
    """Return the function's name, and the form of it to call for the length of one fit."""
    name = getattr(function, "__name__", type(function).__name__)
    is_compiled = isinstance(function, Jitted | Dispatcher)
    run = jit(function).frozen() if is_compiled else function

    def call(preds: Array, data: Dataset) -> Any:
        try:
            return run(preds, data)
        except Exception as error:
            if isinstance(error, TypeError | AttributeError) and "'Dataset'" in str(error):
                raise LossError(
                    f"`{name}` is called as in LightGBM, with `(preds, data)`, and raised "
                    f"{type(error).__name__} ({error}). Read the labels with data.get_label(), or "
                    "write it for one row, `(y, raw)`, under @bj.loss or @bj.metric."
                ) from error
            if is_compiled and not isinstance(error, CompileError):  # it has no traceback
                hint = " Without weights, get_weight() is None." if "got None" in str(error) else ""
                raise LossError(
                    f"`{name}` raised {type(error).__name__} ({error}).{hint}"
                ) from error
            raise

    return name, call


class ArrayLoss(Loss):
    """The function sees all rows, those of weight 0 too, and applies weights itself."""

    def __init__(
        self,
        function: Callable[..., Any],
        data: Dataset,
        targets: Targets,
        all_scores: Array,
    ) -> None:
        name, self._function = prepare_array_function(function)
        super().__init__(name, targets, len(all_scores))
        self._data, self._all_scores, self.weight = data, all_scores, NO_WEIGHTS

    def derivatives(
        self, raw: Array, grad: Array, hess: Array, outputs: range, pool: ThreadPool
    ) -> list[GradientSums]:
        preds = by_row(self._all_scores).copy()
        result = self._function(preds, self._data)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise LossError(
                f"`{self.name}` must return two arrays, (grad, hess). To give only one row's "
                "loss, decorate it with @bj.loss."
            )
        rows = slice(None) if self.targets.row_numbers is None else self.targets.row_numbers
        for what, given, out in zip(("gradient", "hessian"), result, (grad, hess), strict=True):
            values = np.asarray(given)
            if values.shape != preds.shape or values.dtype.kind not in "biuf":
                raise LossError(
                    f"`{self.name}` returned a {what} of shape {values.shape} and type "
                    f"{values.dtype}. It must hold numbers in the shape of `preds`, {preds.shape}."
                )
            out[:] = values[rows].T
        return self._weigh_all(grad, hess, outputs, pool)
