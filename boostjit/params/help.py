"""The table of settings as documentation: Markdown tables, and entries of numpydoc docstrings."""

import re
import textwrap
from dataclasses import Field, fields
from typing import Any, NamedTuple

from boostjit.params.aliases import MAIN_NAMES
from boostjit.params.settings import Settings

_SETTINGS = {setting.name: setting for setting in fields(Settings)}
_MARKDOWN_LINK = re.compile(r"\[(?P<text>[^]]+)\]\([^)]+\)")
_DOCSTRING_WIDTH = 80


class DocEntry(NamedTuple):
    """What a numpydoc docstring says about one parameter or attribute."""

    type_name: str  # such as "int" or "array-like of shape (n_samples,)"
    meaning: str  # whole sentences, not yet wrapped
    default: str | None = None  # the default in force, or None if there is none to show

    def render(self, name: str) -> str:
        """Return the line `name : type, default=value`, and under it the indented meaning."""
        header = f"{name} : {self.type_name}"
        if self.default is not None:
            header += f", default={self.default}"
        lines = textwrap.wrap(self.meaning, _DOCSTRING_WIDTH, break_on_hyphens=False)
        return "\n    ".join([header, *lines])


def describe_setting(name: str) -> DocEntry:
    """Return the docstring entry of the setting with this main name or alias.

    >>> from boostjit.params.help import describe_setting
    >>> print(describe_setting("reg_lambda").render("reg_lambda"))
    reg_lambda : float, default=0.0
        The L2 penalty (λ) on leaf values. An alias of `lambda_l2`.
    """
    setting = _SETTINGS[MAIN_NAMES[name]]
    meaning = _MARKDOWN_LINK.sub(r"\g<text>", setting.metadata["meaning"])
    if name != setting.name:
        meaning += f" An alias of `{setting.name}`."
    return DocEntry(
        type_name=setting.metadata["parser"].type_name,
        meaning=meaning,
        default=_default_as_markdown(setting).replace("`", ""),
    )


def markdown_table(section: str) -> str:
    """Return a Markdown table with a row for each setting of `section`."""
    rows = [["Name", "Type", "Default", "Meaning", "Aliases"], ["---"] * 5]
    rows += [_cells(each) for each in fields(Settings) if each.metadata["section"] == section]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def format_value(value: Any) -> str:
    """Return a default value as Python code, with strings in double quotes."""
    return repr(value).replace("'", '"')


def _cells(setting: Field[Any]) -> list[str]:
    return [
        f"`{setting.name}`",
        setting.metadata["parser"].type_name,
        _default_as_markdown(setting),
        setting.metadata["meaning"].replace("|", r"\|"),
        ", ".join(f"`{alias}`" for alias in setting.metadata["aliases"]),
    ]


def _default_as_markdown(setting: Field[Any]) -> str:
    return setting.metadata["default_note"] or f"`{format_value(setting.default)}`"
