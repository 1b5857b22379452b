"""What target encoding averages over each level, for any loss.

Always the label. Where the loss's gradient at the start isn't just the label over again, as with
offsets, censoring, quantiles or a fitted spread, also the step that the loss would take there.
"""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.config import TrainConfig
from boostjit.data.folds import is_classification
from boostjit.data.targets import Targets
from boostjit.encoding.encoder import EncodingTarget
from boostjit.gbdt.leaf_values import are_usable
from boostjit.objectives.binding import Start, offsets
from boostjit.objectives.bound import naming_the_round

_MAX_SIGNALS = 32  # of each kind; each is a column for every encoded feature
_SAME = 0.99  # a correlation above which a second signal adds nothing


class Signals:
    """The signals of some training rows."""

    def __init__(
        self, config: TrainConfig, start: Start, targets: Targets, pool: ThreadPool
    ) -> None:
        assert targets.label is not None
        self._labels, num_rows = np.atleast_2d(targets.label.T), len(targets.label)
        self._weight = np.ones(num_rows) if targets.weight is None else targets.weight
        self._num_outputs = len(start.link)
        self._has_classes = len(start.link) > 1 and is_classification(config, targets.label)
        self._grad = self._hess = np.empty((0, num_rows))
        if start.loss is not None:  # a LightGBM-style function has no start to speak of
            raw = offsets(targets.init_score, len(start.link), num_rows) + start.intercept[:, None]
            self._grad, self._hess = np.empty_like(raw), np.empty_like(raw)
            with naming_the_round(0):
                self._totals = start.loss.finite_derivatives(
                    raw, self._grad, self._hess, range(len(raw)), pool
                )

    def choose(self) -> tuple[EncodingTarget, ...]:
        if self._has_classes:
            sizes = np.array([(self._labels[0] == k).sum() for k in range(self._num_outputs)])
            largest = np.argsort(-sizes, kind="stable")[:_MAX_SIGNALS]
            chosen = [EncodingTarget("class", k) for k in sorted(largest.tolist())]
        else:
            chosen = [EncodingTarget("label", k) for k in range(len(self._labels))[:_MAX_SIGNALS]]
        for output, grad in enumerate(self._grad[:_MAX_SIGNALS] if len(self._weight) > 1 else ()):
            twin = EncodingTarget(
                chosen[0].kind, output if self._has_classes else output % len(self._labels)
            )
            with np.errstate(all="ignore"):
                likeness = abs(np.corrcoef([grad, self._weighted(twin)[1]] / self._weight)[0, 1])
            if likeness < _SAME:
                is_curved = are_usable(self._totals[output], len(grad))
                chosen.append(EncodingTarget("step" if is_curved else "gradient", output))
        return tuple(chosen)

    def terms(self, encoding_targets: tuple[EncodingTarget, ...]) -> Array:
        """Return what each row adds to a tally's sums."""
        weights, totals = zip(*map(self._weighted, encoding_targets), strict=True)
        return np.array([np.ones(len(self._weight)), *weights, *totals])

    def _weighted(self, signal: EncodingTarget) -> tuple[Array, Array]:
        """Return each row's weight, and its value times that weight."""
        kind, number = signal
        if kind == "class":
            return self._weight, self._weight * (self._labels[0] == number)
        if kind == "label" and number < len(self._labels):
            return self._weight, self._weight * self._labels[number]
        if kind == "label" or number >= len(self._grad):
            raise ValueError(
                "The model's categories were encoded for another kind of label or objective. Go "
                "on with the objective that it was trained with, or train a new model."
            )
        return np.abs(self._hess[number]) if kind == "step" else self._weight, -self._grad[number]
