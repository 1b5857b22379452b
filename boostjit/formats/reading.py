"""Telling the two formats apart."""

from boostjit.forest.forest import Forest
from boostjit.formats import lightgbm_reader, native
from boostjit.formats.checks import require


def read_model(text: str) -> tuple[Forest, native.ModelMetadata]:
    if not isinstance(text, str):
        raise TypeError(f"model_str must be text, not {type(text).__name__}.")
    text = text.removeprefix("\ufeff").lstrip()
    require(text.startswith(("{", "tree")), "it is neither in boostjit's format nor in LightGBM's")
    return native.read(text) if text.startswith("{") else lightgbm_reader.read(text)
