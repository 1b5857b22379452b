"""Finding the intercept: the constant raw scores at which the gradients sum to zero.

The sums are exact, so the result is the same however the rows are divided among workers.
"""

import contextlib
import math
from functools import partial

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.objectives.bound import LossError
from boostjit.objectives.constants import ConstantSearch
from boostjit.objectives.exact_sums import exact_mean
from boostjit.objectives.finite_start import FiniteStartSearch
from boostjit.objectives.intercept_guesses import InterceptGuesses
from boostjit.objectives.losses import GradientSums, RowLoss
from boostjit.objectives.roots import ROOT_TOLERANCE, find_root, imbalance, is_root, make_sums_exact
from boostjit.objectives.spec import ObjectiveSpec

# Several outputs are solved by coordinate descent. It stops early, since trees correct the rest.
_MAX_SWEEPS = 20
_SWEEP_TOLERANCE = 1e-6
_NUDGES = (1e-3, -1e-3, 1e-2, -1e-2, 0.1, -0.1)  # tried for an output that has no gradient
# A distribution's parameter may be best at infinity, as a Student's t's degrees of freedom are on
# light tails. It stops where a step of 1 gains less than this, and less than this share of the step
# before. Further out, no tree could bring it back.
_PLATEAU_GAIN = 1e-4
_PLATEAU_DECAY = 0.6
_PLATEAU_STEPS = range(5, 30)


def find_intercept(
    objective: ObjectiveSpec, loss: RowLoss, offset: Array, pool: ThreadPool
) -> Array:
    """Return each output's best constant, on top of `offset`, of shape (outputs, rows)."""
    return _InterceptSearch(objective, loss, offset, pool).run()


class _InterceptSearch:
    def __init__(
        self, objective: ObjectiveSpec, loss: RowLoss, offset: Array, pool: ThreadPool
    ) -> None:
        self._loss = loss
        self._link = objective.link_for(loss.num_outputs)
        self._init = objective.initial_scores(loss.num_outputs)
        self._offset = offset
        self._has_output_per_class = objective.has_output_per_class
        is_distribution = bool(objective.support or objective.output_names) and len(self._link) > 1
        self._avoids_plateaus = is_distribution and loss.has_loss
        # Such a loss may be flat or infinite outside a support that moves with its outputs.
        has_options = bool(objective.support or objective.init or objective.constant)
        self._checks_loss = has_options and len(self._link) > 1 and loss.uses_autodiff
        self._pool = pool
        self._comm = pool.comm
        self._guesses = InterceptGuesses(
            loss.targets, self._link, pool.comm, has_output_per_class=self._has_output_per_class
        )
        self._raw = offset.copy()
        self._grad = np.empty_like(offset)
        self._hess = np.empty_like(offset)

    def run(self) -> Array:
        """Start from the labels' mean, which is exact for most built-ins, and refine if needed."""
        intercept = self._with_init(self._guesses.from_mean())
        all_sums = self._sums_at(intercept)
        if not all(map(is_root, all_sums)):
            # With a loss that isn't convex, the starting point decides which minimum is found.
            median = self._guesses.from_median()
            guesses = [intercept, median, np.zeros(len(self._link))]
            if self._checks_loss and not self._has_output_per_class:
                guesses += self._guesses.with_scales(median)
            intercept = min(map(self._with_init, guesses), key=self._cost)
            if self._cost(intercept) == math.inf:
                intercept = self._finite_start(intercept)
            all_sums = self._sums_at(intercept)
        for output, sums in enumerate(all_sums):
            if not sums.is_finite:
                raise self._loss.non_finite_error(self._raw, self._grad[output], self._hess[output])

        flat_outputs = [output for output, sums in enumerate(all_sums) if sums.abs_grad == 0]
        intercept = self._descend_inside_support(intercept, all_sums)
        if self._loss.uses_autodiff:
            for output in flat_outputs:
                intercept = self._leave_flat_point(intercept, output)
        return intercept

    def _descend_inside_support(self, start: Array, all_sums: list[GradientSums]) -> Array:
        """Descend, and start again from a better point if that runs into the edge of a support."""
        if len(start) == 1 or all(map(is_root, all_sums)) or self._cost(start) == math.inf:
            return self._descend(start, all_sums)
        with contextlib.suppress(LossError):
            intercept = self._descend(start.copy(), all_sums)
            if self._cost(intercept) < math.inf:
                return intercept
        start = self._finite_start(start)
        intercept = self._descend(start.copy(), self._sums_at(start))
        return min(intercept, start, key=self._cost)

    def _finite_start(self, guess: Array) -> Array:
        search = FiniteStartSearch(self._loss, self._link, self._offset, self._mean)
        return search.run(guess, fixed_outputs=self._init)

    def _with_init(self, guess: Array) -> Array:
        """Return a guess with the objective's own starting values in it."""
        return np.array([self._init.get(output, score) for output, score in enumerate(guess)])

    def _descend(self, intercept: Array, all_sums: list[GradientSums]) -> Array:
        """Solve for one output at a time, starting from `intercept`, whose sums are `all_sums`."""
        for sweep in range(_MAX_SWEEPS if len(self._link) > 1 else 1):
            tolerance = _SWEEP_TOLERANCE if sweep else ROOT_TOLERANCE
            previous = intercept.copy()
            for output, sums in enumerate(all_sums):
                if not is_root(sums, tolerance):
                    intercept[output] = self._improve_output(intercept, output)
            if np.allclose(intercept, previous, rtol=_SWEEP_TOLERANCE, atol=0):
                break
            all_sums = self._sums_at(intercept)
        return intercept

    def _leave_flat_point(self, intercept: Array, output: int) -> Array:
        """Move an output that has no gradient on any row, if a nearby constant is better.

        That happens where a loss squares the output, or has a branch for the limit at 0, as the
        generalized extreme value distribution does for its shape. No tree could move it.
        """
        if self._sums_at(intercept)[output].abs_grad > 0:
            return intercept
        unit = np.arange(len(intercept)) == output
        nudged = min([intercept + nudge * unit for nudge in _NUDGES], key=self._cost)
        if self._cost(nudged) >= self._cost(intercept):
            return intercept
        all_sums = self._sums_at(nudged)
        return min(nudged, self._descend(nudged.copy(), all_sums), key=self._cost)

    def _improve_output(self, intercept: Array, output: int) -> float:
        """Return a better constant for one output: its root, unless that has a higher loss."""
        start = float(intercept[output])
        if not self._checks_loss:
            return self._solve_output(output, start)
        num_flat = self._count_flat_rows(self._raw)

        def drops_no_rows(raw: Array) -> bool:
            return self._count_flat_rows(raw) <= num_flat

        weight = self._loss.targets.weight
        search = ConstantSearch(self._loss, weight, self._link, self._pool, drops_no_rows)
        rough = start + search.best_shift(self._raw, output)
        self._set_constant(output, rough)
        rough_loss = self._mean_loss()
        root = self._solve_output(output, rough)
        is_as_good = self._mean_loss() <= rough_loss + 2 * _PLATEAU_GAIN  # short of a plateau
        if is_as_good and drops_no_rows(self._raw):
            return root
        self._set_constant(output, rough)
        return rough

    def _count_flat_rows(self, raw: Array) -> int:
        """Count the rows on which the first output has no effect, as outside a clipped support.

        A few such rows may cost less than fitting them, but no tree could bring them back.
        """
        grad, hess = self._loss.derivatives_or_nan(raw, range(1))
        return sum(self._comm.allgather(int(((grad[0] == 0) & (hess[0] == 0)).sum())))

    def _mean_loss(self) -> float:
        """Return the mean loss at the current scores, or infinity if it isn't finite."""
        mean_loss = self._mean(self._loss.values(self._raw))
        return mean_loss if math.isfinite(mean_loss) else math.inf

    def _solve_output(self, output: int, start: float) -> float:
        """Move one output's constant to its root, with the other outputs held fixed."""
        in_label_units = self._link[output] in ("identity", "sorted")
        scale = self._label_scale() if in_label_units else 1.0
        root = find_root(partial(self._sums_along, output), start, scale, self._loss.name)
        if self._avoids_plateaus and (output > 0 or not in_label_units):
            with contextlib.suppress(LossError):  # the way there may lead outside the loss's domain
                root = self._stop_before_plateau(output, root)
        self._set_constant(output, root)
        return root

    def _stop_before_plateau(self, output: int, root: float) -> float:
        """Return the point on the way from 0 to a far `root` where the loss levels off, if any."""
        losses: list[float] = []
        for distance in _PLATEAU_STEPS:
            if distance + 1 >= abs(root):
                break
            score = math.copysign(distance, root)
            self._set_constant(output, score)
            losses.append(self._mean_loss())
            if len(losses) >= 3:
                previous_gain = losses[-3] - losses[-2]
                gain = losses[-2] - losses[-1]
                if 0 <= gain < min(_PLATEAU_GAIN, _PLATEAU_DECAY * previous_gain):
                    return score - math.copysign(1, root)
        return root

    def _set_constant(self, output: int, constant: float) -> None:
        np.add(self._offset[output], constant, out=self._raw[output])

    def _sums_at(self, intercept: Array) -> list[GradientSums]:
        np.add(self._offset, intercept[:, None], out=self._raw)
        return self._exact_sums(range(len(intercept)))

    def _sums_along(self, output: int, constant: float) -> GradientSums:
        self._set_constant(output, constant)
        return self._exact_sums(range(output, output + 1))[0]

    def _exact_sums(self, outputs: range) -> list[GradientSums]:
        rounded = self._loss.derivatives(self._raw, self._grad, self._hess, outputs, self._pool)
        return [
            make_sums_exact(sums, self._grad[output], self._hess[output], self._comm)
            for output, sums in zip(outputs, rounded, strict=True)
        ]

    def _mean(self, values: Array) -> float:
        return exact_mean(values, self._loss.targets.weight, self._comm)

    def _cost(self, intercept: Array) -> float:
        """Return the mean loss, or how far the gradients are from zero if they are hand-written."""
        all_sums = self._sums_at(intercept)
        if not all(sums.is_finite for sums in all_sums):
            return math.inf
        if not self._loss.uses_autodiff:
            return sum(map(imbalance, all_sums))
        return self._mean_loss()

    def _label_scale(self) -> float:
        """Return 1, or less for tiny labels, since a root's precision is relative to this."""
        label = np.nan_to_num(self._loss.targets.label, posinf=0.0, neginf=0.0)
        magnitudes = np.abs(np.atleast_2d(label.T)).max(axis=0)
        return min(1.0, 1e6 * exact_mean(magnitudes, None, self._comm) or 1.0)
