"""The pool runs each item once, and starts no threads where they would be greenlets."""

import importlib.util
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import processes
import pytest

from boostjit._jit import thread_kernel
from boostjit._jit.calls import ThreadCall
from boostjit._parallel import ThreadPool, thread_pool, wait_at_barrier


@thread_kernel
def _count(thread, counts, barrier):
    wait_at_barrier(barrier, len(counts))
    counts[thread] += 1
    return counts[thread]


@pytest.mark.parametrize("long_seconds", [-1, 100])
def test_each_call_runs_once_on_each_thread_whether_it_waits_or_sleeps(long_seconds, monkeypatch):
    monkeypatch.setattr(thread_pool, "_LONG_SECONDS", long_seconds)
    rng = np.random.default_rng(0)
    counts = np.zeros(3, np.int64)
    expected = counts.copy()
    call = ThreadCall(_count)
    with ThreadPool(3) as pool:
        for num_threads in rng.integers(1, 4, 400).tolist():
            expected[:num_threads] += 1
            status = pool.call(call.bind(num_threads, counts[:num_threads], pool.barrier))
            assert (status, counts.tolist()) == (expected[0], expected.tolist())
            if rng.random() < 0.1:
                assert pool.map(abs, [-1, -2, -3]) == [1, 2, 3]
            elif rng.random() < 0.3:
                time.sleep(rng.uniform(0, 0.001))  # about as long as a thread waits for a call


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
    before = threading.active_count()
    with ThreadPool(3) as pool:
        pool.call(ThreadCall(_count).bind(pool.size, np.zeros(pool.size, np.int64), pool.barrier))
        assert threading.active_count() - before == (0 if is_patched else 3)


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
