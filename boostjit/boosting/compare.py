"""The public `compare`."""

from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numba.core import event

from boostjit.boosting.compare_metrics import Yardstick, choose_yardsticks, score_model
from boostjit.boosting.cv import cv
from boostjit.config import parse_config
from boostjit.data.dataset import Dataset
from boostjit.data.folds import Fold, is_classification, make_folds
from boostjit.params import merge_params
from boostjit.progress.report import Progress


def compare(
    candidates: Mapping[str, Mapping[str, Any] | Callable[..., Any] | str],
    data: Dataset,
    metrics: Any = None,
    nfold: int = 5,
    *,
    folds: Any = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Cross-validate several candidates on the same folds, and score all by the same metrics.

    Args:
        candidates: By name, a dict of parameters or just an objective. The parameters may set
            `num_iterations` and `early_stopping_round`.
        data: The data to cut into folds.
        metrics: One or a list of: names, `@bj.metric`s, losses and LightGBM-style functions. By
            default every candidate's own metrics. A loss is NaN for a model whose raw scores
            mean something else, as with another number of outputs.
        nfold, folds, seed: As in `cv`.

    Returns:
        A row for each candidate, with each metric's mean and standard deviation over the folds,
        the number of `rounds`, and `fit_time`: seconds per fold, without compiling.

    Example:
        >>> data = bj.Dataset(*bj.datasets.load_tips())
        >>> table = bj.compare({"mean": "l2", "median": "l1"}, data)
        >>> list(table.index), list(table)
        (['mean', 'median'], ['l2', 'l2-stdv', 'l1', 'l1-stdv', 'rounds', 'fit_time'])
    """
    if not isinstance(candidates, Mapping) or not candidates:
        raise TypeError("compare takes a dict like {'name': params, ...}, with at least one item.")
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a bj.Dataset(X, y), not {type(data).__name__}.")
    label = data._weighted_targets().label
    assert label is not None
    params, configs = {}, []
    for name, given in candidates.items():  # all are checked before any is trained
        own = given if isinstance(given, Mapping) else {"objective": given}
        params[name] = merge_params({"verbosity": 0}, data._params, own)
        try:
            configs.append(parse_config(params[name]))
        except (TypeError, ValueError) as error:
            error.args = (f"In candidate {name!r}: {error}",)
            raise
    has_classes = any(is_classification(config, label) for config in configs)
    yardsticks = choose_yardsticks(metrics, configs, label, has_classes)
    rows = make_folds(data, folds, nfold, data.get_label() if has_classes else None, True, seed)

    table: list[dict[str, float]] = []
    with Progress() as progress:
        for name in params:
            progress.title = f"{name} ({len(table) + 1}/{len(params)})"
            table.append(_try_out(params[name], data, rows, yardsticks))
    columns = list(dict.fromkeys(column for row in table for column in row))
    columns.sort(key=lambda column: column in ("rounds", "fit_time"))
    return pd.DataFrame(table, list(params), columns)


def _try_out(
    params: dict[str, Any], data: Dataset, folds: list[Fold], yardsticks: list[Yardstick]
) -> dict[str, float]:
    compiling: list[float] = []
    start = perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        models = cv(params, data, folds=folds, return_cvbooster=True)["cvbooster"].boosters
    seconds = max(0.0, perf_counter() - start - sum(compiling)) / len(folds)
    scores = pd.DataFrame(
        score_model(model, data.subset(test), yardsticks)
        for model, (_, test) in zip(models, folds, strict=True)
    )
    row = {}
    with np.errstate(invalid="ignore"):
        for metric, values in scores.items():
            row[metric], row[f"{metric}-stdv"] = np.mean(values.values), np.std(values.values)
    return row | {"rounds": models[0].current_iteration(), "fit_time": seconds}
