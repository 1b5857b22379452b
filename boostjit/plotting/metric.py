"""Learning curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from boostjit.boosting.conversion import as_booster
from boostjit.display.axes import GREY, Axes, Pair, add_legend, finish, new_axes

_Curves = dict[str, dict[str, pd.Series]]  # by set, and then by metric; indexed by round


def plot_metric(
    booster: Any,
    metric: str | None = None,
    dataset_names: Sequence[str] | None = None,
    ax: Axes = None,
    xlim: Pair | None = None,
    ylim: Pair | None = None,
    title: str | None = "Metric during training",
    xlabel: str | None = "Round",
    ylabel: str | None = "@metric@",
    figsize: Pair | None = None,
    dpi: float | None = None,
    grid: bool = True,
) -> Axes:
    """Plot a metric against the round, for each validation set, and return the axes.

    Args:
        booster: A Booster, a fitted estimator, a dict that `record_evaluation` filled, or the
            result of `cv`, which gets a band of one standard deviation.
        metric: By default, the first.
        dataset_names: By default, all sets.

    Example:
        >>> data = bj.Dataset(*bj.datasets.load_tips())
        >>> bj.plot_metric(bj.train({}, data, valid_sets=[data])).get_ylabel()
        'l2'
    """
    curves, best_round = _read_curves(booster)
    if not curves:
        raise ValueError("No metric was recorded. Train with valid_sets=, or fit with eval_set=.")
    names = [dataset_names] if isinstance(dataset_names, str) else list(dataset_names or curves)
    for name in names:
        if name not in curves:
            raise ValueError(f"There is no set {name!r}. Choose from {list(curves)}.")
    known = [key.removesuffix("-mean") for key in curves[names[0]] if not key.endswith("-stdv")]
    metric = (known[0] if metric is None else metric).removesuffix("-mean")
    if metric not in known:
        raise ValueError(f"The metric {metric!r} wasn't recorded. Choose from {known}.")

    ax = new_axes(figsize or (6.4, 3.6), dpi) if ax is None else ax
    for name in names:
        values = curves[name].get(metric, curves[name].get(f"{metric}-mean"))
        if values is None:
            continue
        [line] = ax.plot(values.index, values.values, label=name, marker="o" * (len(values) == 1))
        if (spread := curves[name].get(f"{metric}-stdv")) is not None:
            band = values - spread, values + spread
            ax.fill_between(values.index, *band, color=line.get_color(), alpha=0.18, linewidth=0)
    if best_round > 0:
        ax.axvline(best_round, color=GREY, linestyle=":", label=f"best round, {best_round}")
    add_legend(ax)
    ax.locator_params(axis="x", integer=True)
    ylabel = ylabel and ylabel.replace("@metric@", metric)
    return finish(ax, title, xlabel, ylabel, xlim, ylim, "both" if grid else None)


def _read_curves(source: Any) -> tuple[_Curves, int]:
    """Return the curves, and the best round or 0."""
    curves: _Curves = {}
    if not isinstance(source, Mapping):
        model = as_booster(source, "booster")
        # A column's title joins two names, and either may hold spaces.
        parts = {f"{s} {m}": (s, m) for s, scores in model.best_score.items() for m in scores}
        for column, values in model.history.items():
            name, metric = parts.get(column) or column.rsplit(" ", 1)
            curves.setdefault(name, {})[metric] = values.dropna()
        return curves, model.best_iteration
    for key, item in source.items():
        if isinstance(item, Mapping) and item:
            curves[key] = {metric: _by_round(values) for metric, values in item.items()}
        elif str(key).endswith(("-mean", "-stdv")):
            name, _, metric = key.partition(" ")
            curves.setdefault(name, {})[metric] = _by_round(item)
    return curves, 0


def _by_round(values: Sequence[float]) -> pd.Series:
    return pd.Series(values, np.arange(1, len(values) + 1), dtype=float)
