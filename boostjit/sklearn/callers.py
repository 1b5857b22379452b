"""Telling whether scikit-learn itself, and not the user, has called an estimator."""

import traceback

# The parts of scikit-learn that compute with probabilities. A pipeline or a search only hands them
# on to the user's script.
_READERS_OF_PROBABILITIES = (
    "sklearn.calibration",
    "sklearn.ensemble",
    "sklearn.inspection",
    "sklearn.metrics",
    "sklearn.model_selection._classification_threshold",
    "sklearn.multiclass",
    "sklearn.semi_supervised",
)


def is_read_by_sklearn() -> bool:
    """Tell whether the result goes to a scorer or an ensemble, which expects probabilities."""
    frames = traceback.walk_stack(None)
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    return any(module.startswith(_READERS_OF_PROBABILITIES) for module in modules)
