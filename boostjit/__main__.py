"""`python -m boostjit`: built-in losses beside the same losses written by hand, in every form."""

from collections.abc import Callable
from typing import Any

import numpy as np

import boostjit as bj
from boostjit._jit import Array

Pair = tuple[Any, Any]


@bj.loss
def square_loss(y: float, raw: float) -> float:
    return 0.5 * (raw - y) ** 2


@bj.objective
def square_derivatives(y: float, raw: float) -> Pair:
    return raw - y, 1.0


def square_arrays(preds: Array, data: Any) -> Pair:
    weight = data.get_weight()
    if weight is None:
        return preds - data.get_label(), np.ones_like(preds)
    return weight * (preds - data.get_label()), weight * np.ones_like(preds)


@bj.loss(link="logit")
def log_loss(y: float, raw: float) -> Any:
    return bj.math.softplus(raw) - y * raw


@bj.objective(link="logit")
def log_derivatives(y: float, raw: float) -> Pair:
    p = bj.math.sigmoid(raw)
    return p - y, p * (1 - p)


def log_arrays(preds: Array, data: Any) -> Pair:
    p = bj.math.sigmoid(preds)
    return p - data.get_label(), p * (1 - p)


def _forms(name: str, loss: Any, derivatives: Any, arrays: Callable[..., Pair]) -> dict[str, Any]:
    return {
        "built-in": name,
        "@bj.loss": loss,
        "@bj.objective": derivatives,
        "LightGBM-style": arrays,
        "the same, bj.jit": bj.jit(arrays),
    }


def _raw_scores(objective: Any, data: bj.Dataset, X_test: Any) -> Array:
    return np.asarray(bj.train({"objective": objective}, data).predict(X_test, raw_score=True))


def main() -> None:
    tips, tips_test, bill, bill_test = bj.datasets.split(*bj.datasets.load_tips())
    cells, cells_test, benign, benign_test = bj.datasets.split(*bj.datasets.load_breast_cancer())
    square = _forms("regression", square_loss, square_derivatives, square_arrays)
    log = _forms("binary", log_loss, log_derivatives, log_arrays)

    print(f"{'':18}{'tips':>10}{'tips, weighted':>17}{'breast cancer':>16}")
    print(f"{'loss':18}{'test MSE':>10}{'by party size':>17}{'test accuracy':>16}", flush=True)
    for form in square:
        errors = []
        for weight, test_weight in (None, None), (tips["size"], tips_test["size"]):
            raw = _raw_scores(square[form], bj.Dataset(tips, bill, weight=weight), tips_test)
            errors.append(np.average((raw - bill_test) ** 2, weights=test_weight))
        raw = _raw_scores(log[form], bj.Dataset(cells, benign), cells_test)
        accuracy = np.mean((raw > 0) == benign_test)
        print(f"{form:18}{errors[0]:10.3f}{errors[1]:17.3f}{accuracy:16.3f}", flush=True)
    print(
        "\nLightGBM-style functions start from 0, as in LightGBM; the rest from the best constant."
    )


if __name__ == "__main__":
    main()
