"""SHAP values of some rows, beside the feature values that they explain."""

from typing import Any

import numpy as np
import pandas as pd

from boostjit._jit import Array
from boostjit.boosting.conversion import as_booster
from boostjit.boosting.model import state_of
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.table import as_table
from boostjit.display.columns import as_series
from boostjit.params import check_integer

_MAX_ROWS = 2000  # more would take longer and only hide each other


class Explanation:
    def __init__(self, booster: Any, data: Any, output: int | None) -> None:
        model = as_booster(booster, "booster")
        outputs, self.schema = model.num_model_per_iteration(), state_of(model).forest.schema
        if output is None and outputs > 1:
            raise ValueError(f"The model has {outputs} outputs. Choose one, as with output=0.")
        if not 0 <= check_integer(output or 0, "output") < outputs:
            raise ValueError(f"output must be from 0 to {outputs - 1}, not {output}.")
        if isinstance(data, pd.Series):  # one row, as from X.iloc[0]
            data = data.to_frame().T.infer_objects()
        elif getattr(data, "ndim", None) == 1 and not data.dtype.names:
            data = data.reshape(1, -1)
        table = contents_of(data).table if isinstance(data, Dataset) else as_table(data)
        if table.num_rows == 0:
            raise ValueError("The data has no rows. It needs at least one.")
        if table.num_rows > _MAX_ROWS:
            chosen = np.random.default_rng(0).choice(table.num_rows, _MAX_ROWS, replace=False)
            table = table.take(np.sort(chosen))
        self._table, self.num_rows = table, table.num_rows
        # An offset is no feature's doing, so it is left out.
        offset = np.zeros((table.num_rows, outputs)) if state_of(model).forest.uses_offset else None
        values = model.predict(table, pred_contrib=True, init_score=offset)
        if table.is_sparse:
            values = (values[output] if outputs > 1 else values).tocsc()
        else:
            values = values.reshape(table.num_rows, outputs, -1)[:, output or 0]
        self._values = values
        self.base = float(values[0, -1])
        self.totals = np.asarray(values.sum(axis=0)).ravel()[:-1]
        self.sizes = np.asarray(abs(values).mean(axis=0)).ravel()[:-1]
        link = state_of(model).forest.link[output or 0]
        self.scale = {"logit": "log odds", "log": "log of the prediction"}.get(
            link, "prediction" if link == "identity" else "raw score"
        )

    def contributions(self, feature: int) -> Array:
        column = self._values[:, [feature]]
        return np.asarray(column.toarray() if self._table.is_sparse else column).ravel()

    def column(self, feature: int) -> pd.Series:
        """Return a feature's values as the caller gave them."""
        positions = self.schema.locate(self._table)
        return as_series(self._table.column(positions[feature] if positions else feature))

    def numbers(self, feature: int) -> Array:
        """Return a feature's values as trees see them: NaN if missing, a position if a level."""
        table = self.schema.with_pandas_categories_coded(self._table)
        positions = self.schema.locate(table)
        column = table.column(positions[feature] if positions else feature)
        return np.asarray(self.schema.features[feature].encode(column), float)


def swarm(values: Array, half_width: float = 0.38) -> Array:
    """Return sideways offsets that spread points out where many have nearly the same value."""
    slots = np.round((values - values.min()) / (np.ptp(values) or 1) * 60).astype(int)
    crowd = np.bincount(slots)[slots]
    return np.asarray(
        np.random.default_rng(0).uniform(-1, 1, len(values))
        * half_width
        * np.sqrt((crowd - 1) / max(crowd.max(), 8))
    )
