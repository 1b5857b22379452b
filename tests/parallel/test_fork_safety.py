"""A forked child can train, predict and compile, whatever its parent's threads were doing."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import processes
import pytest
import tables
from numba.core import event
from processes import in_a_fork, needs_fork

import boostjit as bj
from boostjit.data.schema import Feature, Schema

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

X, Y = tables.numbers(42_000)  # enough for every stage to use its threads
PARAMS = {"num_threads": 2, "num_leaves": 8}


def fit(data=None, **params):
    return bj.train(PARAMS | params, data or bj.Dataset(X, Y), 3).model_to_string()


@needs_fork
def test_a_fork_after_training_trains_and_predicts():
    model = bj.train(PARAMS, bj.Dataset(X, Y), 2, keep_training_booster=True)
    predictions, text = model.predict(X), fit()

    def work():
        before = model.predict(X)
        model.update()
        return before, model.model_to_string(), in_a_fork(fit)

    before, updated, grandchilds = in_a_fork(work)
    np.testing.assert_array_equal(before, predictions)
    assert updated == grandchilds == text == fit()


@needs_fork
def test_a_fork_in_a_callback_can_update_the_model():
    seen = []

    def callback(env):
        def work():
            env.model.update()
            return env.model.predict(X[:50])

        if env.iteration == 1:
            seen.append(in_a_fork(work))

    model = bj.train(PARAMS, bj.Dataset(X, Y), 3, callbacks=[callback])
    np.testing.assert_array_equal(seen[0], model.predict(X[:50]))


@needs_fork
def test_a_fork_during_another_threads_compile_can_compile():
    compiling = threading.Event()

    class Watch(event.Listener):
        def on_start(self, _):
            compiling.set()

        def on_end(self, _):
            pass

    loss = bj.objective(lambda y, raw: (3.25 * (raw - y), 3.25))
    with event.install_listener("numba:run_pass", Watch()), ThreadPoolExecutor(1) as pool:
        parents = pool.submit(fit, objective=loss)
        assert compiling.wait(processes.PATIENCE)
        childs = in_a_fork(lambda: (numba.njit(lambda: 7)(), fit(objective=loss)))
    assert childs == (7, parents.result())


@needs_fork
def test_forks_while_another_thread_trains():
    expected, stop = fit(), threading.Event()

    def keep_training():
        while not stop.is_set():
            assert fit() == expected

    with ThreadPoolExecutor(1) as pool:
        background = pool.submit(keep_training)
        try:
            assert [in_a_fork(fit) for _ in range(3)] == [expected] * 3
        finally:
            stop.set()
    background.result()


@needs_fork
def test_a_fork_while_another_thread_fills_a_cached_property():
    inside, resume = threading.Event(), threading.Event()

    class SlowName:
        @property
        def name(self):
            inside.set()
            resume.wait()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: Schema((SlowName(),), None).names)
        try:
            inside.wait()
            assert in_a_fork(lambda: Schema((Feature("a"),), None).names) == ("a",)
        finally:
            resume.set()
