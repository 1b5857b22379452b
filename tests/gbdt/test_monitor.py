"""Training that diverges says so, once, and training that doesn't stays silent."""

import warnings

import numpy as np
import pytest
from scipy.special import expit

import boostjit as bj

NUM_ROWS = 2000
rng = np.random.default_rng(0)
X = rng.normal(size=(NUM_ROWS, 4))
Y = 2 * X[:, 0] + X[:, 1] ** 2 + rng.normal(size=NUM_ROWS)
CLASSES = (Y > 1) * 1.0
ONES = np.ones(NUM_ROWS)


def warnings_of(params, label=Y, rounds=40, **dataset):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        bj.train(params, bj.Dataset(X, label, **dataset), rounds)
    return [str(each.message) for each in caught]


def stalls_of(*args, **dataset):
    """Equal gradients allow no split, which gets a warning of its own."""
    return [each for each in warnings_of(*args, **dataset) if "No split" not in each]


def lightgbm_style(derivatives):
    return lambda preds, data: derivatives(preds, data.get_label())


def square_with_small_hessian(raw, y):
    return 30 * (raw - y), np.ones(len(y))


def square_with_wrong_sign(raw, y):
    return y - raw, ONES


def log_cosh(raw, y):
    return np.tanh(raw - y), 1 - np.tanh(raw - y) ** 2


def cauchy(raw, y):
    square = (raw - y) ** 2
    return (raw - y) / (1 + square), (1 - square) / (1 + square) ** 2


def poisson(raw, y):
    return np.exp(raw) - y, np.exp(raw)


def logistic(raw, y):
    return expit(raw) - y, expit(raw) * expit(-raw)


@bj.group_objective
def with_totals(y, raw):
    error = raw - y
    return 2 * error + 2 * np.sum(error), np.full(len(y), 4.0)


@bj.loss
def pseudo_huber(y, raw):
    return np.sqrt(1 + (raw - y) ** 2)


@pytest.mark.parametrize(
    ("derivatives", "label"),
    [
        (square_with_small_hessian, Y),
        (square_with_small_hessian, Y * 1e-15),
        (square_with_wrong_sign, Y),
        (log_cosh, 10 * Y),
        (cauchy, Y),
        (poisson, np.round(100 * np.exp(Y / 4))),
    ],
)
def test_a_lightgbm_style_function_that_diverges_gets_one_warning(derivatives, label):
    [message] = warnings_of({"objective": lightgbm_style(derivatives), "verbose": -1}, label)
    assert "has diverged" in message
    assert "@bj.loss" in message


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_a_group_objective_without_a_loss_is_told_to_attach_one(scale):
    [message] = warnings_of({"objective": with_totals}, scale * Y, 20, group=[50] * 40)
    assert "`with_totals` has diverged" in message
    assert "loss=" in message


@pytest.mark.parametrize(("objective", "label"), [("l2", Y), ("l1", Y), ("binary", CLASSES)])
def test_too_high_a_learning_rate_is_named(objective, label):
    [message] = warnings_of({"objective": objective, "learning_rate": 5}, label, 15)
    assert "learning_rate, which is 5" in message


def test_unchecked_newton_steps_are_named():
    [message] = warnings_of({"objective": pseudo_huber, "leaf_step": "newton"}, 10 * Y)
    assert "leaf_step" in message
    assert not warnings_of({"objective": pseudo_huber}, 10 * Y)


def test_steps_that_never_reach_the_labels_get_a_warning():
    params = {"objective": lightgbm_style(lambda raw, y: (np.sign(raw - y), ONES)), "verbose": -1}
    [message] = warnings_of(params, 1e5 + 1e4 * Y, 60)
    assert "has stalled" in message
    assert not warnings_of(params, 20 + Y, 60)  # slow, but a few hundred rounds get there


@pytest.mark.parametrize("weight", [None, ONES * (X[:, 3] > -1)])
@pytest.mark.parametrize(
    "grad",
    [
        lambda raw, y: np.clip(raw - np.log(y), -1, 1),
        lambda raw, y: np.where(np.exp(raw) < y, -0.9, 0.1),
    ],
)
def test_scores_on_their_way_to_the_labels_logarithm_have_not_stalled(grad, weight):
    params = {"objective": lightgbm_style(lambda raw, y: (grad(raw, y), ONES)), "num_leaves": 4}
    assert not stalls_of(params, np.exp(12 + Y / 4), 60, weight=weight)


def test_a_group_objective_is_told_of_a_stall_only_if_it_has_one():
    sign = bj.group_objective(lambda y, raw: (np.sign(raw - y), np.ones(len(y))))
    [message] = stalls_of({"objective": sign, "num_leaves": 4}, 1e5 + Y, 60)
    assert "has stalled" in message
    assert not stalls_of({"objective": sign, "num_leaves": 4}, np.log(1e5 + Y), 60)


def test_gradients_may_grow_as_rows_come_into_a_redescending_loss_s_range():
    def geman_mcclure(raw, y):
        weight = 1 / (1 + (raw - y) ** 2) ** 2
        return weight * (raw - y), weight

    params = {"objective": lightgbm_style(geman_mcclure), "min_sum_hessian_in_leaf": 0}
    assert not warnings_of(params, 100 + Y / 4, 80)


def test_cv_and_update_warn_too():
    params = {"objective": lightgbm_style(square_with_small_hessian)}
    with pytest.warns(UserWarning, match="has diverged"):
        bj.cv(params | {"metric": "l2"}, bj.Dataset(X, Y), 20, nfold=2)
    model = bj.Booster(params, bj.Dataset(X, Y))
    with pytest.warns(UserWarning, match="has diverged"):
        [model.update() for _ in range(20)]
    model = bj.Booster({"objective": "none"}, bj.Dataset(X, Y))
    with pytest.warns(UserWarning, match="has diverged"):
        [model.update(fobj=lightgbm_style(square_with_small_hessian)) for _ in range(20)]


def gaussian(preds, data):
    precision = np.exp(-2 * preds[:, 1])
    error = preds[:, 0] - data.get_label()
    grad = np.column_stack([error * precision, 1 - error**2 * precision])
    return grad, np.column_stack([precision, 2 * ONES])


@pytest.mark.parametrize(
    ("params", "label", "dataset"),
    [
        ({"learning_rate": 1.9}, Y, {}),
        ({"objective": "binary", "learning_rate": 1, "min_child_weight": 0}, CLASSES, {}),
        ({"objective": lightgbm_style(logistic), "learning_rate": 0.5}, CLASSES, {}),
        # The real labels are in the function, and far larger than the Dataset's.
        ({"objective": lambda preds, data: (preds - 1000 * Y, ONES)}, 0 * Y, {}),
        ({"objective": gaussian, "num_class": 2, "num_leaves": 4}, 1e-4 * Y, {}),
        ({"objective": "lambdarank", "learning_rate": 0.5}, CLASSES, {"group": [20] * 100}),
        ({"objective": with_totals}, Y, {"group": [5] * 400}),
    ],
)
def test_large_scores_of_a_sound_training_get_no_warning(params, label, dataset):
    assert not warnings_of(params | {"verbose": -1}, label, 200, **dataset)


def test_an_output_that_the_loss_ignores_is_named():
    @bj.loss(outputs=("mean", "log_sd", "shape"))
    def normal(y, raw):
        return raw[1] + 0.5 * ((y - raw[0]) / np.exp(raw[1])) ** 2

    [message] = warnings_of({"objective": normal}, rounds=5)
    assert "Output 2 ('shape') of `normal` has never moved" in message


def test_a_constant_label_column_gets_no_warning():
    assert not warnings_of({}, np.column_stack([Y, 0 * Y]), 5)
