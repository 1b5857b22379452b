"""The SHAP values that `plot_contributions` and `plot_dependence` draw."""

from typing import Any

import numpy as np
import pandas as pd

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._optional import require
from boostjit.boosting.booster import Booster
from boostjit.boosting.model import state_of
from boostjit.data.columns import Column
from boostjit.data.table import Table
from boostjit.display.columns import as_series
from boostjit.forest.forest import Forest
from boostjit.plotting.rows import read_table, zero_offset

# Larger data is sampled: more rows would take longer, and their dots would only hide each other.
_MAX_ROWS = 2000
# What axis labels call the raw score, by link. With any other link it is "raw score".
_SCORE_NAMES = {
    "identity": "prediction",
    "sorted": "prediction",
    "logit": "log odds",
    "log": "log of the prediction",
}


class ShapValues:
    """One output's SHAP values for some rows, with the feature values of those rows.

    A feature is always given by its position in the model, whatever the order of the columns.
    """

    num_rows: int  # after sampling
    base_value: float  # the average raw score, to which a row's SHAP values are added
    sums: Array  # (features,) float64: each feature's SHAP values, summed over the rows
    mean_magnitudes: Array  # (features,) float64: each feature's mean absolute SHAP value
    score_name: str  # what the raw score means, such as "log odds"

    def __init__(self, model: Booster, data: Any, output: int | str | None) -> None:
        forest = state_of(model).forest
        output = _choose_output(output, forest)
        self._table = _sample_rows(read_table(data))
        self._values = _predict_contributions(model, self._table, output)

        self.schema = forest.schema
        self.num_rows = self._table.num_rows
        self.base_value = float(self._values[0, -1])
        self.sums = np.asarray(self._values.sum(axis=0)).ravel()[:-1]
        self.mean_magnitudes = np.asarray(abs(self._values).mean(axis=0)).ravel()[:-1]
        self.score_name = _SCORE_NAMES.get(forest.link[output], "raw score")

    def contributions(self, feature: int) -> Array:
        """Return a feature's SHAP value in each row."""
        column = self._values[:, [feature]]
        if self._table.is_sparse:
            column = column.toarray()
        return np.asarray(column).ravel()

    def original_values(self, feature: int) -> pd.Series:
        """Return a feature's values as the user gave them."""
        return as_series(self._find_column(self._table, feature))

    def encoded_values(self, feature: int) -> Array:
        """Return a feature's values as trees see them: codes for categories, NaN if missing."""
        table = self.schema.with_pandas_categories_coded(self._table)
        column = self._find_column(table, feature)
        return np.asarray(self.schema.features[feature].encode(column), float)

    def _find_column(self, table: Table, feature: int) -> Column:
        positions = self.schema.locate(table)
        return table.column(positions[feature] if positions else feature)


def _choose_output(output: int | str | None, forest: Forest) -> int:
    """Return the output to explain. None is allowed only if the model has a single one."""
    if output is None and forest.num_outputs > 1:
        example = forest.output_names[0] if forest.output_names else 0
        raise InputError(
            f"The model has {forest.num_outputs} outputs. Choose one, as with output={example!r}."
        )
    return forest.find_output(0 if output is None else output)


def _sample_rows(table: Table) -> Table:
    """Return at most `_MAX_ROWS` rows in their original order, the same ones at every call."""
    if table.num_rows <= _MAX_ROWS:
        return table
    rows = np.random.default_rng(0).choice(table.num_rows, _MAX_ROWS, replace=False)
    return table.take(np.sort(rows))


def _predict_contributions(model: Booster, table: Table, output: int) -> Any:
    """Return one output's SHAP values, of shape (rows, features + 1), with the base value last.

    The result is a CSC matrix if the table is sparse, and an array otherwise.
    """
    num_outputs = model.num_model_per_iteration()
    # Set any offset to zero, since it isn't the contribution of a feature.
    init_score = zero_offset(state_of(model).forest, table.num_rows)
    values = model.predict(table, pred_contrib=True, init_score=init_score)
    rows = np.arange(table.num_rows)
    sources = _source_outputs(model, table, init_score, output)
    if not table.is_sparse:
        return values.reshape(table.num_rows, num_outputs, -1)[rows, sources]
    if num_outputs > 1:
        stacked = require("scipy.sparse", "sparse").vstack(values, format="csr")
        values = stacked[sources * table.num_rows + rows]
    return values.tocsc()


def _source_outputs(model: Booster, table: Table, init_score: Array | None, output: int) -> Array:
    """Return, for each row, which raw score becomes column `output` of the predictions.

    It is another than `output` where quantiles cross, because `predict` sorts them.
    """
    link = state_of(model).forest.link
    if link[output] != "sorted":
        return np.full(table.num_rows, output)
    raw = model.predict(table, raw_score=True, init_score=init_score).reshape(-1, len(link))
    return np.argsort(raw, axis=1, kind="stable")[:, output]
