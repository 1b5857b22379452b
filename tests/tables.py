"""Seeded data for tests."""

import numpy as np
import pandas as pd
import scipy.sparse


def mixed_frame(rows=2000, seed=0):
    """Return (X, y) with numbers, missing values, few and many categories, and indicators."""
    rng = np.random.default_rng(seed)
    city, kind, flag = (
        rng.integers(40, size=rows),
        rng.integers(3, size=rows),
        rng.integers(9, size=rows),
    )
    X = pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "b": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "count": rng.poisson(1.0, rows),
            "city": pd.Categorical(np.char.add("c", city.astype(str))),
            "kind": pd.Categorical.from_codes(kind - (rng.random(rows) < 0.1), ["x", "y", "z"]),
            **{f"is {k}": (flag == k) * rng.integers(1, 4, rows) for k in range(3)},
        }
    )
    effect = np.sin(city * 7.0) + (kind == 1) + (flag == 2) + 0.3 * X["count"]
    y = X["a"] * (1 + X["b"].fillna(-1.5)) + effect + 0.3 * rng.normal(size=rows)
    return X, y.to_numpy()


def numbers(rows=2000, columns=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + 0.3 * rng.normal(size=rows)


def one_hot(rows=3000, fields=5, categories=30, seed=0):
    rng = np.random.default_rng(seed)
    columns = rng.integers(categories, size=(rows, fields)) + np.arange(fields) * categories
    parts = np.ones(columns.size), columns.ravel(), np.arange(rows + 1) * fields
    X = scipy.sparse.csr_matrix(parts, (rows, fields * categories))
    return X, X @ rng.normal(size=X.shape[1]) + 0.3 * rng.normal(size=rows)


def scattered(rows=3000, columns=60, density=0.05, seed=0):
    """Return a sparse matrix whose columns overlap, so that they can't be bundled."""
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    return scipy.sparse.csr_matrix(dense), dense @ rng.normal(size=columns)


def labels_for(objective, y):
    if objective in ("binary", "focal"):
        return (y > np.median(y)).astype(float)
    if objective in ("multiclass", "multiclassova"):
        return np.digitize(y, np.quantile(y, [0.3, 0.7])).astype(float)
    return np.exp(y / 3) if objective in ("poisson", "gamma", "tweedie") else y
