"""The direction of imports."""

import ast
import subprocess
import sys
from pathlib import Path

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
