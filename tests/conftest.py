import os
import threading

import pytest

# Before the libraries that read them are imported: draw off screen, and never spin on a busy core.
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(autouse=True)
def no_team_outlives_its_call():
    before = set(threading.enumerate())
    yield
    assert [each for each in set(threading.enumerate()) - before if each.name == "boostjit"] == []
