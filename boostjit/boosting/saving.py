"""The methods of `Booster` that write the model to a file or export it, and its pickling."""

from __future__ import annotations

import contextlib
import pickle
from dataclasses import replace
from typing import Any, Self

import cloudpickle

from boostjit._optional import require
from boostjit._warn import warn
from boostjit.boosting.model import Model, ModelState
from boostjit.data.category_source import CategorySource
from boostjit.data.schema import Schema
from boostjit.formats import lightgbm_writer, native
from boostjit.formats.files import FilePath, write_atomically
from boostjit.formats.native import ModelMetadata
from boostjit.params import select_params


class SavingMixin(Model):
    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Return the model in boostjit's format, as `save_model` writes it.

        Parameters
        ----------
        num_iteration : int, default=None
            How many rounds to include; 0 or less means all. None stops at `best_iteration`, if
            there is one and `start_iteration` is 0.
        start_iteration : int, default=0
            The first round to include, counted from 0.
        importance_type : str, default="split"
            Has no effect, since the text holds what both kinds of importance are computed from.

        Returns
        -------
        str
            JSON text, which `Booster(model_str=...)` reads.

        Examples
        --------
        >>> model = bj.train({}, bj.Dataset(*bj.datasets.load_tips()), 5)
        >>> bj.Booster(model_str=model.model_to_string(num_iteration=2)).num_trees()
        2
        """
        forest = self._state.select_rounds(start_iteration, num_iteration)
        if start_iteration > 0:  # the rounds are renumbered, so no recorded metric applies
            metadata = ModelMetadata(self.params)
        elif self.best_iteration > forest.num_rounds:
            history = self._state.history_until(forest.num_rounds)
            metadata = ModelMetadata(self.params, history=history)
        else:
            metadata = replace(self._state.metadata, best_iteration=max(0, self.best_iteration))
        # Conformal scores hold only for the rounds that made them.
        calibration = None if start_iteration > 0 else self._state.calibration_of(forest.num_rounds)
        return native.write(forest, replace(metadata, calibration=calibration))

    def save_model(
        self,
        filename: FilePath,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> Self:
        """Write the model to a file in boostjit's format. A failed write leaves the old file.

        Parameters
        ----------
        filename : str or path
            The file to write.
        num_iteration : int, default=None
            How many rounds to include; 0 or less means all. None stops at `best_iteration`, if
            there is one and `start_iteration` is 0.
        start_iteration : int, default=0
            The first round to include, counted from 0.
        importance_type : str, default="split"
            Has no effect, since the file holds what both kinds of importance are computed from.

        Returns
        -------
        Booster
            This model.

        Examples
        --------
        >>> model = bj.train({}, bj.Dataset(*bj.datasets.load_tips()), 5).save_model("model.json")
        >>> bj.Booster(model_file="model.json").num_trees()
        5
        """
        write_atomically(filename, self.model_to_string(num_iteration, start_iteration))
        return self

    def to_lightgbm(self, path: FilePath | None = None) -> str:
        """Export the model, up to `best_iteration`, in LightGBM's text format.

        The parameters are written too, for LightGBM's `refit` and continued training. A model that
        LightGBM would read differently is refused with a ValueError.

        Parameters
        ----------
        path : str or path, default=None
            A file to write the text to. None writes no file.

        Returns
        -------
        str
            The text, which `lightgbm.Booster(model_str=...)` reads.

        Examples
        --------
        >>> bj.train({}, bj.Dataset(*bj.datasets.load_tips()), 5).to_lightgbm().split()[:2]
        ['tree', 'version=v4']
        """
        text = lightgbm_writer.write(self._state.select_rounds(), self.params)
        _warn_if_conformalized(self._state, "LightGBM's format")
        if self.params.get("output_params"):
            warn(
                "LightGBM has no output_params. The export predicts alike, but refitting it or "
                "training on would treat all outputs the same."
            )
        if path is not None:
            write_atomically(path, text)
        return text

    def to_onnx(self, path: FilePath | None = None) -> Any:
        """Export the model, up to `best_iteration`, to ONNX. It needs the extra `onnx`.

        The export has one input of shape (rows,) for each feature, named after it: strings for
        text categories, and doubles otherwise. A missing value is "" or NaN, and a time is given
        in seconds. The first output equals `predict`, and the second holds the raw scores.

        Parameters
        ----------
        path : str or path, default=None
            A file to write the model to. None writes no file.

        Returns
        -------
        onnx.ModelProto
            The model, whose `SerializeToString()` is what `onnxruntime.InferenceSession` reads.

        Examples
        --------
        >>> exported = bj.train({}, bj.Dataset(*bj.datasets.load_tips()), 5).to_onnx()
        >>> [each.name for each in exported.graph.input]
        ['tip', 'sex', 'smoker', 'day', 'time', 'size']
        >>> [each.name for each in exported.graph.output]
        ['prediction', 'raw_score']
        """
        require("onnx", "onnx")
        from boostjit.formats.onnx.writer import build_model

        model = build_model(self._state.select_rounds())
        _warn_if_conformalized(self._state, "An ONNX model")
        if path is not None:
            write_atomically(path, model.SerializeToString())
        return model

    def __getstate__(self) -> dict[str, Any]:
        """Return the model's text, and beside it the parameters, which may hold functions."""
        metadata = replace(self._state.metadata, best_iteration=0)
        state = {
            "model": native.write(self._state.forest, metadata),
            "best_iteration": self.best_iteration,
            "category_sources": _category_sources(self._state.forest.schema),
        }
        # A model predicts without its loss, so a loss that can't be pickled must not stop it.
        with contextlib.suppress(Exception):
            state["params"] = cloudpickle.dumps(self.params)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        forest, metadata = native.read(state["model"])
        forest.schema = _with_category_sources(forest.schema, state.get("category_sources", {}))
        metadata.best_iteration = state["best_iteration"]
        metadata.spells_out_builtin = _function_name(metadata.params) is None
        if "params" not in state:
            _warn_if_objective_is_lost(metadata.params, "it couldn't be pickled")
        else:
            try:
                metadata.params = pickle.loads(state["params"])
            except Exception as error:
                _warn_if_objective_is_lost(metadata.params, repr(error))
        self._set_state(ModelState(forest, metadata))


def _warn_if_conformalized(state: ModelState, destination: str) -> None:
    """Warn that an export drops the conformal scores that the user has asked for.

    A preset conformalizes every distribution unasked, so that model gets no warning.
    """
    is_automatic = state.forest.support and state.metadata.params.get("preset")
    if state.metadata.calibration and not is_automatic:
        warn(
            f"{destination} can't hold conformal scores, so the export predicts alike but has no "
            "intervals. To keep them, use save_model."
        )


def _category_sources(schema: Schema) -> dict[int, tuple[Any, ...]]:
    """Return what `to_lightgbm` needs and a model's text lacks, by feature, in plain tuples."""
    return {index: tuple(each.source) for index, each in enumerate(schema.features) if each.source}


def _with_category_sources(schema: Schema, sources: dict[int, tuple[Any, ...]]) -> Schema:
    features = list(schema.features)
    for index, source in sources.items():
        features[index] = replace(features[index], source=CategorySource(*source))
    return replace(schema, features=tuple(features))


def _function_name(text_params: dict[str, Any]) -> str | None:
    """Return the objective in the parameters from a model's text, if it is a function's name."""
    for objective in select_params(text_params, "objective").values():
        if isinstance(objective, str) and objective.startswith("<"):
            return objective
    return None


def _warn_if_objective_is_lost(text_params: dict[str, Any], reason: str) -> None:
    if name := _function_name(text_params):
        warn(
            f"The pickled model's objective, {name}, couldn't be restored ({reason}). The model "
            "predicts as before. To refit it or continue training, pass that function again as "
            "the objective."
        )
