"""A decorated function together with the rows that it will run on."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets, read_only
from boostjit.objectives.compiler.errors import CompileError
from boostjit.objectives.compiler.loops import Loop, Shape
from boostjit.objectives.compiler.program import program_for
from boostjit.objectives.function import DecoratedFunction


def describe_row(targets: Targets, raw: Array, row: int, what: str = "raw score") -> str:
    """Name a row by its place in the caller's table, with its label and score."""

    def show(values: Any) -> str:
        texts = [f"{value:.6g}" for value in np.atleast_1d(values)[:10]]
        return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"

    label = "" if targets.label is None else f"label {show(targets.label[row])}, "
    number = row if targets.row_numbers is None else targets.row_numbers[row]
    return f"row {number} ({label}{what} {show(raw[:, row])})"


class LossError(ValueError):
    """A loss or a metric went wrong on some row."""

    severity = np.inf  # where each of several machines blames its own worst row, the highest counts


@contextlib.contextmanager
def naming_the_round(number: int) -> Iterator[None]:
    """Add to a `LossError` when it happened. Rounds count from 1."""
    try:
        yield
    except LossError as error:
        when = f"In round {number}" if number else "At the start of round 1"
        error.args = (f"{when}: {error}",)
        raise


class BoundFunction:
    """Runs one of `compiler.loops` around a function. Scores have the shape (outputs, rows)."""

    def __init__(
        self,
        source: DecoratedFunction,
        make_loop: Callable[[Any, Shape], Loop],
        targets: Targets,
        score_width: int,
        *,
        differentiate: bool = False,
        bounds: Array | None = None,
    ) -> None:
        """With `bounds`, the first row of each group and then the end, the loop runs on groups."""
        assert targets.label is not None
        self._source, self._bounds = source, bounds
        is_column = tuple(name not in source._params for name in source._arguments)
        label_width = 0 if targets.label.ndim == 1 else targets.label.shape[1]
        self._shape = Shape(label_width, score_width, is_column, differentiate)
        self._make_loop = make_loop
        self._loop: Loop | None = None
        self._program = program_for(source.function, scalar=bounds is None)
        self._params = source._runtime_values(keep_integers=False)
        self._attach(targets)

    def _attach(self, targets: Targets) -> None:
        assert targets.label is not None
        self._targets = targets
        self._y = read_only(np.ascontiguousarray(np.atleast_2d(targets.label.T)))
        values = []
        for name in self._source._arguments:
            if name in self._params:
                values.append(self._params[name])
            elif name in targets.extra:
                values.append(targets.extra[name])
            else:
                raise ValueError(
                    f"`{self._source.name}` reads the column {name!r}, which this data lacks. Pass "
                    f"extra={{{name!r}: ...}}, or give `{name}` a default if it is a parameter."
                )
        self._arguments = tuple(values) if self._bounds is None else (self._bounds, tuple(values))

    def compile(self) -> Loop:
        """Compile now, rather than on first use."""
        if self._loop is None:
            # As floats, parameters keep one type through a sweep like 1, 1.5, 2.
            keep_integers = self._program.needs_integers
            try:
                self._loop = self._compile(keep_integers=keep_integers)
            except CompileError:
                if keep_integers or int not in map(type, self._source._params.values()):
                    raise
                self._loop = self._compile(keep_integers=True)
                self._program.needs_integers = True
        return self._loop

    def _compile(self, *, keep_integers: bool) -> Loop:
        self._params = self._source._runtime_values(keep_integers=keep_integers)
        self._attach(self._targets)
        scores = np.empty((1, 1))
        example = self._y, scores, self._arguments, scores, scores, 0, 0, 0
        return self._program.loop(self._make_loop, self._shape, example)

    def on(self, targets: Targets) -> Self:
        """Return the same compiled function on other rows. It shares the parameters' arrays."""
        self.compile()
        other = copy.copy(self)
        other._attach(targets)
        return other

    def run(
        self, raw: Array, first: Array, second: Array, output: int, start: int, stop: int
    ) -> None:
        loop = self._loop or self.compile()
        run = functools.partial(loop, self._y, raw, self._arguments, first, second, output)
        try:
            run(start, stop)
        except Exception as error:
            self._blame(error, start, stop, run, raw)

    def _blame(
        self, error: Exception, start: int, stop: int, run: Callable[[int, int], None], raw: Array
    ) -> NoReturn:
        """Find the first row, or group, that fails, by bisection."""
        while stop - start > 1:
            middle = (start + stop) // 2
            try:
                run(start, middle)
            except Exception:
                stop = middle
            else:
                start = middle
        if self._bounds is None:
            where = describe_row(self._targets, raw, start)
        else:
            where = (
                f"the group that begins at {describe_row(self._targets, raw, self._bounds[start])}"
            )
        raise LossError(
            f"`{self._source.name}` raised {type(error).__name__} ({error}) at {where}."
        ) from error
