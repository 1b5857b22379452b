"""The user's threads may share Datasets, losses and models, and boostjit's threads all end."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import processes
import pytest
import tables

import boostjit as bj
from boostjit.encoding.encoder import CategoryStats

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


def test_threads_that_train_on_one_dataset_get_the_models_of_separate_runs():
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


def test_threads_that_are_the_first_to_look_up_encoded_categories_find_them_all():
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


def test_training_leaves_no_thread_behind():
    before = threading.active_count()
    data = bj.Dataset(*tables.numbers(100_000))
    with pytest.raises(ZeroDivisionError):
        bj.train({"num_threads": 4}, data, callbacks=[lambda env: 1 / 0])
    assert threading.active_count() == before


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
