"""Ctrl-C, as a real signal wherever that matters."""

import contextlib
import functools
import importlib
import itertools
import os
import signal
import subprocess
import sys
import threading
import traceback

import numpy as np
import pytest
from numba.core import event
from tables import numbers

import boostjit as bj
from boostjit._jit import thread_kernel
from boostjit._jit.calls import ThreadCall
from boostjit._parallel import ThreadPool, thread_pool, wait_at_barrier
from boostjit.data.contents import DatasetContents

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
PARAMS = {"num_threads": 2, "subsample": 0.8, "num_leaves": 8}


@pytest.fixture(autouse=True)
def default_sigint_handler():
    """Install Python's handler: a process that a shell started in the background ignores SIGINT."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


@pytest.fixture(scope="module")
def table():
    return numbers(30_000)


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def our_threads():
    return [each for each in threading.enumerate() if each.name.startswith("boostjit")]


def interrupt(run, delay):
    """Press Ctrl-C `delay` seconds after the third round. Return the rounds that callbacks saw."""
    seen, timer = [], threading.Timer(delay, press_ctrl_c)

    def count(env):
        seen.append(env.iteration)
        if len(seen) == 3:
            timer.start()

    with pytest.raises(KeyboardInterrupt) as caught:
        run(num_boost_round=10**6, callbacks=[count])
    timer.join()
    assert "last_interrupted" in caught.value.__notes__[0]
    assert our_threads() == []
    return len(seen)


@pytest.mark.parametrize("delay", np.linspace(0.001, 0.02, 6))
def test_continuing_an_interrupted_model_equals_uninterrupted_training(delay, table):
    X, y = table
    data = bj.Dataset(X, y)
    seen = interrupt(lambda **rest: bj.train(PARAMS, data, valid_sets=[data], **rest), delay)
    kept = bj.last_interrupted()
    assert kept.current_iteration() in (seen, seen + 1)
    resumed = bj.train(PARAMS, data, 3, init_model=kept)
    whole = bj.train(PARAMS, data, kept.current_iteration() + 3)
    np.testing.assert_array_equal(resumed.predict(X), whole.predict(X))


def test_cv_keeps_each_fold(table):
    data = bj.Dataset(*table)
    seen = interrupt(lambda **rest: bj.cv(PARAMS, data, nfold=3, **rest), 0.01)
    rounds = bj.last_interrupted().current_iteration()
    assert len(rounds) == 3
    assert set(rounds) <= {seen, seen + 1}


def test_an_interrupt_before_the_first_round_keeps_only_the_init_model(table, monkeypatch):
    data = bj.Dataset(*table)
    interrupt(lambda **rest: bj.train(PARAMS, data, **rest), 0.001)
    kept = bj.last_interrupted()
    monkeypatch.setattr(DatasetContents, "bin", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    for init_model, run in itertools.product((kept, None), (bj.train, bj.cv)):
        with pytest.raises(KeyboardInterrupt):
            run({}, data, init_model=init_model)
        assert bj.last_interrupted() is init_model


def test_the_traceback_shows_the_users_code_but_not_the_engine_alone(table):
    def stuck(env):
        signal.raise_signal(signal.SIGINT)

    in_the_engine = functools.partial(signal.default_int_handler, signal.SIGINT)  # adds no frame

    for callback, last in ((stuck, "stuck"), (in_the_engine, "train")):
        with pytest.raises(KeyboardInterrupt) as caught:
            bj.train({}, bj.Dataset(*table), callbacks=[callback])
        assert traceback.extract_tb(caught.tb)[-1].name == last


@thread_kernel
def _until_aborted(thread, barrier, size, was_aborted):
    for _ in range(10**11):
        if not wait_at_barrier(barrier, size):
            was_aborted[thread] = True
            return


@pytest.mark.parametrize("size", [1, 2])
def test_a_long_kernel_is_cut_short(size, monkeypatch):
    monkeypatch.setattr(thread_pool, "_LONG_SECONDS", -1)
    bj.train({}, bj.Dataset(*numbers(100)), 1)  # so that only the kernel is waited for
    was_aborted = np.zeros(size, bool)
    with ThreadPool(size) as pool:
        call = ThreadCall(_until_aborted).bind(size, pool.barrier, size, was_aborted)
        monkeypatch.setattr(thread_pool, "report_waiting", press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            pool.call(call)
    assert was_aborted.all()
    assert our_threads() == []


@pytest.mark.parametrize("passes", [1, 10, 20])
def test_an_interrupted_compile_ends_and_can_be_repeated(passes):
    class Presser(event.Listener):
        count = itertools.count(1)

        def on_start(self, _):
            if next(self.count) == passes:
                press_ctrl_c()

        def on_end(self, _):
            pass

    @bj.loss
    def scaled(y, raw):
        return passes * (raw - y) ** 2

    with event.install_listener("numba:run_pass", Presser()), pytest.raises(KeyboardInterrupt):
        scaled.grad_hess(1.0, 4.0)
    assert scaled.grad_hess(1.0, 4.0) == (6 * passes, 2 * passes)
    for thread in our_threads():
        thread.join(60)
    assert our_threads() == []


def test_a_module_may_train_while_it_is_imported(tmp_path, monkeypatch):
    source = "import boostjit as bj\n\ng, h = bj.loss(lambda y, raw: 7.25 * raw).grad_hess(0, 0)"
    (tmp_path / "trains_at_import.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert importlib.import_module("trains_at_import").g == 7.25


COLD_START = """
import signal, sys, threading, numpy as np, boostjit as bj
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((100_000, 5))
data = bj.Dataset(X, X[:, 0])
for attempt in range(5):
    try:
        print("training", flush=True)
        bj.train({"num_threads": 2}, data, 10**6)
    except KeyboardInterrupt:
        pass
error = np.abs(bj.train({}, data).predict(X) - X[:, 0]).mean()
print(error < 0.01, threading.active_count())
"""


@pytest.mark.slow
def test_a_first_compile_is_announced_on_a_terminal_and_survives_interrupts(tmp_path):
    controller, terminal = os.openpty()
    environment = os.environ | {"BOOSTJIT_CACHE_DIR": str(tmp_path)}
    streams = {"stdout": subprocess.PIPE, "stderr": terminal, "text": True}
    with subprocess.Popen([sys.executable, "-c", COLD_START], env=environment, **streams) as child:
        os.close(terminal)
        screen = []

        def read_screen():
            with open(controller, "rb", buffering=0) as file, contextlib.suppress(OSError):
                screen.extend(iter(lambda: file.read(4096), b""))

        reader = threading.Thread(target=read_screen)
        reader.start()
        try:
            for delay in (0.1, 0.4, 0.9, 1.5, 2.5):
                assert child.stdout.readline() == "training\n"
                reader.join(delay)
                child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=300)[0] == "True 1\n"
        finally:
            child.kill()
        reader.join()
    shown = b"".join(screen).decode()
    assert "Compiling boostjit's kernels" in shown
    assert "Traceback" not in shown
