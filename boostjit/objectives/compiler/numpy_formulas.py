"""NumPy's functions that both `unrolling` and `objectives.tracing` write in terms of simpler ones.

`np.where` doesn't hand a call over to every kind of traced value, so the caller passes its own.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Where = Callable[[Any, Any, Any], Any]


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low = min if a_min is None else a_min
    high = max if a_max is None else a_max
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


def around(a: Any, decimals: Any = 0) -> Any:
    return np.rint(a * 10.0**decimals) / 10.0**decimals


def select(where: Where, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = where(condition, choice, result)
    return result


def nan_to_num(where: Where, x: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    largest = np.finfo(np.float64).max
    x = where(x == math.inf, largest if posinf is None else posinf, x)
    x = where(x == -math.inf, -largest if neginf is None else neginf, x)
    return where(np.isnan(x), nan, x)
