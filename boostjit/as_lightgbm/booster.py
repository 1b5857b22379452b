"""Letting `Booster` go by LightGBM's module path, which MLflow records and loads a model by."""

import copyreg
from typing import Any

from boostjit.boosting.booster import Booster


def rename_booster() -> None:
    """Give `Booster` LightGBM's module path, and keep its pickles loadable anywhere."""
    Booster.__module__ = "lightgbm.basic"
    # An ordinary pickle would name that path, which in another process may be the real LightGBM.
    copyreg.pickle(Booster, _reduce)


def _reduce(booster: Booster) -> tuple[Any, ...]:
    return new_booster, (), booster.__getstate__()


def new_booster() -> Booster:
    """Return an empty Booster, for pickle to fill. Saved pickles refer to this by name."""
    return object.__new__(Booster)
