"""Each new function is compared with its Python: once, quietly, and without false alarms."""

import copy
import math
import random
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error")
slow = pytest.mark.slow
rng = np.random.default_rng(0)
X = rng.normal(size=(500, 3))
Y = 2 * X[:, 0] + rng.normal(size=500)
DATA = bj.Dataset(X, Y, group=[50] * 10)

BIG = 10**10  # its square overflows 64 bits
WRAPPED = (BIG * BIG) % 2**64 / 1e20
SCALE = 2.0


def train(objective, data=DATA, **keywords):
    return bj.train({"objective": objective}, data, 2, valid_sets=[data], **keywords)


def overflows(y, raw):
    return BIG * BIG / 1e20 + 0 * raw


def test_the_error_shows_both_values_and_the_row():
    message = rf"`overflows` gives 1 as plain Python, but {WRAPPED:.8g} when compiled, at row \d+ "
    with pytest.raises(ValueError, match=message + r"\(label .*, raw score"):
        train(bj.loss(overflows))
    assert "as plain Python" in bj.loss(overflows).check().problems[0]


def overflows_for_one_row(y, raw):
    return (y - raw) ** 2 * (BIG * BIG / 1e20 if y == TOP_LABEL else 1.0)


def overflows_far_from_zero(y, raw):
    return (y - raw) ** 2 * (BIG * BIG / 1e20 if raw > 900 else 1.0)


TOP_LABEL = Y.max()


def test_a_rare_branch_is_reached():
    with pytest.raises(ValueError, match=rf"row {Y.argmax()} "):
        train(bj.loss(overflows_for_one_row))


@slow
def test_scores_near_the_labels_are_tried_even_after_check():
    loss = bj.loss(overflows_far_from_zero)
    assert loss.check()
    with pytest.raises(ValueError, match="as plain Python"):
        train(loss, bj.Dataset(X, Y + 1000))
    train(loss)
    assert not loss.check(raw=np.full(30, 1000.0))


def test_a_variable_that_one_branch_leaves_unset_is_refused():
    def late(y, raw):
        if y > raw:
            cost = 2.0
        return (1 + cost) * (y - raw) ** 2

    with pytest.raises(ValueError, match=r"UnboundLocalError \(.*'cost'.* at row"):
        train(bj.loss(late))


def l2(y, raw):
    return raw - y, 1.0


def group_l2(y, raw):
    return raw - y, np.ones_like(y)


@pytest.mark.parametrize(
    ("objective", "metric", "message"),
    [
        ("regression", bj.metric(overflows), "gives 1 as plain.*prediction"),
        (bj.objective(lambda y, raw: (raw - y, overflows(y, raw))), None, "a hessian of 1 as"),
        pytest.param(bj.objective(l2, loss=overflows), None, "gives 1 as plain", marks=slow),
        pytest.param(
            bj.group_objective(lambda y, raw: (overflows(y, raw), np.ones_like(y))),
            None,
            "a gradient of 1 as plain",
            marks=slow,
        ),
        pytest.param(
            bj.group_objective(group_l2, loss=lambda y, raw: overflows(y, raw).mean()),
            None,
            "gives 1 as plain",
            marks=slow,
        ),
    ],
)
def test_every_kind_of_function_is_compared(objective, metric, message):
    with pytest.raises(ValueError, match=message):
        train(objective, feval=metric)


@slow
def test_a_lightgbm_style_function_falls_back_on_python():
    def objective(preds, data):
        return BIG * BIG / 1e20 * (preds - data.get_label()), np.ones_like(preds)

    def metric(preds, data):
        return "one", BIG * BIG / 1e20, False

    with pytest.warns(UserWarning, match="It will run as plain Python") as caught:
        model = train(bj.jit(objective), feval=bj.jit(metric))
    assert len(caught) == 2
    np.testing.assert_array_equal(model.predict(X), train(objective).predict(X))
    assert model.best_score["training"]["one"] == 1


def count_python_calls(function, action):
    calls = []

    def record(frame, event, argument):
        if event == "call" and frame.f_code is function.__code__:
            calls.append(event)

    sys.setprofile(record)
    try:
        action()
    finally:
        sys.setprofile(None)
    return len(calls)


def test_an_unchanged_loss_is_compared_once_and_a_builtin_never():
    loss = bj.loss(lambda y, raw, k=1.25: k * (y - raw) ** 2)
    builtin = bj.objectives.huber
    assert count_python_calls(loss.function, lambda: train(loss)) > 0
    assert count_python_calls(loss.function, lambda: bj.cv({"objective": loss}, DATA, 2)) == 0
    assert count_python_calls(loss.function, lambda: train(loss.with_params(k=2))) > 0
    assert count_python_calls(builtin.function, lambda: train(builtin)) == 0


def test_a_jitted_helper_is_not_compiled_or_frozen():
    helper = numba.njit(lambda x: SCALE * x * x)
    train(bj.loss(lambda y, raw: helper(y - raw)))
    assert helper.signatures == []


@slow
def test_random_generators_are_left_alone():
    np.random.seed(0)  # noqa: NPY002
    random.seed(0)
    train(bj.objective(lambda y, raw: (raw - y + np.random.normal(), 1.0)))  # noqa: NPY002
    assert np.random.random() == np.random.RandomState(0).random()  # noqa: NPY002
    assert random.random() == random.Random(0).random()


@slow
def test_threads_that_share_a_new_loss_all_get_its_error():
    loss = bj.loss(lambda y, raw: overflows(y, raw) * (y - raw) ** 2)
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(train, loss) for _ in range(3)]
    assert all("as plain Python" in str(each.exception()) for each in futures)


@slow
def test_a_global_that_changes_during_training_is_no_disagreement():
    factor = 1.0

    def change(env):
        nonlocal factor
        factor = 2.0

    change.before_iteration = True
    metric = bj.metric(lambda y, prediction: factor)
    model = train("regression", feval=metric, callbacks=[change])
    assert model.best_score["training"]["lambda"] == 1


SINGLE = np.float32(0.1)
MIXER = numba.njit(lambda n: (n * 6364136223846793005 + 1442695040888963407) % 7)

# Correct losses in which rounding, cancellation or Python's own errors could look like a fault.
CORRECT = [
    lambda y, raw: -math.log(1 - math.tanh(abs(raw - y) + 15) + 1e-18),
    lambda y, raw: 1e12 * ((1 + ((raw - y) / 1e6) ** 2) ** 0.5 - 1),
    *(
        pytest.param(function, marks=slow)
        for function in [
            lambda y, raw: -math.log(1 - 1 / (1 + math.exp(-raw)) + 1e-300),
            lambda y, raw: math.log(1 + math.exp(raw)) - raw,
            lambda y, raw: (math.exp(1e-12 * (raw - y)) - 1) / 1e-12,
            lambda y, raw: ((abs(raw) + 1) ** 1e-11 - 1) / 1e-11,
            lambda y, raw: math.lgamma(abs(y) + 1e9 + raw**2) - math.lgamma(1e9 + raw**2),
            lambda y, raw: (np.exp(np.log(abs(raw))) - abs(raw)) * 1e9,
            lambda y, raw: math.exp(raw * 300) + math.sqrt(raw) + raw**0.3,
            lambda y, raw: (SINGLE * y - SINGLE * raw * (SINGLE * 10)) ** 2,
            lambda y, raw: int(math.log(abs(y) + 1e-300) / math.log(10)) * raw,
            lambda y, raw: (y % 0.1 + round(y, 1) + raw % 0.1 + raw // 0.1) * raw,
            lambda y, raw: (~(y > 0)) * raw,
            lambda y, raw: MIXER(int(y) % 5 + 2) * raw,
            lambda y, raw: max(0.0, np.log(raw)) + np.log(bj.math.norm_cdf(raw - y)),
        ]
    ),
]
LABELS = [Y, 1e6 + Y, 1e-9 * Y, 30 * Y, 10.0 ** (np.arange(500) % 9), np.arange(500) * 0.05]


@pytest.mark.parametrize("function", CORRECT)
def test_no_false_alarm(function):
    for labels in LABELS:
        assert "plain Python" not in repr(bj.loss(function).check(labels))


@slow
@pytest.mark.parametrize("name", bj.objectives.__all__)
def test_no_false_alarm_for_a_users_copy_of_a_builtin(name):
    objective = copy.copy(getattr(bj.objectives, name))
    original = objective.function
    objective.function = types.FunctionType(original.__code__, original.__globals__)
    objective.function.__defaults__ = original.__defaults__
    objective.function.__module__ = __name__
    assert "plain Python" not in repr(objective.check())


@slow
def test_the_order_of_ties_is_no_disagreement():
    @bj.group_objective
    def by_rank(y, raw):
        target = np.empty_like(y)
        target[np.argsort(y)] = np.arange(len(y))
        return raw - target - np.mean(raw[y > 9] if y.max() > 9 else raw), np.ones_like(y)

    model = train(by_rank, bj.Dataset(X, Y > 0, group=[50] * 10))
    assert model.num_trees() == 2
