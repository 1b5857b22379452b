"""With many outputs, one compile serves any number of them, and a round's cost is linear."""

import math

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import boostjit as bj
from boostjit.objectives import one_vs_rest
from boostjit.objectives.bound import BoundFunction, LossError
from boostjit.objectives.compiler.program import Program

X = np.random.default_rng(0).normal(size=(1000, 2))
RANKS = X[:, 0].argsort().argsort()


def classes(count):
    return bj.Dataset(X, RANKS * count // len(X))


@bj.loss(outputs="classes", link="softmax")
def cross_entropy(y, raw):
    return bj.math.logsumexp(raw) - raw[int(y)]


@bj.metric
def top_probability(y, prediction):
    return max(prediction)


def train_with_metrics(objective, count):
    data = classes(count)
    params = {"objective": objective, "metric": ["multi_logloss", "multi_error"]}
    return bj.train(params, data, 1, valid_sets=[data], feval=top_probability)


def train_quantiles(count):
    quantiles = np.linspace(0.1, 0.9, count).tolist()
    bj.train({"objective": "multi_quantile", "quantiles": quantiles}, bj.Dataset(X, X[:, 0]), 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "train",
    [
        lambda count: train_with_metrics("multiclass", count),
        lambda count: train_with_metrics("multiclassova", count),
        lambda count: train_with_metrics(cross_entropy, count),
        lambda count: bj.train({}, bj.Dataset(X, np.tile(X[:, :1], count)), 1),
        train_quantiles,
    ],
    ids=["multiclass", "multiclassova", "own loss", "2-D label", "multi_quantile"],
)
def test_another_number_of_outputs_needs_no_new_loop(train, monkeypatch):
    loops = []
    compile_loop = Program.compile_loop

    def record(*args):
        loops.append(compile_loop(*args))
        return loops[-1]

    monkeypatch.setattr(Program, "compile_loop", record)
    train(40)
    first = {loop: len(loop.signatures) for loop in loops}
    train(41)
    assert first
    assert {loop: len(loop.signatures) for loop in loops} == first


@pytest.mark.parametrize("count", [17, 210, 1000])
def test_derivatives_match_the_formulas(count):
    raw = np.random.default_rng(1).normal(size=(3, count))
    y = np.array([0, 5, count - 1])
    one_hot = np.eye(count)[y]
    cases = (
        (bj.objectives.multiclass, softmax(raw, axis=1), count / (count - 1)),
        (bj.objectives.multiclassova, expit(raw), 1),
        (cross_entropy, softmax(raw, axis=1), 1),
    )
    for objective, p, factor in cases:
        grad, hess = objective.grad_hess(y, raw)
        np.testing.assert_allclose(grad, p - one_hot, rtol=1e-11)
        np.testing.assert_allclose(hess, factor * p * (1 - p), rtol=1e-11)


def test_metrics_match_their_definitions():
    model = train_with_metrics("multiclass", 40)
    p = model.predict(X)
    y = classes(40).get_label()
    [scores] = model.best_score.values()
    assert scores["multi_logloss"] == pytest.approx(log_loss(y, p))
    at_least_as_likely = p >= p[np.arange(len(y)), y.astype(int), None]  # a tie is an error
    assert scores["multi_error"] == pytest.approx(np.mean(at_least_as_likely.sum(axis=1) > 1))
    assert scores["top_probability"] == pytest.approx(p.max(axis=1).mean())


def loops_and_indexes(y, raw):
    total = raw[-1] * max(raw) + sum(raw) ** 2
    for k, score in enumerate(raw):
        total += k * math.sin(score)
    return total


def uses_numpy(y, raw):
    return np.log(np.exp(raw).sum()) + np.mean(np.array(raw) ** 2)


def needs_a_tuple(y, raw):
    return bj.math.logsumexp((0.0,) + raw[1:])  # noqa: RUF005


@pytest.mark.slow
@pytest.mark.parametrize("function", [loops_and_indexes, uses_numpy, needs_a_tuple])
def test_many_scores_still_behave_as_a_tuple(function):
    raw = np.random.default_rng(2).normal(size=18)
    shifts = 1e-6 * np.eye(18)
    changes = [function(0, tuple(raw + each)) - function(0, tuple(raw - each)) for each in shifts]
    grad, _ = bj.loss(function, outputs=18).grad_hess(0.0, raw)
    np.testing.assert_allclose(grad[0], np.array(changes) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("label", [20, -21])
def test_an_index_out_of_range_is_an_error(label):
    with pytest.raises(LossError, match="IndexError"):
        bj.loss(cross_entropy, outputs=20).grad_hess(label, np.zeros(20))


@pytest.mark.parametrize("objective", ["multiclass", "multiclassova"])
def test_a_round_reads_a_number_of_scores_that_is_linear_in_the_classes(objective, monkeypatch):
    counts = []
    run = BoundFunction.run

    def count_scores(self, raw, grad, hess, output, start, stop):
        counts.append(len(raw) * (stop - start))
        run(self, raw, grad, hess, output, start, stop)

    monkeypatch.setattr(BoundFunction, "run", count_scores)
    bj.train({"objective": objective, "learning_rate": 0.5}, classes(200), 1)
    assert sum(counts) < 10 * 200 * len(X)


@pytest.mark.slow
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "multiclass"},
        {"objective": "multiclassova"},
        {"objective": "multiclassova", "scale_pos_weight": 5},
    ],
)
def test_searching_one_class_against_the_rest_gives_the_same_model(params, monkeypatch):
    weight = np.random.default_rng(3).uniform(0.5, 2, len(X))
    data = bj.Dataset(X, classes(40).get_label(), weight=weight)
    params = params | {"learning_rate": 0.5}
    found = bj.train(params, data, 3).predict(X, raw_score=True)
    monkeypatch.setattr(one_vs_rest, "_MAX_DIRECT_CLASSES", 40)
    np.testing.assert_array_equal(found, bj.train(params, data, 3).predict(X, raw_score=True))
