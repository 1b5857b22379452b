"""Link functions, which relate raw scores to predictions.

A link is stored as a name, so a saved model needs no code for it. As in a generalized linear model,
the name is that of the map from predictions to raw scores: under "log", a prediction is exp(raw).
"softplus" and "tanh" are named after the opposite map, as in neural networks.
"""

import numpy as np

from boostjit._jit import Array

# The name of a link for each output.
Link = tuple[str, ...]

# The links that the documentation and the error messages offer.
PUBLIC_LINKS = ("identity", "logit", "log", "softplus", "tanh", "softmax")
# The links that act on all of a row's outputs together. "sorted" puts them in ascending order, so
# that quantiles never cross. "cumulative_logit" gives the probabilities of ordered grades.
JOINT_LINKS = ("softmax", "sorted", "cumulative_logit")
_PREDICTION_RANGES = {
    "logit": (0.0, 1.0),
    "log": (0.0, np.inf),
    "softplus": (0.0, np.inf),
    "tanh": (-1.0, 1.0),
    "softmax": (0.0, 1.0),
}
_SCALED_LOGIT = "logit:"  # followed by the factor, which is LightGBM's parameter `sigmoid`
LARGE_LOGARITHM = 50.0  # beyond any sensible logarithm or logit


def scaled_logit(factor: float) -> str:
    """Return the name of the link under which a prediction is sigmoid(`factor` × raw)."""
    return "logit" if factor == 1 else f"{_SCALED_LOGIT}{float(factor)!r}"


def split_factor(name: str) -> tuple[str, float]:
    """Return a link's name without a factor, and the factor that multiplies raw scores first."""
    if name.startswith(_SCALED_LOGIT):
        return "logit", float(name.removeprefix(_SCALED_LOGIT))
    return name, 1.0


def is_link(name: object) -> bool:
    """Tell whether `name`, which may come from a file, is a link's."""
    if not isinstance(name, str):
        return False
    try:
        base, factor = split_factor(name)
    except ValueError:
        return False
    return base in (*PUBLIC_LINKS, *JOINT_LINKS, "sqrt") and 0 < factor < np.inf


def without_factors(link: Link) -> Link:
    """Return the link with a plain "logit" in place of each scaled one."""
    return tuple(split_factor(name)[0] for name in link)


def are_logarithms(link: Link) -> Array:
    """Tell for each output whether its raw score is a logarithm, of a mean, of odds or the like."""
    return np.isin(without_factors(link), ("log", "logit", "softmax"))


def apply_inverse_link(link: Link, raw: Array) -> Array:
    """Return the predictions for the raw scores, in a new array. Both are (outputs, rows)."""
    if len(set(link)) == 1:
        return _inverse_link(link[0], raw)
    return np.array([_inverse_link(name, scores) for name, scores in zip(link, raw, strict=True)])


def _inverse_link(name: str, raw: Array) -> Array:
    """Return the predictions under one link, in a new array. Joint links act along axis 0."""
    if name == "identity":
        return raw.copy()
    if name == "sorted":
        return np.sort(raw, axis=0)
    with np.errstate(over="ignore", under="ignore"):
        if name.startswith(_SCALED_LOGIT):
            return _inverse_link("logit", raw * split_factor(name)[1])
        if name == "sqrt":  # of `reg_sqrt`, which keeps the sign
            return np.asarray(raw * np.abs(raw))
        if name == "log":
            return np.asarray(np.exp(raw))
        if name == "logit":
            return np.asarray(np.reciprocal(np.exp(-raw) + 1.0))
        if name == "softplus":
            return np.asarray(np.logaddexp(0.0, raw))
        if name == "tanh":
            return np.asarray(np.tanh(raw))
        if name == "cumulative_logit":
            return _grade_probabilities(raw)
        return _softmax(raw)


def _softmax(raw: Array) -> Array:
    probabilities = np.exp(raw - raw.max(axis=0))  # the shift prevents an overflow
    probabilities /= probabilities.sum(axis=0)
    return np.asarray(probabilities)


def _grade_probabilities(raw: Array) -> Array:
    """Return each grade's probability. `objectives.ordinal` says what the raw scores are."""
    gaps = np.exp(raw[2:])
    thresholds = np.cumsum(np.vstack([raw[1] - raw[0], gaps]), axis=0)
    # sigmoid(b) − sigmoid(a) is the product of sigmoid(b), sigmoid(−a) and 1 − exp(a − b).
    probabilities = np.ones_like(raw)
    probabilities[:-1] /= 1 + np.exp(-thresholds)
    probabilities[1:] /= 1 + np.exp(thresholds)
    probabilities[1:-1] *= -np.expm1(-gaps)
    return probabilities


def raw_scores_for_grades(probabilities: Array) -> Array:
    """Return raw scores that give these positive probabilities under "cumulative_logit"."""
    below = np.cumsum(probabilities)[:-1]
    above = np.cumsum(probabilities[::-1])[::-1][1:]
    inner = probabilities[1:-1]
    gaps = np.log1p(inner / below[:-1]) + np.log1p(inner / above[1:])
    return np.concatenate([[0.0, np.log(below[0] / above[0])], np.log(gaps)])


def raw_score_for(name: str, prediction: float) -> float:
    """Return the raw score that gives `prediction` under the link `name`, or 0 if none does."""
    if name.startswith(_SCALED_LOGIT):
        return raw_score_for("logit", prediction) / split_factor(name)[1]
    if name == "logit":
        return float(np.log(prediction / (1 - prediction))) if 0 < prediction < 1 else 0.0
    if name in ("log", "softmax"):
        return float(np.log(prediction)) if prediction > 0 else 0.0
    if name == "softplus":
        return float(prediction + np.log(-np.expm1(-prediction))) if prediction > 0 else 0.0
    if name == "tanh":
        return float(np.arctanh(prediction)) if -1 < prediction < 1 else 0.0
    return prediction


def prediction_range(name: str) -> tuple[float, float]:
    """Return the open interval in which the link `name` predicts."""
    return _PREDICTION_RANGES.get(split_factor(name)[0], (-np.inf, np.inf))


def to_user_layout(scores: Array) -> Array:
    """Return the engine's (outputs, rows) array as the user's (rows,) or (rows, outputs)."""
    return scores[0] if len(scores) == 1 else np.ascontiguousarray(scores.T)
