"""Automatic derivatives at isolated points where the loss is finite but its formula fails.

Examples are `sin(r) / r if abs(r) > 0 else 1.0` at r = 0, and `atan2` of two outputs that both
start at 0. Differentiating there gives 0/0. The right-hand derivatives are the limits of those to
the right, so they are taken at a slightly larger raw score.
"""

import math

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets, read_only
from boostjit.objectives.bound import BoundFunction
from boostjit.objectives.compiler.loops import autodiff_loop
from boostjit.objectives.function import FunctionSpec
from boostjit.objectives.verification.cases import Scale

# Near 0/0 a hessian's rounding error is about 1e-16 / shift², and its bias about the shift.
_SHIFT = 1e-5
_RELATIVE_SHIFT = 1e-12  # so that a huge score moves too


class RightLimitFunction(BoundFunction):
    """A loss inside `autodiff_loop`, which replaces NaN derivatives where the loss is finite."""

    def __init__(
        self,
        spec: FunctionSpec,
        targets: Targets,
        score_width: int,
        scale: Scale,
        value_function: BoundFunction,
    ) -> None:
        """`value_function` gives the loss itself."""
        super().__init__(spec, autodiff_loop, targets, score_width, scale, differentiate=True)
        self._value_function = value_function

    def run(self, raw: Array, grad: Array, hess: Array, output: int, start: int, stop: int) -> None:
        super().run(raw, grad, hess, output, start, stop)
        hessians = hess[output, start:stop]  # NaN wherever the gradient is, too
        if math.isnan(hessians.min(initial=0.0)):
            self._take_limits(raw, grad, hess, output, start + np.flatnonzero(np.isnan(hessians)))

    def _take_limits(self, raw: Array, grad: Array, hess: Array, output: int, rows: Array) -> None:
        """Compute the derivatives of `rows` again, to the right of their raw scores."""
        extra = {name: read_only(column[rows]) for name, column in self._targets.extra.items()}
        row_numbers = rows if self._targets.row_numbers is None else self._targets.row_numbers[rows]
        targets = Targets(
            self._targets.label[rows],
            extra=extra,
            row_numbers=row_numbers,
            table_rows=self._targets.table_rows,
        )
        scores = np.array(raw[:, rows], order="C")
        is_finite = np.isfinite(self._value_function.with_targets(targets).values(scores))

        scores[output] += np.maximum(_SHIFT, _RELATIVE_SHIFT * np.abs(scores[output]))
        grad_limit = np.empty_like(scores)
        hess_limit = np.empty_like(scores)
        function = self.with_targets(targets)
        BoundFunction.run(function, scores, grad_limit, hess_limit, output, 0, len(rows))
        grad[output, rows[is_finite]] = grad_limit[output, is_finite]
        hess[output, rows[is_finite]] = hess_limit[output, is_finite]
