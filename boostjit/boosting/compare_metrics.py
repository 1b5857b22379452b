"""The metrics of a comparison, each of which must mean the same for every model."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit.boosting.booster import Booster
from boostjit.config import TrainConfig, parse_config
from boostjit.data.dataset import Dataset
from boostjit.display.text import show_call
from boostjit.metrics import scorers
from boostjit.metrics.catalog import BuiltinMetric, metric_named
from boostjit.metrics.metric import Metric
from boostjit.objectives.links import apply_link
from boostjit.objectives.objective import Objective


@dataclass(frozen=True)
class Yardstick:
    metric: Any  # a BuiltinMetric, a Metric, an Objective or a LightGBM-style function
    params: dict[str, Any] = field(default_factory=dict)
    cutoffs: tuple[int, ...] = ()
    assumed_link: str = "identity"  # for an objective that names none
    is_requested: bool = True  # or else it is some candidate's own, and needn't suit the others
    shows_params: bool = False

    @property
    def name(self) -> str:
        return str(getattr(self.metric, "name", None) or getattr(self.metric, "__name__", ""))


def choose_yardsticks(
    requested: Any, configs: list[TrainConfig], label: Array, has_classes: bool
) -> list[Yardstick]:
    if not has_classes:
        link, ordinary = "identity", "l2"
    elif label.max() > 1 or any(getattr(r.objective, "link", "") == "softmax" for r in configs):
        link, ordinary = "softmax", "multi_logloss"
    else:
        link, ordinary = "logit", "binary_logloss"
    if requested is None:
        found = [each for config in configs for each in _own_yardsticks(config)]
        if not any(isinstance(each.metric, BuiltinMetric) for each in found):
            found.insert(0, Yardstick(metric_named(ordinary)))  # each loss favours its own model
    else:
        listed = requested.split(",") if isinstance(requested, str) else requested
        listed = listed if isinstance(listed, Sequence) else [listed]
        found = [each for metric in listed for each in _as_requested(metric, configs)]
    distinct = {(each.name, repr(each.params), each.cutoffs, _code(each)): each for each in found}
    counts = Counter(key[0] for key in {key[:2] for key in distinct})
    return [
        replace(
            each,
            assumed_link=link,
            is_requested=requested is not None,
            shows_params=counts[each.name] > 1,
        )
        for each in distinct.values()
    ]


def _code(yardstick: Yardstick) -> int:
    return id(getattr(yardstick.metric, "function", yardstick.metric))


def _own_yardsticks(config: TrainConfig) -> list[Yardstick]:
    found = [_builtin(metric, config) for metric in config.metrics]
    own = config.objective
    if config.scores_own_loss and isinstance(own, Objective) and own._has_loss:
        found.insert(0, Yardstick(own, own.params))
    return found


def _builtin(metric: BuiltinMetric, config: TrainConfig) -> Yardstick:
    params = {name: config.metric_params.get(name, value) for name, value in metric.params.items()}
    return Yardstick(metric, params, config.settings.eval_at)


def _as_requested(metric: Any, configs: list[TrainConfig]) -> list[Yardstick]:
    if isinstance(metric, str):
        own = [each for r in configs for each in _own_yardsticks(r) if each.name == metric.strip()]
        return own or [_builtin(metric_named(metric.strip()), configs[0])]
    if not callable(metric):
        raise TypeError(f"A metric must be a name or a function, not {metric!r}.")
    if isinstance(metric, Objective) and not metric._has_loss:
        raise ValueError(f"`{metric.name}` has no loss to score with. Attach one with loss=.")
    return [Yardstick(metric, metric.params if isinstance(metric, Metric | Objective) else {})]


def score_model(model: Booster, test: Dataset, yardsticks: list[Yardstick]) -> dict[str, float]:
    config = parse_config(model.params)
    by_row = model.predict(test._table, raw_score=True, init_score=test.get_init_score())
    raw = np.array(by_row.T, order="C", ndmin=2)
    has_link = isinstance(config.objective, Objective) and config.objective.link is not None
    row: dict[str, float] = {}
    with ThreadPool(config.settings.thread_count) as pool:
        subject = scorers.Subject(
            test, test._weighted_targets(), model._forest.link, has_link, pool
        )
        for yardstick in yardsticks:
            for name, value, _ in _measure(yardstick, subject, raw):
                title = show_call(name, yardstick.params if yardstick.shows_params else {})
                while title in row or title in ("rounds", "fit_time"):
                    title += "'"
                row[title] = value
    return row


def _measure(yardstick: Yardstick, subject: scorers.Subject, raw: Array) -> list[scorers.Score]:
    metric = yardstick.metric
    if not isinstance(metric, BuiltinMetric | Metric | Objective):
        return scorers.array_scorer(metric, subject)(raw)
    if not subject.has_link:
        subject = replace(subject, link=(yardstick.assumed_link,) * len(raw))
    if isinstance(metric, Metric):
        return scorers.row_scorer(metric, subject)(raw)
    if isinstance(metric, Objective):
        return _measure_loss(yardstick, subject, raw)
    try:
        scorer = scorers.builtin_scorer(metric, yardstick.params, yardstick.cutoffs, subject)
    except ValueError:  # it doesn't suit these outputs
        if yardstick.is_requested:
            raise
        return [scorers.Score(metric.name, math.nan, False)]
    return scorer(raw)


def _measure_loss(
    yardstick: Yardstick, subject: scorers.Subject, raw: Array
) -> list[scorers.Score]:
    loss = yardstick.metric
    num_class = len(raw) if loss.outputs == "classes" and len(raw) > 1 else None
    width = loss._count_outputs(subject.targets, num_class)
    link = loss._link_for(width) if loss.link else (yardstick.assumed_link,) * width
    if width == len(raw) and set(link) == {"identity"}:
        raw = apply_link(subject.link, raw)  # such a loss reads predictions, from any model
    elif link != subject.link:
        return [scorers.Score(loss.name, math.nan, False)]
    scorer = scorers.loss_scorer(loss, subject)
    assert scorer is not None
    return scorer(raw)
