"""Labels of any type as class numbers, and weights by class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from boostjit._jit import Array


def as_labels(y: Any) -> Array:
    """Return one label per row, in the caller's own type."""
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        objects = np.asarray(y, object)  # NumPy turns all of a mixed list into text, even NaN
        labels = labels if set(map(type, objects.flat)) <= {str, np.str_} else objects
    labels = column_or_1d(labels, warn=True)
    if labels.dtype == object:
        inferred = pd.Series(labels, dtype=object).infer_objects()
        labels = inferred.to_numpy() if inferred.dtype.kind in "biuf" else labels
    absent = ~np.isfinite(labels) if labels.dtype.kind == "f" else pd.isna(labels)
    if absent.any():
        row = absent.argmax()
        raise ValueError(
            f"The label is {'inf' if pd.notna(labels[row]) else 'NaN'} in row {row} (counting "
            "from 0). Drop such rows or fill them in."
        )
    return np.asarray(labels)


def find_classes(y: Any) -> Array:
    labels = as_labels(y)
    if labels.dtype.kind == "f" and (labels % 1 != 0).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs classes; for probabilities, use "
            "BoostJITRegressor(objective='cross_entropy')."
        )
    classes = pd.unique(labels).astype(labels.dtype)
    if len(classes) < 2:
        raise ValueError(f"A classifier needs two classes or more, but y has {len(classes)} class.")
    try:
        return np.sort(classes)
    except TypeError:  # members of an Enum, or numbers among text
        return np.asarray(classes[np.argsort([repr(each) for each in classes])])


def class_numbers(y: Any, classes: Array) -> Array:
    positions, met = pd.factorize(as_labels(y))
    number = {label: k for k, label in enumerate(pd.Index(classes).tolist())}
    try:
        return np.array([number[label] for label in pd.Index(met).tolist()], np.intp)[positions]
    except KeyError as unknown:
        raise ValueError(
            f"The label {unknown} isn't among the model's classes, {classes[:20].tolist()}. "
            "Every class must occur in the first data, or in partial_fit's first `classes`."
        ) from None


def weigh_classes(class_weight: Any, y: Any, weight: Array | None) -> Array:
    """Return each row's weight, times that of its class."""
    positions, met = pd.factorize(as_labels(y))
    labels = pd.Index(met).tolist()
    if isinstance(class_weight, Mapping):
        unknown = [label for label in class_weight if label not in labels]
        if unknown and not all(label in class_weight for label in labels):
            raise ValueError(f"class_weight has {unknown[0]!r}, but the classes are {labels[:20]}.")
        by_class = np.array([class_weight.get(label, 1) for label in labels], np.float64)
    elif isinstance(class_weight, str) and class_weight == "balanced":
        counts = np.bincount(positions, None if weight is None else weight > 0)
        by_class = counts.sum() / np.maximum(1, np.count_nonzero(counts) * counts)
    else:
        raise ValueError(f"class_weight must be 'balanced' or a dict, not {class_weight!r}.")
    return np.asarray(by_class[positions] * (1.0 if weight is None else weight))


def weights_for_batch(class_weight: Any, y: Any, classes: Array) -> Any:
    """Return `class_weight` without the classes that this batch happens to lack."""
    if isinstance(class_weight, str):
        raise ValueError(
            f"class_weight={class_weight!r} would change from batch to batch. Give partial_fit's "
            "estimator a dict from classes to weights."
        )
    if not isinstance(class_weight, Mapping):
        return class_weight
    absent = set(classes.tolist()) - set(as_labels(y).tolist())
    return {label: weight for label, weight in class_weight.items() if label not in absent}
