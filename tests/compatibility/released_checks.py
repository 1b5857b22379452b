"""Listing the fixtures of all releases, and comparing answers with the stored ones."""

import pytest
from released import RELEASES, ask, read_json

# Other processors may round differently, and training carries that from round to round.
TOLERANCES = {"read": 1e-12, "use": 1e-6}
ABSENT = "(absent)"


def fixtures(section, where=lambda fixture: True, *, may_be_slow=False):
    """Return `(release, name, fixture)` for the manifests' "models" or "pickles"."""
    return [
        pytest.param(
            release,
            name,
            fixture,
            id=f"{release.name}-{name}",
            marks=[pytest.mark.slow] if may_be_slow and fixture["slow"] else [],
        )
        for release in RELEASES
        for name, fixture in read_json(release / "manifest.json")[section].items()
        if where(fixture)
    ]


def leaves(value, place=""):
    """Return the numbers and texts in nested lists and dicts, by their places."""
    if not isinstance(value, dict | list):
        return {place: value}
    if not value:
        return {place: repr(value)}
    found = {}
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        found |= leaves(each, f"{place}[{key!r}]")
    return found


def are_close(found, stored, tolerance):
    if isinstance(stored, float) and isinstance(found, float | int):
        return found == pytest.approx(stored, rel=tolerance, abs=tolerance / 100, nan_ok=True)
    return found == stored


def assert_same_answers(question, value, release, fixture):
    answers = ask(question, value, release, fixture)
    # An earlier release wasn't asked the questions that were added later.
    found = leaves({name: answers.get(name, ABSENT) for name in fixture[question]})
    stored, differences = leaves(fixture[question]), []
    for place in stored | found:
        now, then = found.get(place, ABSENT), stored.get(place, ABSENT)
        if not are_close(now, then, TOLERANCES[question]):
            differences.append(f"{place} is {now!r}, but was {then!r}")
    assert not differences, "\n".join(differences)
