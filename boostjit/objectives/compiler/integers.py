"""Making compiled integer arithmetic mean what it does in Python.

Numba's integers have 64 bits, and an operation on two of them always gives a third. So `10**-d` is
0, `2**d` wraps around, and `n // 0` is 0. A compiler pass guards those operations: a power of
integers becomes a float, and a division by 0 raises.
"""

import operator
from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import intrinsic

_POWER_OPERATORS = (operator.pow, operator.ipow)
_POWER_FUNCTIONS = ("pow", "power")
_DIVISION_OPERATORS = (operator.floordiv, operator.ifloordiv, operator.mod, operator.imod)
_INTEGER_TYPES = (types.Integer, types.Boolean)
# The Python integers that Numba can represent, as int64 or as uint64.
_MACHINE_INTEGERS = range(-(2**63), 2**64)


@dataclass
class PowerMode:
    """How the powers of integers are compiled in one function and its helpers."""

    # Whether they stay integers, as an index needs. A negative exponent then raises.
    keeps_integers: bool
    # Set by the compiler once it has met a power that it may have made a float.
    has_widened: bool = False


class IntegerCompiler(Compiler):
    """Numba's default pipeline, with the pass that guards integer operations."""

    def __init__(self, power_mode: PowerMode, *args: Any) -> None:
        super().__init__(*args)
        self.state.power_mode = power_mode

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        # By then the inner functions and comprehensions are part of the function.
        passes.add_pass_after(_GuardIntegers, InlineClosureLikes)
        passes.finalize()
        return [passes]


def representable(value: Any) -> Any:
    """Return an integer that is too large for compiled code as a float, and all else unchanged."""
    return float(value) if type(value) is int and value not in _MACHINE_INTEGERS else value


@register_pass(mutates_CFG=False, analysis_only=False)
class _GuardIntegers(FunctionPass):
    """Rewrite `a ** b`, `a // b` and `a % b` so that they use `guard(a, b)` in the place of `a`.

    Types aren't known yet. A guard returns `a` unchanged unless both operands are integers.
    """

    _name = "boostjit_guard_integers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function_ir = state.func_ir
        for block in function_ir.blocks.values():
            body = []
            for statement in block.body:
                if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr):
                    body += _guard_expression(statement.value, state, block.scope)
                body.append(statement)
            block.body = body
        # Later passes look variables up in this table, which Numba has no public way to refresh.
        function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)  # noqa: SLF001
        return True


def _guard_expression(expression: Any, state: Any, scope: Any) -> list[Any]:
    """Make `expression` use a guard if it needs one, and return the statements that call it."""
    is_operator = expression.op in ("binop", "inplace_binop")
    if is_operator and expression.fn in (*_POWER_OPERATORS, *_DIVISION_OPERATORS):
        operands = [expression.lhs, expression.rhs]
    elif expression.op == "call" and _calls_power(expression, state.func_ir):
        operands = list(expression.args)
    else:
        return []

    if is_operator and expression.fn in _DIVISION_OPERATORS:
        guard = _guard_divisor
    elif _is_harmless_exponent(operands[1], state.func_ir):
        return []
    elif state.power_mode.keeps_integers:
        guard = _guard_exponent
    else:
        guard = _widen_base
        state.power_mode.has_widened = True

    location = expression.loc
    function = scope.redefine("$guard", location)
    guarded = scope.redefine("$guarded", location)
    if is_operator:
        expression.lhs = guarded
    else:
        expression.args = [guarded, operands[1]]
    return [
        ir.Assign(ir.Global("guard", guard, location), function, location),
        ir.Assign(ir.Expr.call(function, operands, (), location), guarded, location),
    ]


def _calls_power(call: Any, function_ir: Any) -> bool:
    """Return whether this is a call like `pow(a, b)` or `np.power(a, b)`."""
    function = _global_value(call.func, function_ir)
    is_users = hasattr(function, "py_func")
    name = getattr(function, "__name__", None)
    return name in _POWER_FUNCTIONS and not is_users and len(call.args) == 2


def _global_value(variable: Any, function_ir: Any) -> Any:
    """Return the global, or the attribute of one, that a variable holds. Otherwise return None."""
    definition = ir_utils.guard(ir_utils.get_definition, function_ir, variable)
    if isinstance(definition, ir.Global | ir.FreeVar):
        return definition.value
    if isinstance(definition, ir.Expr) and definition.op == "getattr":
        return getattr(_global_value(definition.value, function_ir), definition.attr, None)
    return None


def _is_harmless_exponent(exponent: Any, function_ir: Any) -> bool:
    """Return whether this is a constant float or 2. Leaving those alone saves compile time."""
    constant = ir_utils.guard(ir_utils.find_const, function_ir, exponent)
    return isinstance(constant, float) or (isinstance(constant, int) and constant == 2)


def _are_integers(*numba_types: Any) -> bool:
    return all(isinstance(each, _INTEGER_TYPES) for each in numba_types)


def _return_first(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit code that returns the first argument, converted to the signature's return type."""
    context.nrt.incref(builder, signature.args[0], args[0])
    return context.cast(builder, args[0], signature.args[0], signature.return_type)


@intrinsic
def _widen_base(typing_context: Any, base: Any, exponent: Any) -> Any:
    return_type = types.float64 if _are_integers(base, exponent) else base
    return return_type(base, exponent), _return_first


def _make_raising_guard(comparison: str, error: type[Exception], message: str) -> Any:
    """Build a guard that raises if the second of two integers compares with 0 in this way."""

    @intrinsic
    def guard(typing_context: Any, first: Any, second: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if _are_integers(first, second):
                value = context.cast(builder, args[1], second, types.int64)
                is_wrong = builder.icmp_signed(comparison, value, value.type(0))
                with cgutils.if_unlikely(builder, is_wrong):
                    context.call_conv.return_user_exc(builder, error, (message,))
            return _return_first(context, builder, signature, args)

        return first(first, second), codegen

    return guard


_guard_divisor = _make_raising_guard("==", ZeroDivisionError, "integer division or modulo by zero")
_guard_exponent = _make_raising_guard(
    "<", ValueError, "an integer has a negative power: write the base as a float, as in 10.0**-d"
)
