"""Evaluating a loss on a sample of its rows, to catch common mistakes and to learn its shape."""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit._warn import warn
from boostjit.objectives.bound import LossError
from boostjit.objectives.links import LARGE_LOGARITHM, Link
from boostjit.objectives.losses import RowLoss

_MAX_ROWS = 2000
_TINY_SHARE = 1e-6
_MANY_STEPS = 300  # what 3,000 rounds add up to, at the default learning rate
_INVERSE_LINKS = {
    "logit": "bj.math.sigmoid(raw)",
    "log": "math.exp(raw)",
    "softplus": "bj.math.softplus(raw)",
    "tanh": "math.tanh(raw)",
    "softmax": "math.exp(raw[k] - bj.math.logsumexp(raw))",
}


class LossProbe:
    """A loss on evenly spaced rows, around the scores `raw`. All workers get the same answers.

    Where the loss raises, its derivatives count as NaN. Training may never reach those scores, and
    reports the error if it does.
    """

    def __init__(self, loss: RowLoss, raw: Array, comm: Communicator) -> None:
        self._comm = comm
        num_rows = comm.total_rows(raw.shape[1])
        rows = comm.local_rows(np.arange(0, num_rows, 1 + num_rows // _MAX_ROWS))
        self._loss = loss.take(rows)
        self._label = self._loss.targets.bounded_label
        self._raw = np.ascontiguousarray(raw[:, rows])
        self._grad, self._hess = self._derivatives_at(self._raw)

    def mean_abs_hessian(self) -> float:
        return self._comm.mean(np.abs(self._hess))

    def newton_overshoot(self) -> float:
        """Return the median Newton step of a row over the mean distance to the label.

        It is 0 unless there is one label per row and all hessians are positive.
        """
        if self._label.shape != self._raw[0].shape:
            return 0.0
        if self._on_any_worker(not (self._hess[0] > 0).all()):
            return 0.0
        with np.errstate(all="ignore"):
            step = self._comm.median(np.abs(self._grad[0] / self._hess[0]))
        return step / max(1.0, self._comm.mean(np.abs(self._label - self._raw[0])))

    def overshoots_at(self, learning_rate: float, max_change: float) -> bool:
        """Tell whether most rows' own Newton steps leave them worse off, at this learning rate.

        A step counts if it passes the row's minimum before halfway, and is at most `max_change`
        long. That shows hessians that are much too small.
        """
        change = learning_rate * self._newton_steps()
        is_worse = (self._grad_ratio_after(change / 2) < 0) & (np.abs(change) <= max_change)
        if self._comm.mean(is_worse) <= 0.5:
            return False
        # A row that starts on a kink passes its minimum with any step.
        is_on_kink = self._grad_ratio_after(_TINY_SHARE * change) < 0
        return self._comm.mean(is_worse & ~is_on_kink) > 0.5

    def falls_far_short(self) -> bool:
        """Tell whether hundreds of Newton steps would leave most rows' gradients as they are.

        That shows hessians that are much too large, such as 1 for absolute error on large labels.
        """
        steps = self._newton_steps()
        is_short = (steps != 0) & (self._grad_ratio_after(_MANY_STEPS * steps) > 0.5)
        return self._comm.mean(is_short) > 0.5

    def has_constant_hessian(self) -> bool:
        distance = self._far_distance()
        distance[1:] = 0  # moving all scores together would leave a softmax unchanged
        hessians = (self._derivatives_at(self._raw + shift * distance)[1] for shift in (-2, 2))
        return not self._on_any_worker(any((hess != self._hess).any() for hess in hessians))

    def quadratic_outputs(self) -> tuple[int, ...]:
        """Return the outputs whose hessian is positive, and doesn't change with their own score."""
        distance = self._far_distance()

        def is_quadratic(output: int) -> bool:
            along = distance * (np.arange(len(distance)) == output)[:, None]
            hessians = (self._derivatives_at(self._raw + s * along)[1] for s in (-2, 2))
            own = self._hess[output]
            is_same = all(np.allclose(each[output], own, rtol=1e-9, atol=0) for each in hessians)
            return not self._on_any_worker(not (is_same and (own > 0).all()))

        with np.errstate(all="ignore"):
            return tuple(filter(is_quadratic, range(len(distance))))

    def require_nonzero_gradient(self) -> None:
        """Refuse a loss that is flat everywhere, such as an error count."""
        distance = self._far_distance()
        gradients = (self._grad_at(self._raw + shift * distance) for shift in (-2, -0.01, 0.01, 2))
        varies = self._grad.any() or self._hess.any() or any(grad.any() for grad in gradients)
        if not self._on_any_worker(varies):
            raise LossError(
                f"The gradient of `{self._loss.name}` is 0 wherever it was tried, so nothing can "
                "be learnt. A loss must change gradually with `raw`: in the place of a comparison "
                "or a rounding, use something like bj.math.sigmoid."
            )

    def require_raw_scores(self, link: Link) -> None:
        """Refuse a loss that treats the raw score as a probability or a mean.

        The sign of that mistake is a gradient with a pole at a raw score of 0.
        """
        has_link = np.isin(link, list(_INVERSE_LINKS))
        if not has_link.any():
            return

        def largest_gradient_at(score: float) -> float:
            grad = self._grad_at(np.where(has_link[:, None], score, self._raw))
            return float(np.abs(grad[has_link]).max(initial=0))

        near, nearer, nearest = map(largest_gradient_at, (1e-1, 1e-3, 1e-5))
        if self._on_any_worker(0 < 100 * near < 10 * nearer < nearest):
            name = link[has_link.argmax()]
            raise LossError(
                f"The gradient of `{self._loss.name}` grows without bound as `raw` nears 0, as if "
                f"that were the prediction. With the link {name!r} the function still sees the "
                f"raw score: the prediction is {_INVERSE_LINKS[name]}."
            )

    def warn_if_link_is_not_applied(self, link: Link) -> None:
        """Warn of a loss that is lowest where `raw` is the label, though that is no raw score.

        Labels that may be logarithms or log-odds themselves get no warning.
        """
        label = self._label
        if label.ndim != 1 or link not in (("log",), ("logit",)) or self._may_be_raw(link[0]):
            return
        step = _TINY_SHARE * (1 + np.abs(label))
        falls = self._grad_at((label - step)[None]) < 0
        rises = self._grad_at((label + step)[None]) > 0
        if not self._on_any_worker(not (falls & rises).all()):
            warn(
                f"`{self._loss.name}` is lowest where `raw` equals the label, as if that were the "
                f"prediction. With the link {link[0]!r} the function still sees the raw score: "
                f"the prediction is {_INVERSE_LINKS[link[0]]}."
            )

    def require_rising_gradient(self) -> None:
        """Refuse a falling gradient with a positive hessian: swapped arguments or a wrong sign."""
        centres = [self._raw]
        if self._label.shape == self._raw.shape[1:]:
            centres.append(self._label[None])
        changes = []
        for centre in centres:
            delta = np.zeros_like(self._raw)
            delta[0] = 1e-3 * (1 + np.abs(centre[0]))
            with np.errstate(all="ignore"):
                change = self._grad_at(centre + delta)[0] - self._grad_at(centre - delta)[0]
            changes.append(change[self._hess[0] > 0])
        change = np.concatenate(changes)
        if self._on_any_worker((change < 0).any()) and not self._on_any_worker((change > 0).any()):
            raise LossError(
                f"The hessian of `{self._loss.name}` is positive, but its gradient falls as `raw` "
                "rises. Its arguments may be swapped or the gradient's sign wrong. The right form "
                "is `def f(y, raw)`, and a square loss's gradient is `raw - y`."
            )

    def _may_be_raw(self, link: str) -> bool:
        """Tell whether the labels could be raw scores: neither probabilities, counts nor large."""
        label = self._label
        if link == "logit":
            return self._on_any_worker(((label < 0) | (label > 1)).any())
        if self._on_any_worker((label > LARGE_LOGARITHM).any()):
            return False
        return self._on_any_worker(((label < 0) | (label != np.round(label))).any())

    def _newton_steps(self) -> Array:
        """Return each row's own Newton step, or 0 where its hessian isn't positive."""
        with np.errstate(all="ignore"):
            return np.where(self._hess > 0, -self._grad / self._hess, 0.0)

    def _grad_ratio_after(self, change: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self._grad_at(self._raw + change) / self._grad)

    def _derivatives_at(self, raw: Array) -> tuple[Array, Array]:
        return self._loss.derivatives_or_nan(raw, range(len(raw)))

    def _grad_at(self, raw: Array) -> Array:
        return self._derivatives_at(raw)[0]

    def _far_distance(self) -> Array:
        """Return, for each score, a distance that takes it beyond every label."""
        largest_label = max(self._comm.allgather(np.abs(self._label).max(initial=0)))
        return np.asarray(1 + np.abs(self._raw) + largest_label)

    def _on_any_worker(self, condition: object) -> bool:
        return any(self._comm.allgather(bool(condition)))
