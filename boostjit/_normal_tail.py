"""The far tail of the standard normal distribution, where its CDF loses precision or underflows.

`bj.math.norm_logcdf` and its differentiation rule share these formulas. φ is the density, Φ is the
CDF, and φ(z)/Φ(−z) is the hazard function, or inverse Mills ratio.
"""

import math
from typing import Any

# The number of standard deviations from which the continued fraction is used.
TAIL_START = 8.0

_LOG_SQRT_2PI = 0.5 * math.log(math.tau)
_NUM_FRACTION_TERMS = 16


def hazard_excess(z: Any) -> Any:
    """Return φ(z)/Φ(−z) − z for z ≥ `TAIL_START`, by Laplace's continued fraction.

    `z` is a number, an array or an `autodiff.symbols.Symbol`.
    """
    excess = 0.0
    for k in range(_NUM_FRACTION_TERMS, 0, -1):
        excess = k / (z + excess)
    return excess


def log_density(z: Any) -> Any:
    """Return log φ(z). Subtracting the logarithm of the hazard gives log Φ(−z)."""
    return -0.5 * z * z - _LOG_SQRT_2PI
