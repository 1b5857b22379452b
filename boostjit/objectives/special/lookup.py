"""Recognising SciPy's functions and distributions, and finding our equivalents of them.

A user who holds one of SciPy's objects has imported SciPy, so it is looked up in `sys.modules`.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from types import MethodType, ModuleType
from typing import Any

import numpy as np

from boostjit.objectives.special import functions
from boostjit.objectives.special.continuous import CONTINUOUS
from boostjit.objectives.special.discrete import DISCRETE
from boostjit.objectives.special.multivariate import MULTIVARIATE

Methods = dict[str, Callable[..., Any]]

_FAMILIES = CONTINUOUS | DISCRETE


class Distribution(ModuleType):
    """A distribution's methods. It is a module, because Numba can read a module's attributes."""

    def __init__(self, name: str, methods: Methods) -> None:
        super().__init__(name)
        self.methods = methods
        vars(self).update(methods)

    def __call__(self, *args: Any, **keywords: Any) -> "Distribution":
        """Freeze the parameters, as in `stats.norm(mu, sigma)`."""

        def freeze(method: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *point, **named: method(*point, *named.values(), *args, **keywords)

        return Distribution(
            self.__name__, {name: freeze(each) for name, each in self.methods.items()}
        )


def special_name(value: Any) -> str | None:
    """Return the name of a function of `scipy.special` that we have, and None for all else."""
    special = sys.modules.get("scipy.special")
    if special is None or not callable(value):
        return None
    return _names_by_id(special).get(id(value))


@functools.cache
def _names_by_id(special: ModuleType) -> dict[int, str]:
    names = [name for name in functions.FUNCTIONS if hasattr(special, name)]
    return {id(getattr(special, name)): name for name in names}


def equivalent(value: Any) -> Any:
    """Return our equivalent of one of SciPy's objects, or `value` itself if there is none.

    The object is a special function, a distribution, frozen or not, a distribution's method,
    or a partial function of one of those.
    """
    if name := special_name(value):
        return functions.FUNCTIONS[name]
    if value is np.i0:
        return functions.i0
    if isinstance(value, functools.partial):
        function = equivalent(value.func)
        is_ours = function is not value.func
        return functools.partial(function, *value.args, **value.keywords) if is_ours else value
    if isinstance(value, MethodType):
        owner = _distribution(value.__self__)
        return value if owner is None else owner.methods.get(value.__name__, value)
    return _distribution(value) or value


def is_equivalent(function: Any) -> bool:
    """Return whether a Python function belongs to this package, and not to the user."""
    return (function.__module__ or "").startswith(f"{__package__}.")


def _distribution(value: Any) -> Distribution | None:
    if not type(value).__module__.startswith("scipy.stats."):
        return None
    # SciPy's classes are named like `norm_gen` and `dirichlet_frozen`. A frozen distribution of one
    # variable holds its family as `dist`.
    is_frozen = type(value).__name__.endswith("_frozen")
    name = type(getattr(value, "dist", value)).__name__.rpartition("_")[0]
    if name in _FAMILIES:
        methods = _FAMILIES[name].methods
    elif name in MULTIVARIATE:
        methods = MULTIVARIATE[name]
    else:
        return None
    if is_frozen:
        methods = {key: _with_parameters(method, value) for key, method in methods.items()}
    return Distribution(name, methods)


def _with_parameters(method: Callable[..., Any], frozen: Any) -> Callable[..., Any]:
    """Return `method` as a function of the point alone, which Numba can compile."""
    signature = inspect.signature(method)
    if hasattr(frozen, "dist"):
        arguments = signature.bind(None, *frozen.args, **frozen.kwds)
        arguments.apply_defaults()
        parameters = arguments.args[1:]
    else:
        parameters = tuple(getattr(frozen, name, None) for name in list(signature.parameters)[1:])
    return lambda x: method(x, *parameters)
