import os
import threading

import matplotlib
import pytest

# Not through the environment, which notebook kernels would inherit.
matplotlib.use("Agg")
# Before LightGBM is imported, so that its threads never spin on a busy core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(autouse=True)
def no_thread_pool_outlives_its_call():
    before = set(threading.enumerate())
    yield
    assert [each for each in set(threading.enumerate()) - before if each.name == "boostjit"] == []
