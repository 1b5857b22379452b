"""Which differentiation rule each operator and function follows.

Operators and the functions of `bj.math` are overloaded directly. The functions of `math`, NumPy
and Python itself are shared with all other Numba code in the process, so they are left as they
are. Each gets a *replacement*, which only our own copies of a user's function call (see
`compiler.snapshot`).
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import lower_builtin, overload

from boostjit import math as bj_math
from boostjit.objectives.autodiff import rules
from boostjit.objectives.autodiff.dual import DualType
from boostjit.objectives.autodiff.lowering import (
    Rule,
    make_replacement,
    overload_math_function,
    overload_operator,
)

# Each replaced function, and its replacement. `array_functions` adds those that take sequences.
REPLACEMENTS: dict[Any, Callable[..., Any]] = {}
# The rule of each function of numbers. Group losses are differentiated by the same rules.
RULES: dict[Any, Rule] = {}
# The functions that `broadcasting` applies to each item of a sequence: `abs`, NumPy's, `bj.math`'s.
ELEMENTWISE_FUNCTIONS: list[Callable[..., Any]] = []

_LN2 = math.log(2)

ARITHMETIC_OPERATORS: dict[Any, Rule] = {
    operator.add: operator.add,
    operator.sub: operator.sub,
    operator.mul: operator.mul,
    operator.truediv: operator.truediv,
    operator.pow: rules.power,
    operator.mod: rules.mod,
    operator.floordiv: rules.floor_divide,
    operator.neg: operator.neg,
    operator.pos: lambda x: x,
}
IN_PLACE_OPERATORS: dict[Any, Rule] = {
    operator.iadd: operator.add,
    operator.isub: operator.sub,
    operator.imul: operator.mul,
    operator.itruediv: operator.truediv,
    operator.ipow: rules.power,
    operator.imod: rules.mod,
    operator.ifloordiv: rules.floor_divide,
}
COMPARISON_OPERATORS: dict[Any, Rule] = {
    operator.lt: operator.lt,
    operator.le: operator.le,
    operator.gt: operator.gt,
    operator.ge: operator.ge,
    operator.eq: lambda x, y: x.value.equals(y.value),
    operator.ne: lambda x, y: ~x.value.equals(y.value),
}

# The next three tables name functions of `math`, of NumPy, or of both.

# These rules serve plain numbers too, because they are faster than Numba's implementations.
_FASTER_RULES: dict[str, Rule] = {
    "exp": rules.exp,
    "expm1": rules.expm1,
    "exp2": lambda x: rules.exp(x * _LN2),
    "log": rules.log,
    "log1p": rules.log1p,
    "tanh": rules.tanh,
    "logaddexp": rules.logaddexp,
    "where": rules.where,  # Numba's implementation allocates an array
}
# These rules serve only calls with a dual argument.
_RULES: dict[str, Rule] = {
    # Arithmetic
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "positive": lambda x: x,
    "reciprocal": lambda x: x.lift(1) / x,
    "mod": rules.mod,
    "fmod": rules.fmod,
    # Powers and logarithms
    "square": lambda x: x * x,
    "sqrt": rules.sqrt,
    "cbrt": rules.cbrt,
    "hypot": lambda x, y: rules.sqrt(x * x + y * y),
    "pow": rules.power,
    "power": rules.power,
    "float_power": rules.power,
    "log2": lambda x: rules.log(x) / _LN2,
    "log10": lambda x: rules.log(x) / math.log(10),
    "logaddexp2": lambda x, y: rules.logaddexp(x * _LN2, y * _LN2) / _LN2,
    # Trigonometric and hyperbolic functions
    "sin": rules.sin,
    "cos": rules.cos,
    "tan": rules.tan,
    "sinh": rules.sinh,
    "cosh": rules.cosh,
    "asin": rules.asin,
    "acos": rules.acos,
    "atan": rules.atan,
    "atan2": rules.atan2,
    "asinh": rules.asinh,
    "acosh": rules.acosh,
    "atanh": rules.atanh,
    "arcsin": rules.asin,
    "arccos": rules.acos,
    "arctan": rules.atan,
    "arctan2": rules.atan2,
    "arcsinh": rules.asinh,
    "arccosh": rules.acosh,
    "arctanh": rules.atanh,
    "degrees": lambda x: x * (180 / math.pi),
    "rad2deg": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "deg2rad": lambda x: x * (math.pi / 180),
    # Special functions
    "erf": rules.erf,
    "erfc": rules.erfc,
    "gamma": rules.gamma,
    "lgamma": rules.lgamma,
    # Piecewise functions
    "absolute": rules.absolute,  # `np.abs` is the same object
    "fabs": rules.absolute,
    "copysign": rules.copysign,
    "sign": rules.sign,
    "heaviside": rules.heaviside,
    "maximum": rules.maximum,
    "minimum": rules.minimum,
    "fmax": rules.fmax,
    "fmin": rules.fmin,
}
# These need no rule, because their derivatives are 0.
_PIECEWISE_CONSTANT = (
    "floor",
    "ceil",
    "trunc",
    "rint",
    "isnan",
    "isinf",
    "isfinite",
    "isclose",
    "greater",
    "greater_equal",
    "less",
    "less_equal",
    "equal",
    "not_equal",
)

_PYTHON_BUILTIN_RULES: dict[Any, Rule | None] = {
    abs: rules.absolute,
    pow: rules.power,
    max: rules.python_max,
    min: rules.python_min,
    round: None,
}
_BJ_MATH_RULES: dict[Any, Rule] = {
    bj_math.sigmoid: rules.sigmoid,
    bj_math.softplus: rules.softplus,
    bj_math.log_sigmoid: rules.log_sigmoid,
    bj_math.log_cosh: rules.log_cosh,
    bj_math.norm_cdf: rules.norm_cdf,
    bj_math.norm_logcdf: rules.norm_logcdf,
    bj_math.lgamma: rules.lgamma,
}


def _register_operators() -> None:
    """Overload the operators and the type conversions for dual numbers."""
    for function, rule in (ARITHMETIC_OPERATORS | IN_PLACE_OPERATORS).items():
        overload_operator(function, rule)
    for function, rule in COMPARISON_OPERATORS.items():
        overload_operator(function, rule, types.boolean)
    overload_operator(operator.not_, lambda x: x.value.equals(0), types.boolean)
    overload_operator(bool, lambda x: ~x.value.equals(0), types.boolean)
    overload_operator(int, lambda x: x.value.to_integer(), types.int64)
    overload_operator(float, lambda x: x)


def _register_functions() -> None:
    """Fill `REPLACEMENTS`, `RULES` and `ELEMENTWISE_FUNCTIONS`, and overload `bj.math`."""
    for name, rule in _FASTER_RULES.items():
        _replace_in_math_and_numpy(name, rule, for_plain_numbers=True)
    for name, rule in _RULES.items():
        _replace_in_math_and_numpy(name, rule)
    for name in _PIECEWISE_CONSTANT:
        _replace_in_math_and_numpy(name, None)

    for function, optional_rule in _PYTHON_BUILTIN_RULES.items():
        REPLACEMENTS[function] = make_replacement(function, optional_rule)
    ELEMENTWISE_FUNCTIONS.append(REPLACEMENTS[abs])

    for function, rule in _BJ_MATH_RULES.items():
        overload_math_function(function, rule)
        RULES[function] = rule
        ELEMENTWISE_FUNCTIONS.append(function)


def _replace_in_math_and_numpy(
    name: str, rule: Rule | None, *, for_plain_numbers: bool = False
) -> None:
    """Add replacements for `math.<name>` and `np.<name>`, where those exist."""
    for module in (math, np):
        original = getattr(module, name, None)
        if original is None or original in REPLACEMENTS:  # NumPy has aliases
            continue
        replacement = make_replacement(original, rule, for_plain_numbers=for_plain_numbers)
        REPLACEMENTS[original] = replacement
        if rule is not None:
            RULES[original] = rule
        if module is np and rule is not None:
            ELEMENTWISE_FUNCTIONS.append(replacement)


_register_operators()
_register_functions()


@overload(float)
def _overload_float_of_boolean(x):  # type: ignore[no-untyped-def]
    """Compile `float(a < b)`, which Numba itself doesn't."""
    if isinstance(x, types.Boolean):
        return lambda x: 1.0 if x else 0.0
    return None


@lower_builtin("print_item", DualType)
def _lower_print(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Print a dual number as its value, as the function would in plain Python."""
    print_float = context.get_function("print_item", types.none(types.float64))
    return print_float(builder, [builder.extract_value(args[0], 0)])
