"""Finding which of a distribution's parameters are locations: those that move with the label.

If adding c to the label and to some outputs leaves the loss unchanged, those outputs' gradients add
up to minus its derivative by the label. The same holds for the logarithm of a positive label, up to
a constant. A regression of that derivative on the gradients therefore has the coefficient 1 for
each location, such as both means of a mixture, and 0 for the other outputs.
"""

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import read_only
from boostjit.objectives.binding import BoundObjective
from boostjit.objectives.bound import LossError
from boostjit.objectives.losses import RowLoss

_MAX_ROWS = 500
_RELATIVE_STEP = 1e-5
_JITTER = 0.05  # of the raw scores, so that outputs with equal scores get different gradients
_TOLERANCE = 0.1  # of a coefficient


def find_locations(objective: BoundObjective, raw: Array) -> tuple[int, ...]:
    """Return the locations among the outputs with trees. `raw` is (outputs, rows), on one machine.

    Where there are none, as for counts, the output that best follows the label takes their place.
    """
    assert isinstance(objective.loss, RowLoss)
    candidates = objective.tree_outputs
    if len(candidates) == 1:
        return tuple(candidates)
    rows = np.arange(0, raw.shape[1], 1 + raw.shape[1] // _MAX_ROWS)
    loss = objective.loss.take(rows, with_values=True)
    raw = raw[:, rows] + np.random.default_rng(0).uniform(-_JITTER, _JITTER, (len(raw), len(rows)))
    raw = np.ascontiguousarray(raw)
    with np.errstate(all="ignore"):
        grad = loss.derivatives_or_nan(raw, range(len(raw)))[0][candidates]
        for step in _label_steps(loss, objective.spec.support):
            is_location = _find_unit_coefficients(grad, -_label_derivative(loss, raw, step))
            if is_location.any():
                return tuple(np.compress(is_location, candidates).tolist())
        return (candidates[_most_correlated(grad, loss.targets.bounded_label)],)


def _label_steps(loss: RowLoss, support: str | None) -> list[Array]:
    """Return small changes of the labels: a shift, and for positive labels also a stretch."""
    label = loss.targets.bounded_label
    shift = np.full_like(label, _RELATIVE_STEP * (label.std() or 1.0))
    return {"real": [shift], "positive": [_RELATIVE_STEP * label, shift]}.get(support or "", [])


def _label_derivative(loss: RowLoss, raw: Array, step: Array) -> Array:
    """Return each row's derivative by its label, or by the label's logarithm."""
    label = loss.targets.label
    try:
        below, above = (loss.with_label(read_only(label + s)).values(raw) for s in (-step, step))
    except LossError:
        return np.full(len(label), np.nan)
    is_shift = np.ptp(step) == 0
    return np.asarray((above - below) / (2 * (step.flat[0] if is_shift else _RELATIVE_STEP)))


def _find_unit_coefficients(grad: Array, target: Array) -> Array:
    """Tell which rows of `grad` add up to `target`, apart from a constant. All may be False."""
    usable = np.isfinite(grad).all(axis=0) & np.isfinite(target)
    if usable.sum() <= len(grad) + 1:
        return np.zeros(len(grad), bool)
    terms = np.column_stack([*grad[:, usable], np.ones(usable.sum())])
    sizes = np.abs(terms).max(axis=0) + np.finfo(float).tiny  # the outputs differ in their units
    coefficients = np.linalg.lstsq(terms / sizes, target[usable], rcond=None)[0] / sizes
    is_unit = np.abs(coefficients[:-1] - 1) < _TOLERANCE
    rest = target[usable] - grad[is_unit][:, usable].sum(axis=0)
    return np.asarray(is_unit & (rest.std() < _TOLERANCE * target[usable].std()))


def _most_correlated(grad: Array, label: Array) -> int:
    """Return the row of `grad` that follows the label most closely, or the first if it is close."""
    centre = label if label.ndim == 1 else label.mean(axis=1)
    correlations = np.nan_to_num(np.abs(np.corrcoef(centre, grad)[0, 1:]))
    is_first_close = correlations[0] >= (1 - _TOLERANCE) * correlations.max()
    return 0 if is_first_close else int(correlations.argmax())
