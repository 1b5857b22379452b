"""The pool runs each item once, and starts no threads where they would be greenlets."""

import importlib.util
import sys
import threading
from types import SimpleNamespace

import processes
import pytest

from boostjit._parallel import ThreadPool, thread_pool


def test_each_item_is_taken_exactly_once():
    taken = []
    with ThreadPool(8) as pool:
        results = pool.map(lambda item: taken.append(item) or -item, range(20000))
    assert sorted(taken) == list(range(20000))
    assert results == [-item for item in range(20000)]


@pytest.mark.parametrize("is_patched", [False, True])
def test_only_patched_threads_keep_work_on_the_caller(is_patched, monkeypatch):
    monkey = SimpleNamespace(is_module_patched=lambda name: is_patched)
    monkeypatch.setitem(sys.modules, "gevent.monkey", monkey)
    monkeypatch.setattr(thread_pool, "_LONG_SECONDS", -1)  # a long call would leave the caller
    threads = set()
    with ThreadPool(3) as pool:
        pool.run(pool.size, lambda _: threads.add(threading.current_thread()))
    assert len(threads) == (1 if is_patched else 3)
    assert (threading.current_thread() in threads) == is_patched


PATCHES = {
    "gevent": "from gevent import monkey; monkey.patch_all()",
    "eventlet": "import eventlet; eventlet.monkey_patch()",
}


@pytest.mark.slow
@pytest.mark.parametrize("first_import", ["", "import boostjit"])
@pytest.mark.parametrize("library", PATCHES)
def test_training_under_green_threads_gives_the_same_model(library, first_import, tmp_path):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} isn't installed.")
    script = """
        {}
        {}
        import numpy as np, boostjit as bj

        X = np.random.default_rng(0).normal(size=(100_000, 10))
        params = dict(objective=bj.loss(lambda y, raw: (y - raw) ** 2), num_threads=2, verbose=-1)
        print(bj.train(params, bj.Dataset(X, X[:, 0]), 3).predict(X).std())
    """
    patched = processes.run(script.format(first_import, PATCHES[library]), tmp_path)
    assert patched == processes.run(script.format("", ""), tmp_path)
