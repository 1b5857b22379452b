"""`python -m boostjit`: compare two built-in objectives with the same losses written by hand.

Squared error and log loss are each written in every form that boostjit accepts. The program trains
a model with each form, and prints a table of their scores on held-out rows.
"""

from typing import Any

import numpy as np

import boostjit as bj

# Squared error: as a loss, as one row's derivatives, and as a LightGBM-style function.


@bj.loss
def square_loss(y: float, raw: float) -> float:
    return 0.5 * (raw - y) ** 2


@bj.objective
def square_derivatives(y: float, raw: float) -> tuple[float, float]:
    return raw - y, 1.0


def square_arrays(preds: np.ndarray, data: Any) -> tuple[np.ndarray, np.ndarray]:
    # As in LightGBM, a function of whole arrays applies the row weights itself.
    weight = data.get_weight()
    if weight is None:
        return preds - data.get_label(), np.ones_like(preds)
    return weight * (preds - data.get_label()), weight * np.ones_like(preds)


# Log loss, in the same three forms.


@bj.loss(link="logit")
def log_loss(y: float, raw: float) -> float:
    return bj.math.softplus(raw) - y * raw


@bj.objective(link="logit")
def log_derivatives(y: float, raw: float) -> tuple[float, float]:
    p = bj.math.sigmoid(raw)
    return p - y, p * (1 - p)


def log_arrays(preds: np.ndarray, data: Any) -> tuple[np.ndarray, np.ndarray]:
    p = bj.math.sigmoid(preds)
    return p - data.get_label(), p * (1 - p)


# The rows of the table: the name of a form, and squared error and log loss in that form.
_FORMS: list[tuple[str, Any, Any]] = [
    ("built-in", "regression", "binary"),
    ("@bj.loss", square_loss, log_loss),
    ("@bj.objective", square_derivatives, log_derivatives),
    ("LightGBM-style", square_arrays, log_arrays),
    ("the same, bj.jit", bj.jit(square_arrays), bj.jit(log_arrays)),
]


def _tips_mse(objective: Any, *, weighted: bool) -> float:
    """Return the test MSE on the tips data. With `weighted`, rows are weighted by party size."""
    X_train, X_test, y_train, y_test = bj.datasets.split(*bj.datasets.load_tips())
    train_weight = X_train["size"] if weighted else None
    test_weight = X_test["size"] if weighted else None
    model = bj.train({"objective": objective}, bj.Dataset(X_train, y_train, weight=train_weight))
    raw = np.asarray(model.predict(X_test, raw_score=True))
    return float(np.average((raw - y_test) ** 2, weights=test_weight))


def _breast_cancer_accuracy(objective: Any) -> float:
    """Return the test accuracy on the breast cancer data."""
    X_train, X_test, y_train, y_test = bj.datasets.split(*bj.datasets.load_breast_cancer())
    model = bj.train({"objective": objective}, bj.Dataset(X_train, y_train))
    raw = np.asarray(model.predict(X_test, raw_score=True))
    return float(np.mean((raw > 0) == y_test))


def main() -> None:
    """Print the table, a row at a time, since each form has to be compiled first."""
    print(f"{'':18}{'tips':>10}{'tips, weighted':>17}{'breast cancer':>16}")
    print(f"{'loss':18}{'test MSE':>10}{'by party size':>17}{'test accuracy':>16}", flush=True)
    for form, square_objective, log_objective in _FORMS:
        mse = _tips_mse(square_objective, weighted=False)
        weighted_mse = _tips_mse(square_objective, weighted=True)
        accuracy = _breast_cancer_accuracy(log_objective)
        print(f"{form:18}{mse:10.3f}{weighted_mse:17.3f}{accuracy:16.3f}", flush=True)
    print(
        "\nLightGBM-style functions start from 0, as in LightGBM; the rest from the best constant."
    )


if __name__ == "__main__":
    main()
