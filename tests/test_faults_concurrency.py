"""Forks, threads, worker processes, and other libraries' thread pools in the same process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numba
import numpy as np
import processes
import pytest
import tables
from numba.core import event
from processes import in_a_fork, needs_fork

import boostjit as bj
from boostjit.data.schema import Feature, Schema
from boostjit.encoding.encoder import CategoryStats

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

X, Y = tables.numbers(42_000)  # enough for every stage to use its threads
PARAMS = {"num_threads": 2, "num_leaves": 8}


def fit(data=None, **params):
    return bj.train(PARAMS | params, data or bj.Dataset(X, Y), 3).model_to_string()


def all_at_once(*functions):
    barrier = threading.Barrier(len(functions))

    def call(function):
        barrier.wait()
        return function()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(call, functions))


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
def test_a_fork_in_a_callback_can_go_on_with_the_model():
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
    inside, go_on = threading.Event(), threading.Event()

    class SlowName:
        @property
        def name(self):
            inside.set()
            go_on.wait()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: Schema((SlowName(),), None).names)
        try:
            inside.wait()
            assert in_a_fork(lambda: Schema((Feature("a"),), None).names) == ("a",)
        finally:
            go_on.set()


def test_threads_that_train_on_one_dataset_get_the_models_of_lone_runs():
    variants = [{}, {"max_bin": 15}, {"subsample": 0.5}, {"objective": "quantile"}]
    expected, shared = [fit(**each) for each in variants], bj.Dataset(X, Y)
    before = threading.active_count()
    assert all_at_once(*(lambda each=each: fit(shared, **each) for each in variants)) == expected
    assert threading.active_count() <= before


def test_threads_that_share_a_loss_keep_their_own_parameters():
    loss = bj.objective(lambda y, raw, k=1.0: (raw - k * y, 1.0))
    jobs = [lambda k=k: fit(objective=loss.with_params(k=k)) for k in (1.0, 2.0, -1.0)]
    texts = all_at_once(*jobs)  # which also makes them compile at once
    assert texts == [job() for job in jobs]
    assert len({text.partition('"trees"')[2] for text in texts}) == 3


@pytest.mark.parametrize("encoding", ["partition", "target"])
def test_threads_predict_with_a_new_model_while_another_trains(encoding):
    frame, y = tables.mixed_frame(5000)
    model = bj.train({"categorical_encoding": encoding}, bj.Dataset(frame, y), 5)
    fresh = bj.Booster(model_str=model.model_to_string())  # with none of its tables made yet
    calls = [
        lambda model: model.predict(frame),
        lambda model: model.predict(frame[::-1]),
        lambda model: [model.predict(frame[row : row + 1]) for row in range(20)],
        lambda model: model.predict(frame[:200], pred_contrib=True),
        lambda model: model.predict(frame, pred_leaf=True),
    ]
    *results, text = all_at_once(*(lambda call=call: call(fresh) for call in calls), fit)
    for call, result in zip(calls, results, strict=True):
        np.testing.assert_array_equal(result, call(model))
    assert text == fit()


def test_threads_that_are_the_first_to_look_up_encoded_levels_find_them_all():
    keys = np.arange(100_000) * 7
    for _ in range(10):
        look_up = partial(CategoryStats((0,), 1.0, keys, keys[None]).locate, {0: keys[-3:]})
        assert [found.tolist() for found in all_at_once(*[look_up] * 4)] == [
            [99_997, 99_998, 99_999]
        ] * 4


def test_a_model_predicts_whole_rounds_while_it_is_updated():
    model, rows = bj.Booster(PARAMS, bj.Dataset(X[:2000], Y[:2000])), X[:300]
    model.update()
    _, seen = all_at_once(
        lambda: [model.update() for _ in range(30)],
        lambda: [model.predict(rows).tobytes() for _ in range(30)],
    )
    assert set(seen) <= {model.predict(rows, num_iteration=k).tobytes() for k in range(1, 32)}


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_joblib_workers(backend, tmp_path):
    script = f"""
        import joblib, tables, boostjit as bj

        X, y = tables.numbers(42_000)  # large enough to arrive as a read-only memory map
        loss = bj.loss(lambda y, raw, k=1.0: (raw - k * y) ** 2)

        def fit(X, y, k):
            params = {{"objective": loss.with_params(k=k), "num_threads": 2}}
            return bj.train(params, bj.Dataset(X, y), 3)

        expected = [fit(X, y, k).predict(X) for k in (1.0, 2.0)]
        jobs = (joblib.delayed(fit)(X, y, k) for k in (1.0, 2.0))
        models = joblib.Parallel(2, {backend!r}, max_nbytes=1000)(jobs)
        print([bool((model.predict(X) == each).all()) for model, each in zip(models, expected)])
    """
    if backend == "multiprocessing" and joblib.parallel.mp.get_start_method() != "fork":
        pytest.skip("Only a forked worker can find a function that is defined in a script's text.")
    assert processes.run(script, tmp_path) == "[True, True]"


@pytest.mark.slow
@needs_fork
@pytest.mark.parametrize(
    "imports", ["boostjit, lightgbm, sklearn.ensemble", "sklearn.ensemble, lightgbm, boostjit"]
)
def test_beside_the_thread_pools_of_lightgbm_sklearn_and_numba(imports, tmp_path):
    script = f"""
        import {imports}
        import numba, processes, tables
        from concurrent.futures import ThreadPoolExecutor

        X, y = tables.numbers(42_000)

        def fit(library=boostjit):
            params = {{"num_threads": 2, "verbose": -1}}
            return library.train(params, library.Dataset(X, y), 3).model_to_string()

        expected = fit()
        fit(lightgbm)
        numba.njit(parallel=True)(lambda values: values.sum())(y)
        with ThreadPoolExecutor(3) as pool:
            others = sklearn.ensemble.HistGradientBoostingRegressor(max_iter=3)
            jobs = pool.submit(fit), pool.submit(fit, lightgbm), pool.submit(others.fit, X, y)
            text, *_ = (job.result() for job in jobs)
        print(text == expected, processes.in_a_fork(fit) == expected)
    """
    assert processes.run(script, tmp_path) == "True True"


@pytest.mark.slow
def test_training_in_an_exit_handler_and_in_a_thread_that_outlives_the_script(tmp_path):
    script = """
        import atexit, threading, tables, boostjit as bj

        def fit(objective):
            data = bj.Dataset(*tables.numbers(42_000))
            print(bj.train({"num_threads": 2, "objective": objective}, data, 2).num_trees())

        atexit.register(fit, "huber")
        threading.Thread(target=lambda: (threading.main_thread().join(), fit("l2"))).start()
    """
    assert processes.run(script, tmp_path).split() == ["2", "2"]
