"""The decorators' options for single outputs, and choosing an output by name or by position."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from boostjit._errors import InputError, InputTypeError
from boostjit.objectives.links import Link, prediction_range
from boostjit.params.spelling import did_you_mean

# The sets of labels on which a loss may declare itself a negative log density.
SUPPORTS = ("real", "positive", "unit", "count")


def default_output_names(num_outputs: int) -> tuple[str, ...]:
    """Return the names of outputs that the objective doesn't name."""
    return tuple(f"output_{output}" for output in range(num_outputs))


def output_index(
    output: Any, names: Sequence[str] | None, num_outputs: int, argument: str = "output"
) -> int:
    """Return the position of an output that is given by name or position.

    An error calls it `argument`.
    """
    known = names or default_output_names(num_outputs)
    if isinstance(output, str) and output in known:
        return known.index(output)
    is_position = isinstance(output, numbers.Integral) and not isinstance(output, bool)
    if is_position and 0 <= output < num_outputs:
        return int(output)
    choices = f"from 0 to {num_outputs - 1}"
    if names:
        choices = f"{', '.join(map(repr, names))} or {choices}"
    suggestion = did_you_mean(output, names) if names and isinstance(output, str) else None
    if isinstance(output, str) and not names:
        suggestion = "The objective doesn't name its outputs."
    message = f"{argument} must be {choices}, not {output!r}."
    error = InputError if is_position or isinstance(output, str) else InputTypeError
    raise error(f"{message} {suggestion}" if suggestion else message)


def check_support(support: Any) -> str | None:
    """Return `support`, if it is valid."""
    if support is None or (isinstance(support, str) and support in SUPPORTS):
        return support
    raise InputError(f"support must be one of {', '.join(map(repr, SUPPORTS))}, not {support!r}.")


def read_constant(constant: Any) -> Any:
    """Return `constant` as a tuple of outputs. A slice suits a number of outputs that varies."""
    if constant is None or isinstance(constant, slice):
        return constant or ()
    if isinstance(constant, str | numbers.Integral):
        return (constant,)
    if isinstance(constant, Sequence | set | frozenset):
        return tuple(constant)
    raise InputTypeError(f"constant must list outputs, as in constant=('xi',), not {constant!r}.")


def read_init(init: Any) -> Any:
    """Return `init` as a dict by output. A function of the number of outputs stays as it is."""
    if init is None or callable(init):
        return init
    if isinstance(init, numbers.Real):
        init = [init]
    if isinstance(init, str) or not hasattr(init, "__iter__"):
        raise InputTypeError(
            f"init must map outputs to numbers, as in init={{'xi': 0.1}}: {init!r}."
        )
    pairs = init.items() if isinstance(init, Mapping) else enumerate(init)
    values = {output: value for output, value in pairs if value is not None}
    for output, value in values.items():
        if not isinstance(value, numbers.Real):
            raise InputTypeError(
                f"init must give a number for the output {output!r}, not {value!r}."
            )
    return {output: float(value) for output, value in values.items()}


def constant_outputs(
    constant: Any, names: Sequence[str] | None, num_outputs: int
) -> tuple[int, ...]:
    """Return the ascending positions of the outputs that `constant` lists."""
    if isinstance(constant, slice):
        return tuple(range(num_outputs)[constant])
    positions = {output_index(each, names, num_outputs, "An item of constant") for each in constant}
    return tuple(sorted(positions))


def initial_predictions(init: Any, names: Sequence[str] | None, link: Link) -> dict[int, float]:
    """Return the values of `init` by position, and refuse one that its link can't predict."""
    values = read_init(init(len(link)) if callable(init) else init) or {}
    predictions = {}
    for output, value in values.items():
        index = output_index(output, names, len(link), "A key of init")
        low, high = prediction_range(link[index])
        if not low < value < high:
            raise InputError(
                f"init gives {value:g} for the output {output!r}, but its link {link[index]!r} "
                f"predicts between {low:g} and {high:g}. Give a prediction, not a raw score."
            )
        predictions[index] = value
    return predictions
