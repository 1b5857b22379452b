"""Which rule each operator and function follows, and how Numba is told.

Operators and `bj.math` are taught to Numba directly. `math`, NumPy and the built-in functions
belong to everyone in the process, so they get *stand-ins*, which only our private copies of a
user's function refer to.
"""

import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, overload

from boostjit import math as stable
from boostjit.objectives.autodiff import rules
from boostjit.objectives.autodiff.dual import REAL, DualType, Jet, dual
from boostjit.objectives.autodiff.symbols import INT64, Symbol

Rule = Callable[..., Jet | Symbol]
STAND_INS: dict[Any, Callable[..., Any]] = {}
OPERATORS: list[Any] = []  # these, and the next, also work item by item on vectors
ELEMENTWISE: list[Any] = []
_LN2 = math.log(2)


def _fits(rule: Rule, args: tuple[Any, ...]) -> bool:
    try:
        inspect.signature(rule).bind(*args)
    except TypeError:
        return False
    return all(isinstance(arg, (DualType, *REAL)) for arg in args)


def _apply(rule: Rule, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    jets = [Jet.unpack(context, builder, *pair) for pair in zip(signature.args, args, strict=True)]
    result = rule(*jets)
    return result.pack(signature.return_type) if isinstance(result, Jet) else result.ir


def _declare(function: Any, infer: Callable[[Any, tuple[Any, ...]], Any]) -> None:
    """Give Numba a way from a call's argument types to its signature."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return None if keywords else infer(self.context, args)

    infer_global(function, types.Function(Template))


def _extend(function: Any, rule: Rule, result: Any = dual) -> None:
    """Make an operator work when an operand is dual."""
    if function not in (float, int, bool, operator.not_):
        OPERATORS.append(function)
    _declare(
        function, lambda _, args: result(*args) if dual in args and _fits(rule, args) else None
    )
    mixed = [pair for kind in REAL for pair in ((DualType, kind), (kind, DualType))]
    for kinds in [(DualType,), (DualType, DualType), *mixed]:
        if _fits(rule, (dual,) * len(kinds)):
            lower_builtin(function, *kinds)(lambda *args: _apply(rule, *args))


def _stand_in(original: Any, rule: Rule | None, *, faster: bool = False) -> None:
    """Define a stand-in, which leaves all calls without a dual argument to Numba's own version.

    Args:
        rule: None for a function without slope, such as `floor`, which only needs the value.
        faster: Whether the rule should serve plain numbers too.
    """

    def function(*args: Any) -> Any:
        return original(*args)

    def uses_rule(args: tuple[Any, ...]) -> bool:
        return rule is not None and (faster or dual in args) and _fits(rule, args)

    def delegate(context: Any, args: tuple[Any, ...]) -> tuple[Any, Any]:
        if rule is None:
            args = tuple(types.float64 if arg == dual else arg for arg in args)
        kind = context.resolve_value_type(original)
        return kind, kind.get_call_type(context, args, {})

    def infer(context: Any, args: tuple[Any, ...]) -> Any:
        if uses_rule(args):
            return (dual if dual in args else types.float64)(*args)
        if original is not max and original is not min and not _suits_numba(args):
            return None
        return delegate(context, args)[1].return_type(*args)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if rule is not None and uses_rule(signature.args):
            return _apply(rule, context, builder, signature, args)
        kind, inner = delegate(context.typing_context, signature.args)
        values = []
        for value, given, wanted in zip(args, signature.args, _flat(inner.args), strict=False):
            if given == dual:
                value, given = builder.extract_value(value, 0), types.float64
            values.append(context.cast(builder, value, given, wanted))
        return context.get_function(kind, inner)(builder, _regroup(context, builder, inner, values))

    function.__name__ = function.__qualname__ = original.__name__
    _declare(function, infer)
    lower_builtin(function, types.VarArg(types.Any))(emit)
    STAND_INS[original] = function
    if original is abs or (rule and original is getattr(np, original.__name__, None)):
        ELEMENTWISE.append(function)


def _suits_numba(kinds: tuple[Any, ...]) -> bool:
    return all(isinstance(kind, (DualType, types.Array, types.Number, *REAL)) for kind in kinds)


def _is_starred(kinds: tuple[Any, ...]) -> bool:
    return len(kinds) == 1 and isinstance(kinds[0], types.StarArgTuple | types.StarArgUniTuple)


def _flat(kinds: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(kinds[0]) if _is_starred(kinds) else kinds


def _regroup(context: Any, builder: Any, signature: Any, values: list[Any]) -> list[Any]:
    """Arrange arguments as a signature wants them, which may fold `*args` or add defaults."""
    if _is_starred(signature.args):
        return [context.make_tuple(builder, signature.args[0], values)]
    return values + [context.get_dummy_value()] * (len(signature.args) - len(values))


def _define(function: Any, rule: Rule) -> None:
    """Make a function of `bj.math` work on numbers, dual numbers and arrays."""

    def infer(_: Any, args: tuple[Any, ...]) -> Any:
        return (dual if dual in args else types.float64)(*args) if _fits(rule, args) else None

    _declare(function, infer)
    lower_builtin(function, types.Any)(lambda *args: _apply(rule, *args))

    @overload(function)
    def on_array(x):  # type: ignore[no-untyped-def]
        def each(x):  # type: ignore[no-untyped-def]
            result = x.flatten().astype(np.float64)
            for i in range(len(result)):
                result[i] = function(result[i])
            return result.reshape(x.shape)

        return each if isinstance(x, types.Array) else None


_ARITHMETIC: dict[str, Rule] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "truediv": operator.truediv,
    "pow": rules.power,
    "mod": lambda x, y: rules.remainder(x, y),
    "floordiv": lambda x, y: Jet((x.value / y.value).llvm("floor")),
}
for _name, _rule in _ARITHMETIC.items():
    _extend(getattr(operator, _name), _rule)
    _extend(getattr(operator, "i" + _name), _rule)
_extend(operator.neg, operator.neg)
_extend(operator.pos, lambda x: x)
_extend(float, lambda x: x)
for _comparison in (operator.lt, operator.le, operator.gt, operator.ge):
    _extend(_comparison, _comparison, types.boolean)
_extend(operator.eq, lambda x, y: x.value.equals(y.value), types.boolean)
_extend(operator.ne, lambda x, y: ~x.value.equals(y.value), types.boolean)
_extend(bool, lambda x: ~x.value.equals(0), types.boolean)
_extend(operator.not_, lambda x: x.value.equals(0), types.boolean)
_extend(int, lambda x: x.value.wrap(x.value.builder.fptosi(x.value.ir, INT64)), types.int64)


@overload(float)
def _float_of_truth(x):  # type: ignore[no-untyped-def]
    return (lambda x: 1.0 if x else 0.0) if isinstance(x, types.Boolean) else None


@lower_builtin("print_item", DualType)
def _print_value(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    emit = context.get_function("print_item", types.none(types.float64))
    return emit(builder, [builder.extract_value(args[0], 0)])


_FASTER: dict[str, Rule] = {
    "exp": rules.exp,
    "expm1": rules.expm1,
    "exp2": lambda x: rules.exp(x * _LN2),
    "log": rules.log,
    "log1p": rules.log1p,
    "tanh": rules.tanh,
    "logaddexp": rules.logaddexp,
    "where": rules.where,  # Numba's own makes an array
}
_DIFFERENTIABLE: dict[str, Rule] = {
    **{
        name: getattr(rules, name)
        for name in "sqrt cbrt sin cos tan sinh cosh erf erfc gamma lgamma".split()  # noqa: SIM905
    },
    "asin arcsin": rules.asin,
    "acos arccos": rules.acos,
    "atan arctan": rules.atan,
    "asinh arcsinh": rules.asinh,
    "acosh arccosh": rules.acosh,
    "atanh arctanh": rules.atanh,
    "atan2 arctan2": rules.atan2,
    "log2": lambda x: rules.log(x) / _LN2,
    "log10": lambda x: rules.log(x) / math.log(10),
    "logaddexp2": lambda x, y: rules.logaddexp(x * _LN2, y * _LN2) / _LN2,
    "abs fabs absolute": rules.absolute,
    "pow power float_power": rules.power,
    "maximum": rules.maximum,
    "minimum": rules.minimum,
    "fmax": lambda x, y: rules.choose((y > x) | rules.is_nan(x), y, x),
    "fmin": lambda x, y: rules.choose((y < x) | rules.is_nan(x), y, x),
    "hypot": lambda x, y: rules.sqrt(x * x + y * y),
    "copysign": lambda x, y: rules.choose(y < 0, -rules.absolute(x), rules.absolute(x)),
    "sign": lambda x: Jet((x > 0).select(1, (x < 0).select(-1, x.value))),
    "heaviside": lambda x, y: rules.choose(x.value.equals(0), y, Jet((x > 0).select(1, 0))),
    "fmod": lambda x, y: rules.remainder(x, y, "trunc"),
    "mod": _ARITHMETIC["mod"],
    "square": lambda x: x * x,
    "reciprocal": lambda x: x.lift(1) / x,
    "degrees rad2deg": lambda x: x * (180 / math.pi),
    "radians deg2rad": lambda x: x * (math.pi / 180),
    "negative": operator.neg,
    "positive": lambda x: x,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}
_FLAT = {
    "floor ceil trunc rint isnan isinf isfinite": None,
    "greater greater_equal less less_equal equal not_equal isclose": None,
}

for _names, _maybe_rule in (_FASTER | _DIFFERENTIABLE | _FLAT).items():
    for _name in _names.split():
        for _module in (math, np):
            if hasattr(_module, _name) and getattr(_module, _name) not in STAND_INS:
                _stand_in(getattr(_module, _name), _maybe_rule, faster=_names in _FASTER)
_stand_in(abs, rules.absolute)
_stand_in(pow, rules.power)
_stand_in(max, rules.maximum)
_stand_in(min, rules.minimum)
_stand_in(round, None)

_define(stable.sigmoid, rules.sigmoid)
_define(stable.softplus, rules.softplus)
_define(stable.log_sigmoid, lambda x: -rules.softplus(-x))
_define(stable.log_cosh, rules.log_cosh)
_define(stable.norm_cdf, rules.norm_cdf)
_define(stable.norm_logcdf, rules.norm_logcdf)
_define(stable.lgamma, rules.lgamma)
