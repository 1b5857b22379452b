"""The generated data that speed is measured on. The last fifth of each set is held out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def hold_out(X: Any, y: np.ndarray) -> Split:
    cut = len(y) * 4 // 5
    return Split(X[:cut], y[:cut], X[cut:], y[cut:])


def _draw_binary_labels(log_odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(len(log_odds)) * (1 + np.exp(-log_odds)) < 1).astype(float)


def normal(rows: int, columns: int, *, binary: bool = True) -> Split:
    """Generate normal float32 features, of which 8 affect the label linearly and 5 non-linearly."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((rows * 5 // 4, columns), np.float32)
    a, b, c, d, e = X[:, :5].T
    mean = X[:, 5:13] @ np.linspace(-0.55, 0.6, 8) + 0.7 * a * b + np.cos(2 * c) + 0.5 * abs(d) * e
    return hold_out(X, _draw_binary_labels(mean, rng) if binary else rng.normal(mean))


def _zipf(num_categories: int, count: int, rng: np.random.Generator) -> np.ndarray:
    cumulative = np.cumsum(np.arange(1, num_categories + 1) ** -0.7)
    return np.searchsorted(cumulative, rng.uniform(0, cumulative[-1], count))


def indicators(rows: int, fields: int = 20, num_categories: int = 100) -> Split:
    """Generate a CSR matrix of one-hot encoded fields, whose categories differ in frequency."""
    rng, total = np.random.default_rng(2), rows * 5 // 4
    ones = np.ones(total, np.float32)
    blocks = [
        scipy.sparse.csr_matrix((ones, (np.arange(total), _zipf(num_categories, total, rng))))
        for _ in range(fields)
    ]
    X = scipy.sparse.hstack(blocks, format="csr")
    return hold_out(X, _draw_binary_labels(X @ rng.normal(0, 0.5, X.shape[1]), rng))


def trips(rows: int) -> Split:
    """Generate a DataFrame of mixed columns, with a skewed label.

    It has 7 categorical columns of up to 5,700 categories, and 17 numeric columns, some with
    missing values.
    """
    rng, total = np.random.default_rng(3), rows * 5 // 4
    columns, mean = {}, np.zeros(total)
    for num_categories in (3, 16, 35, 100, 130, 4000, 5700):
        codes = _zipf(num_categories, total, rng)
        mean += rng.normal(0, 0.25, num_categories)[codes]
        columns[f"id of {num_categories}"] = pd.Categorical.from_codes(
            codes, list(map(str, range(num_categories)))
        )
    for k, steps in enumerate([1, 1, 2, 2, 3, 5, 5, 8, 8, 20, 20, 20, 40, 40, 200, 200, 1000]):
        values = np.round(rng.normal(size=total) * steps)
        mean += 0.4 * np.sin(values * (1 + k % 4) / steps) * (1 + (k % 3 == 0) * np.tanh(mean))
        columns[f"measure {k}"] = np.where(rng.random(total) < 0.1 * (k % 2), np.nan, values)
    return hold_out(pd.DataFrame(columns), 10 * (mean + rng.exponential(2, total)))


def glyphs(rows: int, classes: int = 26) -> Split:
    """Generate 16 small integer features, drawn around one of 8 cluster centres for each class."""
    rng, total = np.random.default_rng(4), rows * 5 // 4
    centres = rng.normal(7, 1.5, (classes, 1, 16)) + rng.normal(0, 1.5, (classes, 8, 16))
    y = rng.integers(classes, size=total)
    X = rng.normal(centres[y, rng.integers(8, size=total)], 1.3).round().clip(0, 15)
    return hold_out(X, y.astype(float))


def tall() -> Split:
    return normal(1_000_000, 28)


BINARY, REGRESSION = {"objective": "binary"}, {"objective": "regression"}
WORKLOADS: dict[str, tuple[Callable[[], Split], dict[str, Any]]] = {
    "tall": (tall, BINARY),
    "deep": (tall, BINARY | {"num_leaves": 255}),
    "level-wise": (tall, BINARY | {"grow_policy": "levelwise", "max_depth": 8}),
    "goss": (tall, BINARY | {"data_sample_strategy": "goss"}),
    "wide": (lambda: normal(50_000, 500, binary=False), REGRESSION),
    "small": (lambda: normal(10_000, 20), BINARY),
    "one-hot": (lambda: indicators(500_000), BINARY),
    "categories": (lambda: trips(327_000), REGRESSION),
    "26 classes": (lambda: glyphs(20_000), {"objective": "multiclass", "num_class": 26}),
}
