"""The direction of imports, and the public surface, which later versions must keep."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import boostjit as bj

PACKAGE = Path(bj.__file__).parent
LAYERS = [
    *("_cached", "_cached", "_optional", "_warn", "_jit", "_foreign_params", "params", "math"),
    *("progress", "datasets", "data"),
    *("objectives", "metrics", "sampling", "tree", "forest", "formats", "display", "boosting"),
    *("plotting", "sklearn", "dask", "__init__", "__main__"),
]
# Methods that Jupyter or a user calls on a low-level object import their renderer when called.
RENDERERS = {"display", "plotting"}


def imported_parts(node):
    if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "boostjit":
        return node.module.split(".")[1:2] or [alias.name for alias in node.names]
    return []


def test_imports_run_one_way():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        module = ast.parse(path.read_text("utf-8"))
        for statement in module.body:
            if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
                continue
            for node in ast.walk(statement):
                for part in imported_parts(node):
                    is_hook = part in RENDERERS and node is not statement
                    if LAYERS.index(part) > LAYERS.index(own) and not is_hook:
                        wrong.append(f"{path.relative_to(PACKAGE)} imports {part}")
    assert wrong == []


def test_importing_loads_no_optional_dependency():
    optional = {
        "sklearn",
        "matplotlib",
        "dask",
        "distributed",
        "polars",
        "lightgbm",
        "IPython",
        "scipy.sparse",
    }
    script = f"import sys, boostjit; print(sorted({optional} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def signature(name, function):
    found = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty)
        for each in found.parameters.values()
        if each.name != "self"
    ]
    return f"{name}{found.replace(parameters=bare, return_annotation=found.empty)}"


def surface(name, value):
    if inspect.ismodule(value):
        for member in value.__all__:
            yield from surface(f"{name}.{member}", getattr(value, member))
    elif inspect.isclass(value):
        yield signature(name, value.__init__)
        for member, each in inspect.getmembers(value):
            owner = getattr(getattr(each, "fget", each), "__module__", None) or ""
            if not member.startswith("_") and owner.startswith("boostjit"):
                yield signature(f"{name}.{member}", each) if callable(each) else f"{name}.{member}"
    else:
        yield signature(name, value)


def public_names():
    lazy = ["BoostJITRegressor", "BoostJITClassifier", "BoostJITRanker", "dask"]
    return {name: getattr(bj, name) for name in (*bj.__all__, *lazy)} | {
        "<objective>": type(bj.objectives.regression),
        "<metric>": type(bj.metric(lambda y, prediction: 0.0)),
    }


def public_surface():
    lines = [line for name, value in public_names().items() for line in surface(name, value)]
    return [line for line in lines if not line.startswith(("<objective>(", "<metric>("))]


def test_the_public_surface_is_the_recorded_one():
    """Add a line to the record for each new name. Never remove or change one."""
    recorded = Path(__file__).with_name("public_surface.txt").read_text("utf-8").splitlines()
    assert public_surface() == recorded


@pytest.mark.parametrize("name", [name for name in public_names() if name[0] != "<"])
def test_public_names_have_an_example(name):
    value = public_names()[name]
    assert ">>>" in value.__doc__ or (inspect.ismodule(value) and value.__doc__)
