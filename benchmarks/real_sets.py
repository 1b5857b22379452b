"""Real data sets, read from a folder that the user provides.

The folder holds `NAME.csv.gz` for each set, and an `index.json` with a list of entries like this:

    {"name": "claims", "task": "count", "target": "nclaims",
     "categorical": ["fuel"], "extra": {"exposure": "expo"}}

The task is regression, binary, multiclass, count, survival or ranking. Classes are numbered from 0.
`extra` names the columns that aren't features: `exposure` for counts, `event` for survival, and
`group`, the query's number, for ranking.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd


def entries(folder: str | Path, *tasks: str) -> list[dict]:
    """Return the index's entries for these tasks, or all of them."""
    index = json.loads((Path(folder) / "index.json").read_text())
    return [entry for entry in index if not tasks or entry["task"] in tasks]


def load(
    folder: str | Path, entry: dict, max_rows: int | None = None
) -> tuple[pd.DataFrame, np.ndarray, dict[str, np.ndarray]]:
    """Return `X, y, extra` in the file's order, which is often far from random.

    With `max_rows`, a larger set is cut down to a fixed random sample.
    """
    table = pd.read_csv(
        Path(folder) / f"{entry['name']}.csv.gz",
        dtype=dict.fromkeys(entry["categorical"], "category"),
    )
    if max_rows is not None and len(table) > max_rows:
        table = table.sample(max_rows, random_state=0).sort_index().reset_index(drop=True)
    y = table.pop(entry["target"]).to_numpy(float)
    extra = {role: table.pop(column).to_numpy() for role, column in entry["extra"].items()}
    return table, y, extra


def split_rows(num_rows: int, seed: int, group: np.ndarray | None = None) -> list[np.ndarray]:
    """Return the rows to train on, and a random fifth to test on. No group is split."""
    units = np.arange(num_rows) if group is None else group
    distinct = np.unique(units)
    held_out = np.random.default_rng(seed).choice(distinct, len(distinct) // 5, replace=False)
    is_test = np.isin(units, held_out)
    return [np.flatnonzero(~is_test), np.flatnonzero(is_test)]
