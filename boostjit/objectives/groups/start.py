"""Preparing a group loss for its first round: undefined groups, a 0/0 start, and the intercept."""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit._warn import warn
from boostjit.objectives.bound import LossError
from boostjit.objectives.exact_sums import exact_mean
from boostjit.objectives.groups.jitter import Jitter, row_noise
from boostjit.objectives.groups.loss import AutodiffGroupLoss, Evaluation
from boostjit.objectives.links import raw_score_for
from boostjit.objectives.losses import GradientSums
from boostjit.objectives.roots import find_root, make_sums_exact

# The range of the noise that unties scores for a probe, as a share of a modest change of them.
_PROBE_RANGE = 1e-3
_WIDE_PROBE_RANGE = 0.1
# Jitter is needed if that noise changes the size of the gradients by more than this factor.
_MAX_GRADIENT_CHANGE = 8.0
# The loss jumps if far smaller noise changes it by this many times what the gradients explain.
_MIN_JUMP = 100.0
_JUMP_PROBE_RANGE = 1e-9
_ROUNDING = 1e-10  # of the total loss
# The scales, relative to the labels', among which the one with the lowest loss is sought.
_SCALES = 4.0 ** np.arange(-6, 7)
_NEAR_BEST = 0.02  # as a share of how far the loss falls at the best scale
_NEGLIGIBLE = 1e-7  # for |Σ grad| over Σ|grad|
# Beyond a true minimum, the loss rises again by at least this share of what it fell.
_MIN_RISE = 1e-3


class GroupStart:
    """Probes a loss near constant scores on top of `offset`, of shape (rows,)."""

    def __init__(self, loss: AutodiffGroupLoss, link: str, offset: Array, pool: ThreadPool) -> None:
        self._loss = loss
        self._link = link
        self._offset = offset
        self._pool = pool
        label = np.atleast_2d(loss.targets.label.T)[0]
        label = np.where(np.isfinite(label), label, 0.0)
        mean = exact_mean(label, loss.targets.weight, pool.comm)
        self._centred_label = label - mean
        self._deviation = exact_mean(np.abs(self._centred_label), None, pool.comm) or 1.0
        self._guess = raw_score_for(link, mean)
        self._noise = row_noise(len(label), pool.comm)
        # A modest change of the scores, whether or not they are in the labels' units.
        self._unit = min(1.0, self._deviation) if link == "identity" else 1.0
        self._probe_noise = _PROBE_RANGE * self._unit * self._noise

    def prepare(self, *, finds_intercept: bool) -> float:
        """Verify the loss and make it ready to train. Return its intercept, or 0 if unwanted."""
        self._loss.function.verify(self._guess + self._unit * self._noise)
        self._leave_out_undefined_groups()
        jitter = self._choose_jitter() if self._needs_jitter() else None
        if jitter is not None:
            self._offset = self._offset + _PROBE_RANGE * jitter.initial_range * self._noise
        intercept = self._find_intercept() if finds_intercept else 0.0
        self._loss.has_jumps = jitter is None and self._jumps_at(intercept)
        self._loss.typical_step = self._deviation if self._link == "identity" else 1.0
        self._loss.jitter = jitter
        return intercept

    def _needs_jitter(self) -> bool:
        """Tell whether the loss is well behaved near equal scores, but not at them."""
        # At 0, equal scores have a variance of exactly 0. Elsewhere it may be rounding error.
        tied = self._loss.evaluate(np.zeros(len(self._offset)), self._pool)
        untied = self._loss.evaluate(self._probe_noise, self._pool)
        sizes = (tied.sums.abs_grad, untied.sums.abs_grad)
        are_alike = tied.is_finite and max(sizes) <= _MAX_GRADIENT_CHANGE * min(sizes)
        # An epsilon in the divisor may hide the 0/0 from noise as small as that.
        apart = self._loss.evaluate(_WIDE_PROBE_RANGE * self._unit * self._noise, self._pool)
        has_shrunk = tied.sums.abs_grad > _MAX_GRADIENT_CHANGE * apart.sums.abs_grad
        return untied.is_finite and (has_shrunk or not are_alike)

    def _jumps_at(self, constant: float) -> bool:
        """Tell whether untying equal scores changes the loss far more than its gradient allows."""
        size = _JUMP_PROBE_RANGE * max(self._unit, abs(constant))
        tied = self._loss.evaluate(np.full(len(self._noise), constant), self._pool)
        untied = self._loss.evaluate(constant + size * self._noise, self._pool)
        explained = size * max(tied.sums.abs_grad, untied.sums.abs_grad)
        return abs(untied.total - tied.total) > _MIN_JUMP * explained + _ROUNDING * abs(tied.total)

    def _choose_jitter(self) -> Jitter:
        """Give the jitter the scale at which good predictions have the lowest loss, or else 1."""
        good = self._centred_label + self._deviation * self._noise
        found = [self._loss.total(self._guess + scale * good, self._pool) for scale in _SCALES]
        totals = np.nan_to_num(found, nan=np.inf, posinf=np.inf)
        fall = abs(self._loss.total(self._guess + self._probe_noise, self._pool) - totals.min())
        is_near_best = totals <= totals.min() + _NEAR_BEST * fall
        if is_near_best[-1] or not is_near_best.any():
            return Jitter(self._noise, 1.0, fades=self._link != "identity")
        return Jitter(self._noise, self._deviation * _SCALES[is_near_best].max(), fades=True)

    def _leave_out_undefined_groups(self) -> None:
        """Leave out groups such as those of one row, for a correlation, with a warning."""
        function = self._loss.function
        is_undefined = np.ones(len(function.group_weights), bool)
        for constant in (self._guess, 0.0):
            scores = self._offset + constant + self._probe_noise
            if is_undefined.any():
                is_undefined &= np.isnan(function.values(scores, self._pool))
        groups = np.flatnonzero(is_undefined)
        function.raise_python_errors(groups, scores)
        local_counts = np.array([len(groups), len(is_undefined)])
        num_undefined, num_groups = self._pool.comm.allreduce(local_counts)
        if num_undefined == num_groups:
            return  # the first round reports it
        self._loss.leave_out(is_undefined)
        if len(groups):
            warn(
                f"`{function.name}` is NaN on {num_undefined:,} of {num_groups:,} groups, such as "
                f"{function.describe_group(groups[0])}, so training leaves them out. Too few rows, "
                "equal labels or the mean of no rows can cause that. To handle them yourself, "
                "begin with a line like `if y.std() == 0: return 0.0`."
            )

    def _find_intercept(self) -> float:
        """Return the best constant score, or 0 if the loss has none."""
        starts = [each for each in (self._guess, 0.0) if self._evaluate(each).is_finite]
        if not starts:
            return 0.0
        fallback = starts[0] if self._depends_on_location() else starts[-1]
        if all(self._is_flat(each) for each in (*starts, starts[0] + self._unit)):
            return fallback
        start = min(starts, key=lambda constant: self._evaluate(constant).total)
        try:
            root = find_root(self._exact_sums, start, self._unit, self._loss.name)
        except LossError:
            return fallback
        return root if self._is_true_minimum(root, fallback) else fallback

    def _depends_on_location(self) -> bool:
        """Tell whether good predictions get worse when shifted up or down.

        The concordance correlation does, although it is the same for all constant scores.
        """
        if self._link != "identity":
            return False
        good = self._centred_label + self._deviation * self._noise
        lower, centred, higher = [
            self._loss.total(self._guess + shift + good, self._pool)
            for shift in (-self._deviation, 0.0, self._deviation)
        ]
        return min(lower, higher) - centred > _MIN_RISE * abs(centred)

    def _evaluate(self, constant: float) -> Evaluation:
        return self._loss.evaluate(self._offset + constant, self._pool)

    def _exact_sums(self, constant: float) -> GradientSums:
        """Return sums that don't depend on how the rows are divided among workers."""
        evaluation = self._evaluate(constant)
        if not evaluation.is_finite:
            return evaluation.sums._replace(abs_grad=np.nan)
        return make_sums_exact(evaluation.sums, evaluation.grad, evaluation.hess, self._pool.comm)

    def _is_flat(self, constant: float) -> bool:
        """Tell whether shifting all scores leaves the loss as it is here."""
        sums = self._evaluate(constant).sums
        return abs(sums.grad) <= _NEGLIGIBLE * sums.abs_grad

    def _is_true_minimum(self, root: float, fallback: float) -> bool:
        """Tell a minimum from a plateau, as of tanh(raw), on which no tree could learn anything."""
        at_root = self._evaluate(root).total
        fall = self._evaluate(fallback).total - at_root
        rise = self._evaluate(2 * root - fallback).total - at_root
        return fall >= 0 and not rise < _MIN_RISE * fall
