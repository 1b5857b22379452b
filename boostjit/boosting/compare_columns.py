"""Finding the columns of `extra` that change what a model's scores mean, for `compare`.

A loss with an exposure trains a rate, one with an offset trains a residual, and one with censoring
trains a time beyond the label. None of these predicts the label, so a metric without those columns
would misjudge it. A column that only weighs the rows changes nothing.
"""

from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets
from boostjit.objectives.bound import LossError
from boostjit.objectives.catalog import with_optional_column
from boostjit.objectives.spec import ObjectiveSpec

_PROBE_ROWS = 2000


class ScoreMeaning(NamedTuple):
    """What an objective's scores depend on besides the label. By default, they predict it."""

    columns: frozenset[str] = frozenset()  # those of `extra` that move a row's best score
    is_relative: bool = False  # whether a score counts only against its group's, as a hazard does
    is_censored: bool = False  # whether the columns are just flags that qualify the label

    def can_score(self, model: "ScoreMeaning") -> bool:
        """Tell whether a metric that reads scores this way applies to that model."""
        # A loss with censoring also applies to a model that ignored it.
        return self == model or (self.is_censored and not model.columns)


def find_meaning(objective: ObjectiveSpec, targets: Targets) -> ScoreMeaning:
    """Return the meaning of the scores that `objective` trains on these rows."""
    optional = with_optional_column(objective, targets.extra)
    if optional is not objective:
        read = optional.extra_names
        return ScoreMeaning(frozenset(read), is_censored=read == ("event",))
    names = [name for name in objective.extra_names if name in targets.extra]
    if not names or len(names) < len(objective.extra_names):  # training reports a missing column
        return ScoreMeaning()
    if objective.works_on_groups:
        return ScoreMeaning(frozenset(names), is_relative=True)
    columns = [name for name in names if not _only_weighs_rows(objective, targets, name)]
    are_flags = all(np.isin(targets.extra[name], (0, 1)).all() for name in columns)
    return ScoreMeaning(frozenset(columns), is_censored=bool(columns) and are_flags)


def _only_weighs_rows(objective: ObjectiveSpec, targets: Targets, column: str) -> bool:
    """Tell whether each row keeps its gradient's sign and its Newton step if `column` is all 1."""
    rows = np.linspace(0, targets.num_rows - 1, min(targets.num_rows, _PROBE_ROWS)).astype(int)
    label = targets.label[rows]
    extra = {name: targets.extra[name][rows] for name in objective.extra_names}
    neutral = extra | {column: np.ones_like(extra[column])}
    raw = _probe_scores(objective, label, objective.count_outputs(targets, None))
    try:
        grad, hess = objective.source.grad_hess(label, raw, **extra)
        neutral_grad, neutral_hess = objective.source.grad_hess(label, raw, **neutral)
    except LossError:
        return False
    with np.errstate(all="ignore"):
        keeps_sign = (grad * neutral_grad >= 0).all()
        return bool(keeps_sign and np.allclose(grad * neutral_hess, neutral_grad * hess, atol=0))


def _probe_scores(objective: ObjectiveSpec, label: Array, num_outputs: int) -> Array:
    """Return raw scores to probe at: where they are in the label's units, other rows' labels."""
    if num_outputs == 1 and label.ndim == 1 and objective.link in (None, "identity"):
        return np.roll(label, 1)[:, None]
    return np.zeros((len(label), num_outputs))
