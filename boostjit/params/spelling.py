"""Suggesting the name that a misspelt one was meant to be."""

import difflib
from collections.abc import Iterable

_MIN_SIMILARITY = 0.8
# In a short name, one slip brings the similarity down further, as in "rmes" or "tweedy".
_SHORT_NAME_LENGTH = 6
_MIN_SHORT_SIMILARITY = 0.75


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """Return a question that suggests the nearest of the `known` names, or None if none is near.

    >>> from boostjit.params.spelling import did_you_mean
    >>> did_you_mean("poison", ["poisson", "gamma"])
    "Did you mean 'poisson'?"
    >>> did_you_mean("weibull", ["poisson", "gamma"])
    """
    is_short = len(name) <= _SHORT_NAME_LENGTH
    cutoff = _MIN_SHORT_SIMILARITY if is_short else _MIN_SIMILARITY
    matches = difflib.get_close_matches(name.lower(), known, n=1, cutoff=cutoff)
    return f"Did you mean {matches[0]!r}?" if matches else None
