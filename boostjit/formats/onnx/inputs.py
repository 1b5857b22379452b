"""The graph's input for each feature, and its encoding, which mirrors `Feature.encode`."""

import re
from collections.abc import Mapping

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._warn import warn
from boostjit.data.columns import MAX_EXACT_INTEGER
from boostjit.data.feature import LIGHTGBM_ZERO, Feature
from boostjit.data.schema import Schema
from boostjit.encoding.encoder import MISSING_CODE, UNSEEN
from boostjit.formats.onnx.graph import ROWS, Graph, Tensor

# A tensor of strings has no missing value, so these stand for one unless they are categories. All
# but the first are what `str` makes of Python's and pandas' missing values.
_MISSING_TEXTS = ("", "nan", "None", "<NA>")

_SURROGATE = re.compile(r"[\ud800-\udfff]")  # UTF-8 can't hold these


class Inputs:
    """Declares an input for each feature, and adds the nodes that encode those in use."""

    def __init__(
        self, graph: Graph, schema: Schema, pandas_categories: Mapping[int, Array]
    ) -> None:
        """`pandas_categories` holds the lists in which LightGBM looks some features up first."""
        self._graph = graph
        self._features = schema.features
        self._pandas_categories = pandas_categories
        self._names = [self._name_input(index) for index in range(len(self._features))]
        for index, name in enumerate(self._names):
            categories = pandas_categories.get(index, self._features[index].categories)
            is_text = categories is not None and categories.dtype == object
            description = _describe(self._features[index], categories)
            graph.add_input(name, [ROWS], description, is_text=is_text)

    def values(self, index: int) -> Tensor:
        """Return the doubles that trees see: numbers or categories' positions, or else NaN."""
        graph = self._graph
        feature = self._features[index]
        source = self._source(index)
        if feature.categories is not None:
            return self._positions(source, feature.name, feature.categories)
        if feature.zero_is_missing:
            is_zero = graph.op("LessOrEqual", graph.op("Abs", source), LIGHTGBM_ZERO)
            return graph.op("Where", is_zero, np.nan, source)
        return source

    def codes(self, index: int) -> Tensor:
        """Return the int64 codes of target encoding, which tell missing values from unseen ones."""
        feature = self._features[index]
        assert feature.categories is not None
        keys, positions = _keys_and_positions(feature.name, feature.categories)
        codes = np.nan_to_num(positions + 1, nan=MISSING_CODE).astype(np.int64)
        return self._graph.look_up(self._source(index), keys, codes, UNSEEN)

    def _source(self, index: int) -> Tensor:
        """Return a feature's input, after what LightGBM does to it if the model is from there."""
        graph = self._graph
        feature = self._features[index]
        source = self._names[index]
        if index in self._pandas_categories:
            return self._positions(source, feature.name, self._pandas_categories[index])
        if feature.drops_fractions:
            is_negative = graph.op("Less", source, 0.0)
            whole = graph.op("Floor", graph.op("Abs", source))
            return graph.op("Where", is_negative, graph.op("Neg", whole), whole)
        return source

    def _positions(self, source: Tensor, name: str, categories: Array) -> Tensor:
        keys, positions = _keys_and_positions(name, categories)
        return self._graph.look_up(source, keys, positions, np.nan)

    def _name_input(self, index: int) -> str:
        name = self._features[index].name
        # To ONNX, an empty name means "no input". A NUL would end the name in a runtime's C API.
        if name and "\0" not in name and not _SURROGATE.search(name):
            return name
        replacement = self._graph.unique_name(f"Column_{index}")
        warn(f"ONNX can't name an input {name!r}, so that feature's input is {replacement!r}.")
        return replacement


def _describe(feature: Feature, categories: Array | None) -> str:
    """Return an input's description, for those who have only the file."""
    if categories is None:
        kind = "A time in seconds" if feature.is_time else "A number"
        return f"{kind}, or NaN if missing."
    if categories.dtype != object:
        return "A category, or NaN if missing."
    missing = _missing_texts(categories)
    return f'A category, or "{missing[0]}" if missing.' if missing else "A category."


def _missing_texts(categories: Array) -> list[str]:
    known = set(categories.tolist())
    return [text for text in _MISSING_TEXTS if text not in known]


def _keys_and_positions(name: str, categories: Array) -> tuple[Array, Array]:
    """Return the inputs that mean something, and each one's category position, or NaN if none."""
    positions = np.arange(len(categories), dtype=np.float64)
    if categories.dtype != object:
        keys = _as_doubles(name, categories)
        return np.append(keys, np.nan), np.append(positions, np.nan)

    can_be_fed = np.array([not _SURROGATE.search(text) for text in categories], bool)
    missing = np.array(_missing_texts(categories), object)
    keys = np.concatenate([categories[can_be_fed], missing])
    return keys, np.append(positions[can_be_fed], np.full(len(missing), np.nan))


def _as_doubles(name: str, categories: Array) -> Array:
    """Return numeric categories as the doubles that the input holds."""
    doubles = categories.astype(np.float64)
    if categories.dtype.kind != "i" or not (np.abs(doubles) >= MAX_EXACT_INTEGER).any():
        return doubles
    cure = "Train with that column as text, for example with .astype(str)."
    if len(np.unique(doubles)) < len(doubles):
        raise InputError(
            f"The categories of {name!r} are integers too large for an ONNX input of doubles to "
            f"tell apart. {cure}"
        )
    warn(
        f"The categories of {name!r} are integers too large for an ONNX input of doubles to hold "
        f"exactly, so a new one may be taken for a known one near it. {cure}"
    )
    return doubles
