"""What a model file records about the objective: its parameters, and what its outputs mean."""

import contextlib
from typing import Any, NamedTuple

from boostjit.distributions.catalog import has_distribution
from boostjit.forest.forest import Forest
from boostjit.formats.checks import read_field, require
from boostjit.objectives import catalog
from boostjit.objectives.objective import Objective, objective_spec
from boostjit.objectives.output_options import SUPPORTS
from boostjit.params import MAIN_NAMES, parsers


class OutputInfo(NamedTuple):
    """The attributes of `Forest` with these names."""

    output_names: tuple[str, ...] | None = None
    support: str | None = None


def with_objective_as_text(
    params: dict[str, Any], objective_name: str, spells_out_builtin: bool
) -> dict[str, Any]:
    """Return the parameters with an objective function replaced by its name.

    With `spells_out_builtin`, a built-in distribution is written as if it had been chosen by name,
    with its parameters, so that the file alone gives the distribution.
    """
    record = dict(params)
    for key, value in params.items():
        if MAIN_NAMES.get(key) != "objective" or not callable(value):
            continue
        builtin = catalog.builtin_of(value)
        if spells_out_builtin and builtin and has_distribution(objective_spec(value)):
            record[key] = builtin.objective.name
            record |= _changed_params(value, builtin.objective, params)
        else:
            # The brackets keep the name from being taken for a built-in objective's.
            record[key] = f"<{objective_name}>"
    return record


def _changed_params(
    objective: Objective, original: Objective, params: dict[str, Any]
) -> dict[str, Any]:
    """Return the values from `with_params`, except those that `params` overrides."""
    overridden = {catalog.PARAMETER_ALIASES.get(key, key) for key in params}
    return {
        name: value
        for name, value in objective.params.items()
        if name not in overridden and not parsers.are_equal(value, original.params[name])
    }


def output_fields(forest: Forest, text_params: dict[str, Any]) -> dict[str, Any]:
    """Return the header's fields about the outputs, except those that a built-in implies."""
    implied = implied_by(text_params, forest.num_outputs)
    fields: dict[str, Any] = {}
    if forest.output_names != implied.output_names:
        fields["output_names"] = forest.output_names
    if forest.support != implied.support:
        fields["support"] = forest.support
    return fields


def read_output_info(document: dict[str, Any], num_outputs: int) -> OutputInfo:
    """Read what `output_fields` wrote."""
    names, support = implied_by(read_field(document, "params", dict), num_outputs)
    if "output_names" in document:
        listed = read_field(document, "output_names", list | None)
        names = None if listed is None else tuple(listed)
    if names is not None:
        are_valid = set(map(type, names)) == {str} and len(set(names)) == len(names) == num_outputs
        require(are_valid, "each output needs its own name")
    support = read_field(document, "support", str | None, default=support)
    require(support is None or support in SUPPORTS, "its support is unknown")
    return OutputInfo(names, support)


def implied_by(text_params: dict[str, Any], num_outputs: int) -> OutputInfo:
    """Return what the built-in objective that the parameters name says, if there is one."""
    for key, value in text_params.items():
        if MAIN_NAMES.get(key) == "objective" and isinstance(value, str):
            with contextlib.suppress(ValueError):  # a function, or a loss that only LightGBM has
                spec = objective_spec(catalog.objective_named(value))
                if spec.output_names is None or len(spec.output_names) == num_outputs:
                    return OutputInfo(spec.output_names, spec.support)
    return OutputInfo()
