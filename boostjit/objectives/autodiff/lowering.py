"""Registering a differentiation rule with Numba, so that calls to it can be typed and lowered.

Numba compiles a call in two phases. *Typing* finds its signature from the types of its arguments,
and *lowering* emits its LLVM instructions. Here, lowering evaluates the rule on `Jet`s.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, overload

from boostjit.objectives.autodiff.dual import REAL_TYPES, DualType, Jet, dual, is_number
from boostjit.objectives.autodiff.symbols import Symbol

# Takes a `Jet` for each argument. Returns a `Symbol` if the result is a boolean or an integer.
Rule = Callable[..., Jet | Symbol]
# The Numba types of a call's arguments.
ArgTypes = tuple[Any, ...]


def overload_operator(operator: Any, rule: Rule, return_type: Any = dual) -> None:
    """Make an operator, or a conversion such as `float`, follow `rule` if an operand is dual."""

    def infer_signature(typing_context: Any, arg_types: ArgTypes) -> Any:
        if dual in arg_types and _accepts(rule, arg_types):
            return return_type(*arg_types)
        return None

    _register_typing(operator, infer_signature)

    operand_classes: list[ArgTypes] = [(DualType,), (DualType, DualType)]
    for real_type in REAL_TYPES:
        operand_classes += [(DualType, real_type), (real_type, DualType)]
    for classes in operand_classes:
        if _accepts(rule, (dual,) * len(classes)):
            lower_builtin(operator, *classes)(_codegen_for(rule))


def overload_math_function(function: Any, rule: Rule) -> None:
    """Make a function of ours compile for plain numbers, dual numbers and a single array."""

    def infer_signature(typing_context: Any, arg_types: ArgTypes) -> Any:
        return _rule_signature(arg_types) if _accepts(rule, arg_types) else None

    _register_typing(function, infer_signature)
    lower_builtin(function, types.VarArg(types.Any))(_codegen_for(rule))

    @overload(function)
    def overload_for_arrays(x):  # type: ignore[no-untyped-def]
        def apply_to_each(x):  # type: ignore[no-untyped-def]
            result = x.flatten().astype(np.float64)
            for i in range(len(result)):
                result[i] = function(result[i])
            return result.reshape(x.shape)

        return apply_to_each if isinstance(x, types.Array) else None


def make_replacement(
    original: Any, rule: Rule | None, *, for_plain_numbers: bool = False
) -> Callable[..., Any]:
    """Build a function that does what `original` does, and that also compiles for dual numbers.

    A call with a dual argument follows `rule`. Other calls use Numba's implementation of
    `original`, unless `for_plain_numbers` asks for the rule on plain numbers too.

    `rule` is None for a piecewise constant function, such as `floor`. Numba's implementation then
    gets the dual numbers' values, and returns a plain number.
    """

    def replacement(*args: Any) -> Any:
        return original(*args)

    def uses_rule(arg_types: ArgTypes) -> bool:
        if rule is None:
            return False
        return (for_plain_numbers or dual in arg_types) and _accepts(rule, arg_types)

    def resolve_original(typing_context: Any, arg_types: ArgTypes) -> tuple[Any, Any]:
        """Return the Numba type of `original`, and its signature for these arguments."""
        if rule is None:
            arg_types = tuple(types.float64 if each == dual else each for each in arg_types)
        function_type = typing_context.resolve_value_type(original)
        return function_type, function_type.get_call_type(typing_context, arg_types, {})

    def infer_signature(typing_context: Any, arg_types: ArgTypes) -> Any:
        if uses_rule(arg_types):
            return _rule_signature(arg_types)
        # Tuples, lists and vectors are left to `broadcasting`, except that max and min reduce them.
        if original not in (max, min) and not all(map(_is_number_or_array, arg_types)):
            return None
        _, original_signature = resolve_original(typing_context, arg_types)
        return original_signature.return_type(*arg_types)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if rule is not None and uses_rule(signature.args):
            return _codegen_for(rule)(context, builder, signature, args)
        function_type, original_signature = resolve_original(context.typing_context, signature.args)
        arguments = _convert_arguments(
            context, builder, args, signature.args, original_signature.args
        )
        return context.get_function(function_type, original_signature)(builder, arguments)

    # Error messages show this name.
    replacement.__name__ = replacement.__qualname__ = original.__name__
    _register_typing(replacement, infer_signature)
    lower_builtin(replacement, types.VarArg(types.Any))(codegen)
    return replacement


def _register_typing(function: Any, infer_signature: Callable[[Any, ArgTypes], Any]) -> None:
    """Have Numba type the calls to `function` that have only positional arguments.

    `infer_signature(typing_context, arg_types)` returns a signature, or None if it doesn't apply.
    """

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return None if keywords else infer_signature(self.context, args)

    infer_global(function, types.Function(Template))


def _accepts(rule: Rule, arg_types: ArgTypes) -> bool:
    """Return whether all the arguments are numbers, and `rule` takes that many."""
    try:
        inspect.signature(rule).bind(*arg_types)
    except TypeError:
        return False
    return all(map(is_number, arg_types))


def _rule_signature(arg_types: ArgTypes) -> Any:
    """Return the signature of a call to a rule. Its result is dual if any argument is."""
    return_type = dual if dual in arg_types else types.float64
    return return_type(*arg_types)


def _codegen_for(rule: Rule) -> Callable[..., Any]:
    """Build the lowering function that emits the instructions of `rule`."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        jets = [
            Jet.unpack(context, builder, arg_type, value)
            for arg_type, value in zip(signature.args, args, strict=True)
        ]
        result = rule(*jets)
        return result.pack(signature.return_type) if isinstance(result, Jet) else result.ir

    return codegen


def _is_number_or_array(numba_type: Any) -> bool:
    return is_number(numba_type) or isinstance(numba_type, types.Number | types.Array)


def _convert_arguments(
    context: Any, builder: Any, args: Any, given_types: ArgTypes, wanted_types: ArgTypes
) -> list[Any]:
    """Return LLVM arguments in the form that Numba's implementation of a function takes.

    Dual numbers are reduced to their values. The implementation's signature may fold all the
    arguments into one `*args` tuple, or end in defaults that the call omitted.
    """
    star_args = types.StarArgTuple | types.StarArgUniTuple
    is_folded = len(wanted_types) == 1 and isinstance(wanted_types[0], star_args)
    item_types = tuple(wanted_types[0]) if is_folded else wanted_types

    values = []
    for value, given_type, wanted_type in zip(args, given_types, item_types, strict=False):
        if given_type == dual:
            value = builder.extract_value(value, 0)
            given_type = types.float64
        values.append(context.cast(builder, value, given_type, wanted_type))

    if is_folded:
        return [context.make_tuple(builder, wanted_types[0], values)]
    num_omitted = len(wanted_types) - len(values)
    return values + [context.get_dummy_value()] * num_omitted
