"""Equivalents of the functions of `math` that Numba lacks."""

import math
from typing import Any

import numpy as np


def isclose(a: float, b: float, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    """Do what `math.isclose` does. `np.isclose` has other tolerances."""
    distance = abs(a - b)
    tolerance = max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return a == b or (distance <= tolerance and distance < math.inf)


EQUIVALENTS: dict[Any, Any] = {math.cbrt: np.cbrt, math.fmod: np.fmod, math.isclose: isclose}
