"""Rewrite the tables of parameters.md from `Settings`: python docs/update_parameters.py"""

import re
from pathlib import Path

from boostjit.params.help import markdown_table

PAGE = Path(__file__).with_name("parameters.md")
GENERATED_BLOCK = re.compile(
    r"(?P<start><!-- settings: (?P<section>\w+) -->).*?(?P<end><!-- end of settings -->)", re.DOTALL
)


def with_current_tables(page: str) -> str:
    """Return the page's text with each generated block rewritten, and its prose unchanged."""

    def rewrite(block: re.Match[str]) -> str:
        return "\n\n".join([block["start"], markdown_table(block["section"]), block["end"]])

    return GENERATED_BLOCK.sub(rewrite, page)


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), "utf-8", newline="\n")
