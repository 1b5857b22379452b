"""Optional dependencies, imported on first use."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import and return `module`, or raise an error that names the `extra` that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This part of boostjit needs {error.name or module}, which isn't installed. "
            f"Install it with: pip install 'boostjit[{extra}]'",
            name=error.name,
        ) from error
