"""What a notebook shows for a Dataset, a Booster and an objective."""

import inspect
import textwrap
from typing import Any

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit.data.binning.binned import BinnedData
from boostjit.data.columns import holds_categories
from boostjit.data.contents import DatasetContents
from boostjit.data.table import Table
from boostjit.display.columns import as_series
from boostjit.display.markup import Bar, card, code, facts, note, table
from boostjit.display.text import count_of, shorten, show_call, show_number, show_params, show_value
from boostjit.forest.forest import Forest
from boostjit.formats.native import ModelMetadata
from boostjit.objectives.spec import DecoratedSpec

_COLUMNS_SHOWN, _FEATURES_SHOWN, _NAME_LENGTH = 20, 8, 60


def dataset_html(data: DatasetContents) -> str:
    """Reads only the columns that it shows, and never bins, so it is quick and changes nothing."""
    binned = data.bin_cache and data.bin_cache.binned
    bundles = [bundle for bundle in binned.bundles if len(bundle) > 1] if binned else []
    bundle_of = {name: str(at + 1) for at, bundle in enumerate(bundles) for name in bundle}
    headings = ["column", "kind", "missing"] + ["bundle"] * bool(bundles)
    rows = [
        (shorten(name, _NAME_LENGTH), *_describe_column(data, at), bundle_of.get(name, ""))
        for at, name in enumerate(data.names[:_COLUMNS_SHOWN])
    ]
    if binned:
        storage = (
            f"{count_of(len(bundles), 'bundle')} of {len(bundle_of):,} features, "
            if bundles
            else "none, "
        ) + f"so {count_of(len(binned.bundles), 'column')} stored"
    else:
        storage = "known after construct() or training"
    memory = f"{_show_bytes(_table_bytes(data.table))} in your table"
    memory += f", {_show_bytes(_binned_bytes(binned))} binned" if binned else ""
    hidden = data.table.num_columns - len(rows)
    parts = [
        facts(_describe_targets(data) | {"bundles": storage, "memory": memory}),
        table(headings, (row[: len(headings)] for row in rows)),
        note(f"and {count_of(hidden, 'more column')}" if hidden else ""),
    ]
    size = f"{count_of(data.table.num_rows, 'row')} × {count_of(data.table.num_columns, 'feature')}"
    return card("Dataset", size, parts)


def _describe_column(data: DatasetContents, position: int) -> tuple[str, Bar]:
    column, name = data.table.column(position), data.names[position]
    values, is_declared = as_series(column), position in data.categorical
    try:
        if is_declared or holds_categories(column, name):
            is_ordered = getattr(column, "ordered", False) and not is_declared
            kind = "ordered" if is_ordered else "categorical"
            kind += f", {count_of(values.nunique(), 'level')}"
        else:
            kind = {"b": "boolean", "M": "date", "m": "duration"}.get(values.dtype.kind, "numeric")
    except (TypeError, ValueError):  # training will say what is wrong with it
        kind = "unusable"
    missing = float(values.isna().sum() / max(1, len(values)))
    return kind, Bar(missing, _show_share(missing))


def _describe_targets(data: DatasetContents) -> dict[str, str]:
    def spread(values: Any) -> str:
        if values is None or not values.size:
            return ""
        low, high = show_value(float(values.min())), show_value(float(values.max()))
        columns = f", in {values.shape[1]} columns" if values.ndim > 1 else ""
        return f"{low} to {high}, mean {show_number(values.mean())}{columns}"

    targets = data.row_values
    return {
        "label": spread(targets.label) or "none",
        "weight": spread(targets.weight),
        "init_score": spread(targets.init_score),
        "groups": "" if targets.group is None else f"{len(targets.group):,}",
        "extra": ", ".join(map(str, targets.extra)),
    }


def _table_bytes(whole: Table) -> int:
    """A subset refers to the whole table, so that is what it keeps in memory."""
    source = whole.source
    if whole.is_sparse:
        return int(source.data.nbytes + source.indices.nbytes + source.indptr.nbytes)
    if isinstance(source, pd.DataFrame):
        return int(source.memory_usage(index=False).sum())
    return int(source.nbytes if hasattr(source, "nbytes") else source.estimated_size())  # Polars


def _binned_bytes(binned: BinnedData) -> int:
    return sum(getattr(part, "nbytes", 0) for part in (*binned.by_column, *binned.by_row))


def _show_bytes(count: int) -> str:
    power = min(4, (len(str(count)) - 1) // 3)
    return f"{count / 1000**power:.{1 if power else 0}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def _show_share(share: float) -> str:
    return "0%" if share == 0 else "<0.1%" if share < 0.001 else f"{share:.1%}"


def booster_html(forest: Forest, metadata: ModelMetadata, gains: Array, splits: Array) -> str:
    objective = metadata.params.get("objective")
    params = {key: value for key, value in metadata.params.items() if key != "objective"}
    leaves = sum(tree.num_leaves for tree in forest.trees)
    size = count_of(forest.num_rounds, "round")
    size += f" of {forest.num_outputs} trees" if forest.num_outputs > 1 else ""
    last_scores = metadata.history.get(metadata.best_iteration or forest.num_rounds, {})
    summary = {
        "objective": show_call(forest.objective_name, getattr(objective, "params", {})),
        "link": ", ".join(forest.link if len(set(forest.link)) > 1 else forest.link[:1]),
        "parameters": show_params(params),
        "best round": f"{metadata.best_iteration:,}" if metadata.best_iteration > 0 else "",
    }
    top = [at for at in np.argsort(-gains, kind="stable")[:_FEATURES_SHOWN] if gains[at] > 0]
    features = [
        (
            shorten(forest.schema.names[at], _NAME_LENGTH),
            Bar(gains[at] / gains.max(), _show_share(gains[at] / gains.sum())),
            f"{splits[at]:,}",
        )
        for at in top
    ]
    parts = [
        facts(summary),
        table(["score", "value"], ((name, f"{v:.6g}") for name, v in last_scores.items())),
        table(["top feature", "share of gain", "splits"], features),
    ]
    width = count_of(len(forest.schema.features), "feature")
    return card("Booster", f"{size}, {count_of(leaves, 'leaf', 'leaves')}, {width}", parts)


def objective_html(objective: DecoratedSpec) -> str:
    params, link = objective.params, objective.link
    outputs = objective.resolved_outputs
    summary = {
        "parameters": show_params(params),
        "extra": ", ".join(objective.extra_names),
        "link": ", ".join(link) if isinstance(link, tuple) else link or "none",
        "outputs": ", ".join(outputs) if isinstance(outputs, tuple) else str(outputs or ""),
        "derivatives": ("automatic" if objective.uses_autodiff else "written out")
        + (", for a group of rows" if objective.works_on_groups else ""),
    }
    try:
        source = code(textwrap.dedent(inspect.getsource(objective.source.function)).rstrip())
    except (OSError, TypeError):
        source = note("Its source isn't available in this process.")
    return card("Objective", objective.name, [facts(summary), source])
