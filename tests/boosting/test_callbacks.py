"""What callbacks may do to a training run."""

import numpy as np
import pytest
import tables

import boostjit as bj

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
