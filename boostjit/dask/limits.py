"""What can't be distributed, refused before any work starts."""

from collections.abc import Iterable
from typing import Any

from boostjit.config import TrainConfig
from boostjit.dask.partitions import Collections
from boostjit.dask.scoring import measures_of
from boostjit.forest.forest import Forest
from boostjit.metrics.metric import Metric
from boostjit.objectives import catalog
from boostjit.objectives.objective import Objective


def require_distributable(
    config: TrainConfig,
    functions: list[Any],
    init_forest: Forest | None,
    sets: list[Collections],
    scored: Iterable[int],
) -> None:
    """The first of `sets` is for training, and those at the positions `scored` for validation."""
    settings = config.settings
    if settings.preset:
        raise ValueError(
            f"preset={settings.preset!r} tries settings out on all rows, so it can't run on a "
            "cluster. Run it on a sample with bj.train, and pass on the parameters that it chose."
        )
    if settings.categorical_encoding in ("target", "auto") or (init_forest and init_forest.encoder):
        raise ValueError(
            "Target encoding can't be trained on a cluster. Use categorical_encoding='partition', "
            "with an init_model, if any, that has the same."
        )
    if not isinstance(config.objective, Objective):
        raise TypeError(
            "A LightGBM-style objective expects all rows at once, and no worker has them. Write it "
            "for one row with @bj.loss or @bj.objective, or for one group with @bj.group_objective."
        )
    for function in functions:
        if not isinstance(function, Metric | Objective):
            raise TypeError(
                "A LightGBM-style feval expects all rows at once, and no worker has them. Write it "
                "for one row with @bj.metric, or name a built-in one in params['metric']."
            )
        if catalog.builtin_of(function) and function.params.get("is_unbalance"):
            raise ValueError("On a cluster, feval can't have is_unbalance. Use scale_pos_weight.")
    _require_groups(config.objective, sets[0])
    for position in scored:
        for measure in measures_of(config, functions):
            _require_groups(measure, sets[position])


def _require_groups(measure: Any, collections: Collections) -> None:
    by_group = measure._kind == "group" if isinstance(measure, Objective) else False
    by_query = not isinstance(measure, Metric | Objective) and measure.name in ("ndcg", "map")
    if (by_group or by_query) and "group" not in collections:
        raise ValueError(
            f"`{measure.name}` works on groups, and without `group` all rows are one, which no "
            "worker has. Give each set a `group`: queries or strata, each whole in one partition."
        )
