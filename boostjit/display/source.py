"""A function's source code, abridged for display."""

import ast
import inspect
import textwrap
import warnings
from collections.abc import Callable
from typing import Any


def abridged_source(function: Callable[..., Any]) -> str | None:
    """Return a function's source with only the first paragraph of its docstring.

    A full numpydoc docstring would push the code out of sight. Return None if the source isn't
    available, as for a function that was made by `eval`.
    """
    try:
        source = textwrap.dedent(inspect.getsource(function)).rstrip()
    except (OSError, TypeError):
        return None

    definition = _parse_definition(source)
    if definition is None:
        return source
    docstring = ast.get_docstring(definition) or ""
    first_paragraph, _, remainder = docstring.partition("\n\n")
    if not remainder:
        return source

    docstring_node = definition.body[0]
    full_literal = ast.get_source_segment(source, docstring_node)
    assert full_literal is not None  # parsed nodes always have a position
    indent = " " * docstring_node.col_offset
    short_literal = textwrap.indent(f'"""{first_paragraph}"""', indent).lstrip()
    return source.replace(full_literal, short_literal, 1)


def _parse_definition(source: str) -> ast.FunctionDef | None:
    """Return the `def` statement that `source` holds, or None if it holds none."""
    try:
        with warnings.catch_warnings():
            # Python gave any warnings about this code when it first compiled it.
            warnings.simplefilter("ignore")
            statement = ast.parse(source).body[0]
    except SyntaxError:  # the source of a lambda may be only part of a statement
        return None
    return statement if isinstance(statement, ast.FunctionDef) else None
