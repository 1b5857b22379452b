"""Multiclass derivatives that a LightGBM-style function returns as flat arrays.

LightGBM reads those class by class, as `grad.ravel("F")` gives them. An array that was flattened
row by row has the same shape, so the order is found from the values.
"""

from collections.abc import Callable, Iterator

import numpy as np

from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.objectives.bound import LossError

# How much better one order must fit than the other, as a difference of two correlations.
_MARGIN = 0.2
# Scores are moved by about this much. The second reaches the kink of a piecewise linear loss.
_DISTANCES = (0.5, 1e9)
_GRAD = 0  # its position in what the function returns
_CURE = 'Return arrays of shape (rows, classes), as `preds` is, or flatten them with ravel("F").'


def unflatten(values: Array, shape: tuple[int, ...]) -> Array:
    """Return flat derivatives in the shape (rows, classes), and any others unchanged."""
    return values.reshape(shape, order="F") if _is_flat(values, shape) else values


def _is_flat(values: Array, shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and values.shape == (shape[0] * shape[1],)


def require_class_major(
    name: str,
    function: Callable[[Array], list[Array]],
    preds: Array,
    returned: list[Array],
    label: Array,
) -> None:
    """Refuse derivatives that are flattened row by row, and warn if their order can't be told.

    `returned` is `function(preds)`: the gradient and the hessian.
    """
    flat = {
        position: values.astype(np.float64)  # a copy, since the function may reuse its arrays
        for position, values in enumerate(returned)
        if _is_flat(values, preds.shape)
    }
    if _GRAD not in flat and all((values == values[0]).all() for values in flat.values()):
        return  # the order of a constant hessian doesn't matter
    for preferences in _find_evidence(function, preds, flat, label):
        if min(preferences) < -_MARGIN:
            raise LossError(
                f"`{name}` returned flat derivatives of shape ({preds.size},) that seem to go row "
                f"by row, but as in LightGBM they are read class by class, into {preds.shape}. "
                f"{_CURE}"
            )
        if max(preferences) > _MARGIN:
            return
    warn(f"`{name}` returned flat derivatives, which are read class by class. {_CURE}")


def _find_evidence(
    function: Callable[[Array], list[Array]], preds: Array, flat: dict[int, Array], label: Array
) -> Iterator[list[float]]:
    """Yield the results of `_preference` for each of several tests, the most reliable first."""
    # Move the scores of some rows, and see whose derivatives follow.
    rng = np.random.default_rng(0)
    is_moved = np.broadcast_to(rng.permutation(len(preds))[:, None] % 2 == 0, preds.shape)
    for distance in _DISTANCES:
        try:
            with np.errstate(all="ignore"):
                moved = function(preds + is_moved * rng.normal(0, distance, preds.shape))
                changes = [np.abs(moved[position] - flat[position]) for position in flat]
        except Exception:  # those scores are outside its domain
            break
        yield [_preference(change > np.median(change), is_moved) for change in changes]

    # The function may ignore `preds`. Only the gradient of a row's own class is negative.
    if _GRAD in flat and label.ndim == 1:
        yield [_preference(flat[_GRAD] < 0, label[:, None] == np.arange(preds.shape[1]))]


def _preference(observed: Array, expected: Array) -> float:
    """Return how much better flat booleans match (rows, classes) ones by class than by row."""
    if observed.all() or not observed.any() or expected.all() or not expected.any():
        return 0.0
    by_class = np.corrcoef(observed, expected.ravel("F"))[0, 1]
    by_row = np.corrcoef(observed, expected.ravel("C"))[0, 1]
    return float(by_class - by_row)
