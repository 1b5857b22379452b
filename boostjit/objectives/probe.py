"""What can be learnt about a loss's shape from a few of its rows."""

import numpy as np

from boostjit._jit import Array
from boostjit.objectives.bound import LossError
from boostjit.objectives.losses import RowLoss

_PROBE_ROWS = 2000


class Probe:
    def __init__(self, loss: RowLoss, raw: Array) -> None:
        rows = np.arange(0, raw.shape[1], 1 + raw.shape[1] // _PROBE_ROWS)
        self._loss, self._raw = loss.take(rows), np.ascontiguousarray(raw[:, rows])
        self._grad, self._hess = self._at(self._raw)

    def _at(self, raw: Array) -> tuple[Array, Array]:
        grad, hess = np.empty_like(raw), np.empty_like(raw)
        try:
            self._loss.unweighted(raw, grad, hess, range(len(raw)), 0, raw.shape[1])
        except LossError:  # training may never come here, and will report it if it does
            grad[:] = hess[:] = np.nan
        return grad, hess

    def mean_curvature(self) -> float:
        return float(np.abs(self._hess).mean())

    def overshoot(self) -> float:
        """Return how many times longer a typical row's Newton step is than the way to its label."""
        label = self._loss.targets.label
        if label is None or label.shape != self._raw[0].shape or not (self._hess[0] > 0).all():
            return 0.0
        with np.errstate(all="ignore"):
            step = np.median(np.abs(self._grad[0] / self._hess[0]))
        return float(step / max(1.0, np.abs(label - self._raw[0]).mean()))

    def _reach(self) -> Array:
        assert self._loss.targets.label is not None
        return np.asarray(1 + np.abs(self._raw) + np.abs(self._loss.targets.label).max())

    def require_slope(self) -> None:
        shifts = (-2, -0.01, 0.01, 2)
        elsewhere = (self._at(self._raw + shift * self._reach())[0] for shift in shifts)
        if not (self._grad.any() or self._hess.any() or any(grad.any() for grad in elsewhere)):
            raise LossError(
                f"The gradient of `{self._loss.name}` is 0 wherever it was tried, so nothing can "
                "be learnt. A loss must change gradually with `raw`: in the place of a comparison "
                "or a rounding, use something like bj.math.sigmoid."
            )

    def has_constant_hessian(self) -> bool:
        reach = self._reach()
        reach[1:] = 0  # moving all scores together would leave a softmax as it is
        return all(
            np.array_equal(self._at(self._raw + shift * reach)[1], self._hess) for shift in (-2, 2)
        )

    def require_rising_gradient(self) -> None:
        """A positive hessian with a falling gradient means swapped arguments or a wrong sign."""
        label = self._loss.targets.label
        assert label is not None
        changes = []
        for centre in [self._raw] + ([label[None]] if label.shape == self._raw.shape[1:] else []):
            nudge = np.zeros_like(self._raw)
            nudge[0] = 1e-3 * (1 + np.abs(centre[0]))
            with np.errstate(all="ignore"):
                change = self._at(centre + nudge)[0][0] - self._at(centre - nudge)[0][0]
            changes.append(change[self._hess[0] > 0])
        if (np.concatenate(changes) < 0).any() and not (np.concatenate(changes) > 0).any():
            name = self._loss.name
            raise LossError(
                f"The hessian of `{name}` is positive, but its gradient falls as `raw` rises. Its "
                f"arguments may be swapped or the gradient's sign wrong. The right form is "
                "`def f(y, raw)`, and a square loss's gradient is `raw - y`."
            )
