"""Callbacks: what they may do to a training run, and that they keep no model alive."""

import gc
import weakref

import numpy as np
import pytest
import tables
from screens import notebook_outputs

import boostjit as bj
from boostjit.boosting.model import state_of

X, Y = tables.mixed_frame()
X_VALID, Y_VALID = tables.mixed_frame(600, seed=1)


def test_reset_parameter_equals_training_in_stages():
    schedule = bj.reset_parameter(eta=[0.5, 0.5, 0.1], num_leaves=lambda i: 4 if i < 2 else 9)
    model = bj.train({"learning_rate": 0.9}, bj.Dataset(X, Y), 3, callbacks=[schedule])
    first = bj.train({"eta": 0.5, "num_leaves": 4}, bj.Dataset(X, Y), 2)
    second = bj.train({"eta": 0.1, "num_leaves": 9}, bj.Dataset(X, Y), 1, init_model=first)
    np.testing.assert_array_equal(model.predict(X), second.predict(X))
    with pytest.raises(ValueError, match="can't change"):
        bj.train({}, bj.Dataset(X, Y), 1, callbacks=[bj.reset_parameter(max_bin=[7])])


@pytest.mark.parametrize("run", [bj.train, bj.cv])
def test_a_callback_cant_roll_back(run):
    with pytest.raises(ValueError, match="your own loop"):
        run({}, bj.Dataset(X, Y), 2, callbacks=[lambda env: env.model.rollback_one_iter()])


@pytest.fixture
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_cycle_collector")
@pytest.mark.parametrize("keep_training_booster", [False, True])
@pytest.mark.parametrize("stopping_rounds", [2, 0], ids=["stopped early", "all rounds"])
def test_a_finished_model_is_freed_without_the_cycle_collector(
    stopping_rounds, keep_training_booster, tmp_path, monkeypatch
):
    outputs = notebook_outputs(monkeypatch)  # so that live_plot draws
    callbacks = [
        bj.early_stopping(stopping_rounds),
        bj.log_evaluation(),
        bj.record_evaluation({}),
        bj.reset_parameter(learning_rate=lambda iteration: 0.9),
        bj.checkpoint(tmp_path / "model", 5),
        bj.live_plot(),
    ]
    model = bj.train(
        {"verbosity": -1},
        bj.Dataset(X, Y),
        20,
        valid_sets=[bj.Dataset(X_VALID, Y_VALID)],
        callbacks=callbacks,
        keep_training_booster=keep_training_booster,
    )
    assert outputs
    assert (len(model.history) < 20) == (stopping_rounds > 0)
    references = [weakref.ref(model), weakref.ref(state_of(model).forest)]
    del model
    assert [reference() for reference in references] == [None, None]
