"""Special functions that are defined by a differentiation rule alone.

Each can be called on numbers and dual numbers in any compiled code, kernels included, and on
numbers and arrays in plain Python. `objectives.special` builds SciPy's functions from them.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from boostjit._jit import Array
from boostjit._jit.decorators import compile_lazily
from boostjit.objectives.autodiff import incomplete_rules, rules, special_rules
from boostjit.objectives.autodiff.broadcasting import overload_for_sequences
from boostjit.objectives.autodiff.lowering import Rule, overload_math_function
from boostjit.objectives.autodiff.registry import RULES


def _primitive(rule: Rule, name: str = "") -> Callable[..., Any]:
    """Build the function that `rule` defines. Plain Python compiles it on the first call."""

    def function(*arguments: Any) -> Any:
        columns = np.broadcast_arrays(*arguments)
        rows = np.stack([column.ravel() for column in columns], axis=1, dtype=np.float64)
        results = np.empty(len(rows))
        _loop_over_rows(function, len(arguments))(rows, results)
        return results.reshape(columns[0].shape)[()]

    function.__name__ = function.__qualname__ = name or rule.__name__
    function.__doc__ = rule.__doc__
    overload_math_function(function, rule)
    has_several_arguments = len(inspect.signature(rule).parameters) > 1
    overload_for_sequences(function, with_plain_arrays=has_several_arguments)
    RULES[function] = rule
    return function


@functools.cache
def _loop_over_rows(function: Callable[..., Any], num_arguments: int) -> Callable[..., None]:
    def loop(rows: Array, results: Array) -> None:
        for i in range(len(results)):
            results[i] = function(*to_fixed_tuple(rows[i], num_arguments))

    loop.__qualname__ = f"{function.__name__}_over_rows"  # its key in the cache on disk
    return compile_lazily(loop, cached=True)


betaln = _primitive(special_rules.betaln)
digamma = _primitive(special_rules.digamma)
erfcx = _primitive(special_rules.erfcx)
erfinv = _primitive(special_rules.erfinv)
exp = _primitive(rules.exp, "exp")  # unlike Numba's own, it vectorises
impossible_where = _primitive(special_rules.impossible_where)
ive = _primitive(special_rules.ive)
log1mexp = _primitive(special_rules.log1mexp)
log_poch = _primitive(special_rules.log_poch)
ndtri = _primitive(special_rules.ndtri)
xlog1py = _primitive(special_rules.xlog1py)
xlogy = _primitive(special_rules.xlogy)
zeta = _primitive(special_rules.zeta)

log_betainc = _primitive(incomplete_rules.log_betainc)
log_betaincc = _primitive(incomplete_rules.log_betaincc)
log_gammainc = _primitive(incomplete_rules.log_gammainc)
log_gammaincc = _primitive(incomplete_rules.log_gammaincc)
log_stdtr = _primitive(incomplete_rules.log_stdtr)

# `math` has these three, but not for arrays.
erf = _primitive(rules.erf, "erf")
erfc = _primitive(rules.erfc, "erfc")
gamma = _primitive(rules.gamma, "gamma")
