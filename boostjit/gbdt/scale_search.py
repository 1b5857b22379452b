"""A line search for one factor by which all of a tree's steps are multiplied.

It tries only powers of 2, so that rounding error in the loss doesn't change the result.
"""

import math
from collections.abc import Callable

from boostjit.objectives.bound import LossError

# A step is doubled only if that adds this share to the loss's fall, and halved if it loses less.
_MIN_IMPROVEMENT = 0.01
_MAX_DOUBLINGS = 100
_MAX_HALVINGS = 100
_MEASURABLE = 100.0  # times a negligible fall


def find_scale(
    fall_at: Callable[[float], float], guess: float, slope: float, negligible: float, name: str
) -> float:
    """Return the factor at which the loss has fallen most, or 0 if none lowers it.

    `slope` is the loss's derivative at the factor 0, and `negligible` its rounding error.
    """

    def fall_or_worst(factor: float) -> float:
        fall = fall_at(factor)
        return -math.inf if math.isnan(fall) else fall

    if slope >= 0:
        return 0.0
    first = factor = 2.0 ** round(math.log2(guess))
    fall = fall_or_worst(factor)
    for _ in range(_MAX_HALVINGS):
        # If the slope promises no more than this for half the step, that can't be better.
        if -slope * factor / 2 <= max(fall, negligible):
            break
        shorter = fall_or_worst(factor / 2)
        if 0 < fall > shorter * (1 + _MIN_IMPROVEMENT):
            break
        factor /= 2
        fall = shorter
    if factor < first:
        return factor if fall > 0 else 0.0

    for _ in range(_MAX_DOUBLINGS):
        longer = fall_or_worst(2 * factor)
        is_measurable = -slope * factor > _MEASURABLE * negligible
        if is_measurable and not longer > fall * (1 + _MIN_IMPROVEMENT):
            return factor if fall > 0 else 0.0
        factor *= 2
        fall = longer
    raise LossError(
        f"`{name}` keeps falling as the scores grow, so it has no minimum. Check its sign, or "
        "bound it, as by dividing by raw.std() or by using np.tanh(raw)."
    )
