"""`Booster.predict_distribution`, and finding the objective that it needs."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from boostjit._errors import InputError
from boostjit._warn import warn
from boostjit.boosting.model import ModelState, state_of
from boostjit.boosting.prediction import PredictionMixin
from boostjit.config import parse_objective
from boostjit.data.extra import read_extra, repeat_numbers
from boostjit.data.targets import Targets
from boostjit.distributions import catalog
from boostjit.distributions.arguments import score_rows
from boostjit.distributions.blocks import ScoredRows
from boostjit.distributions.distribution import Distribution
from boostjit.forest.forest import Forest
from boostjit.objectives.links import Link
from boostjit.objectives.optional_columns import warn_of_unread_columns
from boostjit.objectives.spec import ObjectiveSpec
from boostjit.params import prediction_threads, select_params


class DistributionMixin(PredictionMixin):
    def predict_distribution(
        self, data: Any, *, extra: Any = None, init_score: Any = None, objective: Any = None
    ) -> Distribution:
        """Predict the distribution of each row's label.

        The objective must be a built-in distribution, `multi_quantile`, or a loss that declares its
        `support`.

        Parameters
        ----------
        data : DataFrame, array-like or sparse matrix of shape (rows, features)
            The rows to predict. Named columns are matched by name.
        extra : dict or DataFrame, default=None
            The per-row columns that the loss reads, such as "exposure", or one number for all rows.
            "event" isn't needed, since the distribution is that of the uncensored label.
        init_score : array-like of shape (rows,) or (rows, outputs), default=None
            An offset for each row's raw score, as in training.
        objective : Objective, default=None
            The loss that the model was trained with. A model from a file needs your own loss
            again, since a file holds no code.

        Returns
        -------
        Distribution
            It has `mean`, `std`, `ppf`, `cdf`, `rvs`, `crps` and more, as in `scipy.stats`.

        Examples
        --------
        >>> X, y = bj.datasets.load_tips()
        >>> model = bj.train({"objective": "lognormal"}, bj.Dataset(X, y), 10)
        >>> model.predict_distribution(X).ppf([0.05, 0.95]).shape
        (244, 2)
        """
        return Distribution(distribution_rows(self, data, extra, init_score, objective=objective))


def distribution_rows(
    model: PredictionMixin,
    data: Any,
    extra: Any,
    init_score: Any,
    *,
    objective: Any = None,
    num_threads: int | None = None,
) -> ScoredRows:
    """Return the rows of a table with all that their distributions depend on."""
    spec = objective_of(state_of(model), objective)
    catalog.require_distribution(spec, "predict_distribution")
    scores = model.predict(data, raw_score=True, init_score=init_score, num_threads=num_threads)
    raw = np.atleast_2d(scores.T)
    index = data.index if isinstance(data, pd.DataFrame) else None
    num_rows = raw.shape[1]
    columns = read_extra(repeat_numbers(extra, num_rows), num_rows, index)["extra"]
    warn_of_unread_columns(spec, columns, has_offset=init_score is not None, has_labels=False)
    return score_rows(spec, raw, columns, prediction_threads(model.params, num_threads))


def objective_of(state: ModelState, given: Any = None) -> ObjectiveSpec:
    """Return a model's objective with its parameter values. `given` takes the place of its own."""
    if given is None:
        given = _assume_builtin(state)
    objective = parse_objective(state.metadata.params, given)
    if given is not None and catalog.has_distribution(objective):
        _require_same_outputs(objective, state.forest)
    return objective


def _assume_builtin(state: ModelState) -> str | None:
    """Return the built-in objective to assume for an older file that names a function, or None.

    Such a file doesn't tell `bj.objectives.gaussian` from a user's loss of that name. Only
    `gaussian` and `poisson` are assumed, since the others need parameters that the file lacks.
    """
    forest = state.forest
    name = forest.objective_name
    recorded = list(select_params(state.metadata.params, "objective").values())
    is_older = forest.support is None and forest.output_names is None
    if not is_older or recorded != [f"<{name}>"] or name not in ("gaussian", "poisson"):
        return None
    warn(
        f"The model was trained with a function named `{name}`, which is taken to be the built-in "
        f"one. Pass objective={name!r} if it is, and otherwise your own function."
    )
    return name


def _require_same_outputs(objective: ObjectiveSpec, forest: Forest) -> None:
    """Refuse an objective that would read the forest's raw scores as something else."""
    num_outputs = forest.num_outputs
    if not objective.has_output_per_class:
        num_outputs = objective.count_outputs(Targets(np.zeros(1)), None)
    link = objective.link_for(num_outputs)
    names = objective.output_names
    if link != forest.link or (names and forest.output_names and names != forest.output_names):
        raise InputError(
            f"The model was trained with `{forest.objective_name}`, whose outputs are "
            f"{_describe(forest.output_names, forest.link)}, but those of `{objective.name}` are "
            f"{_describe(names, link)}. Pass the loss that the model was trained with."
        )


def _describe(names: tuple[str, ...] | None, link: Link) -> str:
    outputs = zip(names or range(len(link)), link, strict=True)
    return ", ".join(f"{name} ({its_link} link)" for name, its_link in outputs)
