"""What can be learnt about a loss's shape from a few of its rows."""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit.objectives.bound import LossError
from boostjit.objectives.links import Link
from boostjit.objectives.losses import RowLoss

_PROBE_ROWS = 2000


class Probe:
    def __init__(self, loss: RowLoss, raw: Array, comm: Communicator) -> None:
        self._comm, count = comm, comm.total_rows(raw.shape[1])
        rows = comm.local_rows(np.arange(0, count, 1 + count // _PROBE_ROWS))
        self._loss, self._raw = loss.take(rows), np.ascontiguousarray(raw[:, rows])
        self._grad, self._hess = self._at(self._raw)

    def _at(self, raw: Array) -> tuple[Array, Array]:
        grad, hess = np.empty_like(raw), np.empty_like(raw)
        try:
            self._loss.unweighted(raw, grad, hess, range(len(raw)), 0, raw.shape[1])
        except LossError:  # training may never come here, and will report it if it does
            grad[:] = hess[:] = np.nan
        return grad, hess

    def _any(self, found: object) -> bool:
        return any(self._comm.allgather(bool(found)))

    def mean_curvature(self) -> float:
        return self._comm.mean(np.abs(self._hess))

    def overshoot(self) -> float:
        """Return how many times longer a typical row's Newton step is than the way to its label."""
        label = self._loss.targets.label
        if (
            label is None
            or label.shape != self._raw[0].shape
            or self._any(not (self._hess[0] > 0).all())
        ):
            return 0.0
        with np.errstate(all="ignore"):
            step = self._comm.median(np.abs(self._grad[0] / self._hess[0]))
        return step / max(1.0, self._comm.mean(np.abs(label - self._raw[0])))

    def _reach(self) -> Array:
        assert self._loss.targets.label is not None
        largest = max(self._comm.allgather(np.abs(self._loss.targets.label).max(initial=0)))
        return np.asarray(1 + np.abs(self._raw) + largest)

    def require_slope(self) -> None:
        shifts, reach = (-2, -0.01, 0.01, 2), self._reach()
        elsewhere = (self._at(self._raw + shift * reach)[0] for shift in shifts)
        if not self._any(
            self._grad.any() or self._hess.any() or any(grad.any() for grad in elsewhere)
        ):
            raise LossError(
                f"The gradient of `{self._loss.name}` is 0 wherever it was tried, so nothing can "
                "be learnt. A loss must change gradually with `raw`: in the place of a comparison "
                "or a rounding, use something like bj.math.sigmoid."
            )

    def require_raw_scores(self, link: Link) -> None:
        """A pole at 0 means that the loss takes a raw score for a probability, mean or spread."""
        linked = np.isin(link, ("logit", "log", "softmax"))
        if not linked.any():
            return
        sizes = []
        for value in (1e-1, 1e-3, 1e-5):
            grad = self._at(np.where(linked[:, None], value, self._raw))[0]
            sizes.append(np.abs(grad[linked]).max(initial=0))
        if self._any(0 < 100 * sizes[0] < 10 * sizes[1] < sizes[2]):
            name = link[linked.argmax()]
            inverse = {"logit": "bj.math.sigmoid(raw)", "log": "math.exp(raw)"}.get(
                name, "math.exp(raw[k] - bj.math.logsumexp(raw))"
            )
            raise LossError(
                f"The gradient of `{self._loss.name}` grows without bound as `raw` nears 0, as if "
                f"that were the prediction. With the link {name!r} the function still sees the "
                f"raw score: the prediction is {inverse}."
            )

    def has_constant_hessian(self) -> bool:
        reach = self._reach()
        reach[1:] = 0  # moving all scores together would leave a softmax as it is
        elsewhere = (self._at(self._raw + shift * reach)[1] for shift in (-2, 2))
        return not self._any(any((hess != self._hess).any() for hess in elsewhere))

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
        change = np.concatenate(changes)
        if self._any((change < 0).any()) and not self._any((change > 0).any()):
            name = self._loss.name
            raise LossError(
                f"The hessian of `{name}` is positive, but its gradient falls as `raw` rises. Its "
                f"arguments may be swapped or the gradient's sign wrong. The right form is "
                "`def f(y, raw)`, and a square loss's gradient is `raw - y`."
            )
