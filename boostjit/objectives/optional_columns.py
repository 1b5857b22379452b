"""Warnings about "exposure" and "event", which some built-in distributions read if they are there.

Since neither is required, a column that is misnamed, forgotten or ignored would go unnoticed.
"""

from collections.abc import Collection

from boostjit._warn import warn
from boostjit.objectives.catalog import builtin_of
from boostjit.objectives.spec import ObjectiveSpec

EXPOSURE = "exposure"
EVENT = "event"

_MEANING_OF_ABSENCE = {
    EXPOSURE: "every row has an exposure of 1",
    EVENT: "no row counts as censored",
}


def optional_column_in_use(objective: ObjectiveSpec, names: Collection[str]) -> str | None:
    """Return the optional column of a built-in distribution, if it is among `names`."""
    column = _optional_column(objective)
    return column if column in names else None


def warn_of_unread_columns(
    objective: ObjectiveSpec, names: Collection[str], *, has_offset: bool, has_labels: bool
) -> None:
    """Warn if a distribution ignores columns that seem to be meant for it."""
    if not (names and objective.support):
        return
    column = _optional_column(objective)
    unread = set(names) - {column, *objective.extra_names, *objective.params}
    if EXPOSURE in unread and objective.support == "count" and not has_offset:
        warn(
            f"`{objective.name}` ignores extra['exposure']. Train and predict with "
            "init_score=np.log(exposure) instead."
        )
    elif EVENT in unread and has_labels and builtin_of(objective.source):
        warn(
            f"`{objective.name}` ignores extra['event'], so {_MEANING_OF_ABSENCE[EVENT]}. For "
            "censored labels, use 'weibull' or 'aft'."
        )
    elif column is not None and column not in names:
        is_needed = not has_offset if column == EXPOSURE else has_labels
        if is_needed:
            warn(
                f"`{objective.name}` reads none of the columns {sorted(names)}, so "
                f"{_MEANING_OF_ABSENCE[column]}. If one of them is meant, name it {column!r}."
            )


def warn_if_column_is_missing(column: str | None, names: Collection[str], rows: str) -> None:
    """Warn if labelled rows lack the optional `column` that training had. `rows` describes them."""
    if column is not None and column not in names:
        warn(
            f"The model was trained with extra[{column!r}], which is missing for {rows}, so "
            f"{_MEANING_OF_ABSENCE[column]}. Pass that column here too."
        )


def _optional_column(objective: ObjectiveSpec) -> str | None:
    builtin = builtin_of(objective.source)
    return builtin.optional_column if builtin and objective.support else None
