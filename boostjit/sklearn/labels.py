"""Class labels of any type: finding the classes, encoding the labels, and weights by class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from boostjit._errors import InputError
from boostjit._jit import Array

MAX_CLASSES_SHOWN = 20  # in an error message


def find_classes(y: Any) -> Array:
    """Return the distinct labels, sorted. There must be at least two."""
    labels = _as_labels(y)
    if labels.dtype.kind == "f" and (labels % 1 != 0).any():
        raise InputError(
            "Unknown label type: continuous. A classifier needs classes; for probabilities, use "
            "BoostJITRegressor(objective='cross_entropy')."
        )
    classes = pd.unique(labels).astype(labels.dtype)
    if len(classes) < 2:
        raise InputError(f"A classifier needs two classes or more, but y has {len(classes)} class.")
    try:
        return np.sort(classes)
    except TypeError:
        # Sort by repr the labels that have no order: members of an Enum, or numbers among text.
        order = np.argsort([repr(label) for label in classes])
        return np.asarray(classes[order])


def find_grades(y: Any) -> Array:
    """Return the distinct labels in their own order: that of numbers, or of ordered categories."""
    classes = find_classes(y)
    if isinstance(y, pd.DataFrame):
        y = y.iloc[:, 0]
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return np.asarray(classes[np.argsort(dtype.categories.get_indexer(classes))])
    if classes.dtype.kind not in "biuf" and len(classes) > 2:
        shown = classes[:MAX_CLASSES_SHOWN].tolist()
        raise InputError(
            f"'ordinal' needs to know the order of the grades {shown}. Give y as numbers, or as "
            "pd.Categorical(y, [lowest, ..., highest], ordered=True)."
        )
    return classes


def known_classes(model: Any) -> Array | None:
    """Return a fitted classifier's labels in the order of its outputs, and otherwise None."""
    grades = getattr(model, "_grades", None)
    known = getattr(model, "classes_", None) if grades is None else grades
    return None if known is None else np.asarray(known)


def class_probabilities(predictions: Array, grades: Array | None) -> Array:
    """Return a column for each sorted class. One output is the second class's probability."""
    if grades is not None:
        return predictions[:, encode_labels(find_classes(grades), grades)]
    if predictions.ndim == 2:
        return predictions
    positive = predictions.clip(0, 1)  # a regression loss may overshoot
    return np.column_stack([1 - positive, positive])


def likeliest_class(classes: Array, grades: Array | None, predictions: Array) -> Array:
    """Return each row's most probable label among the sorted `classes`."""
    return np.asarray(classes[class_probabilities(predictions, grades).argmax(axis=1)])


def decision_scores(grades: Array | None, scores: Array) -> Array:
    """Return a score for each class, or one for the second of two.

    `scores` are raw scores. With `grades` they are probabilities, since the raw scores of those are
    one score and its thresholds.
    """
    if grades is not None:
        scores = np.log(class_probabilities(scores, grades).clip(np.finfo(float).tiny))
    has_two_outputs = scores.shape[1:] == (2,)
    return np.asarray(scores[:, 1] - scores[:, 0] if has_two_outputs else scores)


def encode_labels(y: Any, classes: Array) -> Array:
    """Return the position in `classes` of each row's label."""
    codes, labels = _factorize(y)
    position_of = {label: position for position, label in enumerate(pd.Index(classes).tolist())}
    try:
        positions = np.array([position_of[label] for label in labels], np.intp)
    except KeyError as unknown:
        shown = classes[:MAX_CLASSES_SHOWN].tolist()
        raise InputError(
            f"The label {unknown} isn't among the model's classes, {shown}. "
            "Every class must occur in the first data, or in partial_fit's first `classes`."
        ) from None
    return positions[codes]


def apply_class_weight(class_weight: Any, y: Any, weight: Array | None) -> Array:
    """Return each row's weight, multiplied by that of its class."""
    codes, labels = _factorize(y)
    if isinstance(class_weight, Mapping):
        weight_of_class = _weights_from_dict(class_weight, labels)
    elif isinstance(class_weight, str) and class_weight == "balanced":
        is_counted = None if weight is None else weight > 0
        weight_of_class = balanced_weights(np.bincount(codes, weights=is_counted))
    else:
        raise InputError(f"class_weight must be 'balanced' or a dict, not {class_weight!r}.")
    return np.asarray(weight_of_class[codes] * (1.0 if weight is None else weight))


def class_weight_for_batch(class_weight: Any, y: Any, classes: Array) -> Any:
    """Return `class_weight` without the classes that this batch of `partial_fit` lacks."""
    if isinstance(class_weight, str):
        raise InputError(
            f"class_weight={class_weight!r} would change from batch to batch. Give partial_fit's "
            "estimator a dict from classes to weights."
        )
    if not isinstance(class_weight, Mapping):
        return class_weight
    absent = set(classes.tolist()) - set(_as_labels(y).tolist())
    return {label: weight for label, weight in class_weight.items() if label not in absent}


def _weights_from_dict(class_weight: Mapping[Any, float], labels: list[Any]) -> Array:
    """Return the weight of each of `labels`, which is 1 for a label that the dict lacks.

    As in scikit-learn, a key that is no label is an error only if some label has no weight.
    """
    unknown = [label for label in class_weight if label not in labels]
    if unknown and not all(label in class_weight for label in labels):
        shown = labels[:MAX_CLASSES_SHOWN]
        raise InputError(f"class_weight has {unknown[0]!r}, but the classes are {shown}.")
    return np.array([class_weight.get(label, 1) for label in labels], np.float64)


def balanced_weights(counts: Array) -> Array:
    """Return rows / (classes × the class's rows), given each class's rows of positive weight."""
    num_classes = np.count_nonzero(counts)
    return np.asarray(counts.sum() / np.maximum(1, num_classes * counts))


def _factorize(y: Any) -> tuple[Array, list[Any]]:
    """Return each row's index into the distinct labels, and those labels as Python objects."""
    codes, distinct = pd.factorize(_as_labels(y))
    return codes, pd.Index(distinct).tolist()


def _as_labels(y: Any) -> Array:
    """Return a 1-D array of the labels, in the caller's own type. Refuse missing labels."""
    if np.ma.is_masked(y):
        _require_no_missing(np.where(y.mask, np.nan, 0.0).ravel())
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        # Keep a mixed list as objects. NumPy turns all of it into text, even NaN.
        objects = np.asarray(y, object)
        is_all_text = set(map(type, objects.flat)) <= {str, np.str_}
        if not is_all_text:
            labels = objects
    labels = column_or_1d(labels, warn=True)
    if labels.dtype == object:
        inferred = pd.Series(labels, dtype=object).infer_objects()
        if inferred.dtype.kind in "biuf":  # booleans or numbers
            labels = inferred.to_numpy()
    _require_no_missing(labels)
    return np.asarray(labels)


def _require_no_missing(labels: Array) -> None:
    is_invalid = ~np.isfinite(labels) if labels.dtype.kind == "f" else pd.isna(labels)
    if is_invalid.any():
        row = is_invalid.argmax()
        shown = "inf" if pd.notna(labels[row]) else "NaN"
        raise InputError(
            f"The label is {shown} in row {row} (counting from 0). Drop such rows or fill them in."
        )
