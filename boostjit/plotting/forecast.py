"""What `plot_calibration` and `plot_distribution` read of a model, whatever its kind."""

from typing import Any

import numpy as np
import pandas as pd

from boostjit._cached import cached_property
from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.boosting.conversion import as_booster
from boostjit.boosting.intervals import objective_if_known, read_held_out
from boostjit.boosting.model import state_of
from boostjit.conformal.calibrating import find_censored
from boostjit.conformal.choosing import quantile_levels
from boostjit.data.dataset import Dataset, contents_of
from boostjit.data.targets import Targets
from boostjit.display.text import format_value
from boostjit.distributions.catalog import has_distribution
from boostjit.objectives.links import without_factors
from boostjit.objectives.optional_columns import warn_if_column_is_missing
from boostjit.objectives.spec import require_classes
from boostjit.plotting.rows import read_table, zero_offset

_MISSING_OFFSET = (
    "The model was trained with init_score, so its predictions match these labels only with their "
    "offset. Pass init_score= for these rows too."
)


class Forecast:
    """A model's probabilities, quantiles, distribution or intervals for some rows."""

    def __init__(
        self, model: Any, X: Any, y: Any, extra: Any, init_score: Any, objective: Any
    ) -> None:
        self._model = model
        self._booster = as_booster(model, "model")
        self._table = read_table(X)
        self._classes = getattr(model, "classes_", None)  # a classifier's own labels

        state = state_of(self._booster)
        self._forest = state.forest
        self._objective = objective_if_known(state, objective)
        self._calibration = state.current_calibration()
        self.num_rows = self._table.num_rows
        self.has_labels = y is not None
        self.is_conformalized = self._calibration is not None
        if self._objective is None:  # then `distribution` asks for it, unless intervals will do
            self.has_distribution = bool(self._forest.support) and not self.is_conformalized
        else:
            self.has_distribution = has_distribution(self._objective)
        self.is_discrete = self._forest.support == "count"

        if isinstance(X, Dataset):
            row_values = contents_of(X).row_values
            extra = row_values.extra if extra is None else extra
            init_score = row_values.init_score if init_score is None else init_score
        self._targets = self._read_targets(y, extra)
        if self.has_labels:
            column = self._forest.optional_column
            warn_if_column_is_missing(column, self._targets.extra, "these labels")
        self.is_censored = find_censored(self._objective, self._targets)
        self.lacks_offset = init_score is None and self._forest.uses_offset
        self._init_score = self._default_offset() if self.lacks_offset else init_score
        self._arguments = {"extra": extra, "init_score": self._init_score, "objective": objective}

    def _default_offset(self) -> Array | None:
        """Return zeros for a missing `init_score`. Only labels need the real one."""
        if self.has_labels:
            if self.is_conformalized:
                raise InputError(_MISSING_OFFSET)  # as `predict_interval` does
            warn(_MISSING_OFFSET)
        return zero_offset(self._forest, self.num_rows)

    def _read_targets(self, y: Any, extra: Any) -> Targets:
        if y is None:
            return read_held_out(self._table, np.ones(self.num_rows), extra)
        if np.ndim(y) == 0:  # the label of a single row
            y = [y]
        if self._classes is not None:
            y = _class_positions(y, self._classes)
        return read_held_out(self._table, y, extra)

    @property
    def label(self) -> Array:
        """The labels, of shape (rows,) or (rows, labels). Classes are numbered from 0."""
        if not self.has_labels:
            raise InputError("y is None. Give the rows' labels.")
        return self._targets.label

    @property
    def row_names(self) -> list[str]:
        """The rows' index if the table has one, or else their positions."""
        index = self._table.index
        return [format_value(name) for name in (range(self.num_rows) if index is None else index)]

    def no_uncertainty_error(self) -> ValueError:
        return InputError(
            "This model predicts one number for each row, with no uncertainty to plot. Train with "
            "an objective such as 'gaussian' or 'multi_quantile', or first call "
            "model = model.conformalize(X_held_out, y_held_out)."
        )

    # Regression

    @cached_property
    def distribution(self) -> Any:
        return self._booster.predict_distribution(self._table, **self._arguments)

    @cached_property
    def quantile_levels(self) -> tuple[float, ...] | None:
        """The level of each output, if they are quantiles."""
        if self._forest.support or self.is_classifier or self._targets.label.ndim == 2:
            return None
        return quantile_levels(self._objective, self._forest.link, self._targets)

    def quantiles(self) -> Array:
        """Return the predictions in ascending order, of shape (rows, outputs)."""
        return np.sort(self._predictions(), axis=1)

    @property
    def max_coverage(self) -> float:
        return 1.0 if self._calibration is None else self._calibration.max_coverage

    def interval(self, coverage: float) -> tuple[Array, Array]:
        """Return the lower and the upper ends, each of shape (rows,) or (rows, labels)."""
        ends = self._booster.predict_interval(self._table, coverage, **self._arguments)
        return ends[..., 0], ends[..., 1]

    # Classification

    @property
    def is_classifier(self) -> bool:
        has_probabilities = (
            without_factors(self._forest.link)[0] in ("logit", "softmax")
            and not self._forest.support
        )
        return has_probabilities or self._classes is not None

    @property
    def is_multilabel(self) -> bool:
        return self._targets.label.ndim == 2

    def class_probabilities(self) -> tuple[Array, list[str]]:
        """Return the probabilities, of shape (rows, classes), and the names of the classes."""
        if self._classes is not None:
            probabilities = self._model.predict_proba(self._table, init_score=self._init_score)
            return probabilities, [format_value(each) for each in self._classes.tolist()]
        probabilities = self._predictions()
        if self._forest.num_outputs == 1:
            probabilities = np.hstack([1 - probabilities, probabilities])
        return probabilities, [f"class {k}" for k in range(probabilities.shape[1])]

    def class_indicators(self) -> Array:
        """Return 1 where a row has a class and 0 elsewhere, in the shape (rows, classes)."""
        label = self.label
        num_outputs = self._forest.num_outputs
        if label.ndim == 1 and num_outputs > 1:
            require_classes(label, num_outputs)
            return np.asarray(label[:, None] == np.arange(num_outputs), float)
        if np.isin(label, (-1, 1)).all():
            label = label.clip(0)
        if label.size != self.num_rows * num_outputs or label.min() < 0 or label.max() > 1:
            raise InputError(f"y must hold {num_outputs} label(s) from 0 to 1 for each row.")
        return label if label.ndim == 2 else np.column_stack([1 - label, label])

    def _predictions(self) -> Array:
        predictions = self._booster.predict(self._table, init_score=self._init_score)
        return np.asarray(predictions).reshape(self.num_rows, -1)


def _class_positions(y: Any, classes: Array) -> Array:
    labels = np.asarray(y, object).ravel()
    positions = pd.Index(classes.tolist(), dtype=object).get_indexer(labels)
    if (positions < 0).any():
        raise InputError(
            f"The label {labels[positions.argmin()]!r} isn't among the model's classes."
        )
    return np.asarray(positions)
