"""From raw scores to predictions. A link is a name, so a saved model needs no code for it."""

import numpy as np

from boostjit._jit import Array

Link = tuple[str, ...]  # one name for each output

PUBLIC_LINKS = ("identity", "logit", "log", "softmax")
# "sorted" puts a row's outputs in ascending order, so that quantiles never cross.
JOINT_LINKS = ("softmax", "sorted")


def apply_link(link: Link, raw: Array) -> Array:
    """Return the predictions for `raw`, of shape (outputs, rows), in a new array."""
    name = link[0]
    if link.count(name) < len(link):
        return np.array([apply_link((own,), row) for own, row in zip(link, raw, strict=True)])
    if name == "identity":
        return raw.copy()
    if name == "sorted":
        return np.sort(raw, axis=0)
    with np.errstate(over="ignore", under="ignore"):
        if name == "log":
            return np.asarray(np.exp(raw))
        if name == "logit":
            return np.asarray(np.reciprocal(np.exp(-raw) + 1.0))
        odds = np.exp(raw - raw.max(axis=0))
        odds /= odds.sum(axis=0)
        return np.asarray(odds)


def raw_score_for(name: str, prediction: float) -> float:
    """Return the raw score that one output needs for a prediction; 0 if it is out of range."""
    if name == "logit":
        return float(np.log(prediction / (1 - prediction))) if 0 < prediction < 1 else 0.0
    if name in ("log", "softmax"):
        return float(np.log(prediction)) if prediction > 0 else 0.0
    return prediction


def by_row(scores: Array) -> Array:
    """Turn the engine's (outputs, rows) into the user's (rows,) or (rows, outputs)."""
    return scores[0] if len(scores) == 1 else np.ascontiguousarray(scores.T)
