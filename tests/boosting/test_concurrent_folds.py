"""Folds that train side by side give what folds that take turns do."""

import threading

import numpy as np
import pytest
import tables

import boostjit as bj

DATA = bj.Dataset(*tables.mixed_frame(600))
PARAMS = {"learning_rate": 0.5, "num_leaves": 8, "subsample": 0.8}


def summary(num_threads, **options):
    params = PARAMS | {"num_threads": num_threads}
    result = bj.cv(params, DATA, 60, return_cvbooster=True, return_predictions=True, **options)
    models = result.pop("cvbooster").boosters
    histories = [model._state.metadata.history for model in models]
    return result, histories, [model.dump_model()["tree_info"] for model in models]


@pytest.mark.parametrize("num_threads", [2, 11])
@pytest.mark.parametrize(
    "callbacks",
    [
        [],
        [bj.early_stopping(3, verbose=False)],
        [bj.reset_parameter(learning_rate=lambda iteration: 1 / (2 + iteration))],
    ],
    ids=["no callbacks", "early stopping", "schedule"],
)
def test_threads_change_nothing(callbacks, num_threads):
    expected = summary(1, callbacks=callbacks)
    np.testing.assert_equal(summary(num_threads, callbacks=callbacks), expected)


def test_the_users_callback_finds_all_folds_at_its_round():
    seen = []
    callback = lambda env: seen.append(env.model.current_iteration())  # noqa: E731
    bj.cv({"num_threads": 2}, DATA, 20, callbacks=[callback])
    assert seen == [[done] * 5 for done in range(1, 21)]


@pytest.mark.parametrize("option", ["fobj", "feval"])
def test_plain_python_runs_on_the_users_thread(option):
    threads = set()

    def function(preds, data):
        threads.add(threading.current_thread())
        if option == "feval":
            return "zero", 0.0, False
        return preds - data.get_label(), np.ones(len(preds))

    bj.cv({"num_threads": 2}, DATA, 5, **{option: function})
    assert threads == {threading.current_thread()}


@bj.objective
def fragile(y, raw):
    if raw > 3.5:
        raise ValueError("no")
    return raw - y, 1.0


def test_the_first_error_is_raised_whichever_fold_is_ahead():
    messages = []
    for num_threads in 1, 2:
        with pytest.raises(ValueError, match="In round") as caught:
            bj.cv({"objective": fragile, "metric": "l2", "num_threads": num_threads}, DATA, 100)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_folds_warning_points_at_the_users_line():
    with pytest.warns(UserWarning, match="has diverged") as caught:
        bj.cv({"learning_rate": 3.0, "num_threads": 2}, DATA, 30)
    assert [each.filename for each in caught] == [__file__] * 5
