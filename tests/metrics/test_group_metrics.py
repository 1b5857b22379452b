"""`@bj.group_metric`, and a group loss as a metric, against plain Python."""

import pickle

import numpy as np
import pytest
import tables
from scipy import stats

import boostjit as bj

SIZES = [30, 5, 165, 100]
PARTS = np.split(np.arange(300), np.cumsum(SIZES)[:-1])


@bj.group_metric
def wape(y, prediction):
    return np.sum(np.abs(y - prediction)) / np.sum(np.abs(y))


@bj.group_metric(higher_is_better=True)
def spearman(y, prediction):
    return stats.spearmanr(y, prediction)[0]


@bj.group_metric
def weighted_error(y, prediction, weight):
    return np.average(np.abs(y - prediction), weights=weight)


@bj.group_loss(link="log")
def raw_mean(y, raw):
    return raw.mean()


def scores(feval, y=None, params=None, **per_row):
    X, labels = tables.numbers(300)
    data = bj.Dataset(X, np.exp(labels / 3) if y is None else y, group=SIZES, **per_row)
    model = bj.train({"objective": "gamma"} | (params or {}), data, 5, [data], feval=feval)
    return model.best_score["training"], data.get_label(), model.predict(X)


def test_a_metric_sees_predictions_and_a_loss_raw_scores():
    found, y, prediction = scores([wape, pickle.loads(pickle.dumps(spearman)), raw_mean])
    for function, seen in [
        (wape, prediction),
        (spearman, prediction),
        (raw_mean, np.log(prediction)),
    ]:
        expected = np.mean([function(y[rows], seen[rows]) for rows in PARTS])
        assert found[function.name] == pytest.approx(expected, rel=1e-12)


def test_a_metric_that_cannot_be_compiled_runs_as_python():
    @bj.group_metric
    def kendall(y, prediction, weight, sign=-1):
        prediction *= sign  # which must not reach the model's scores
        return stats.kendalltau(y, prediction * weight)[0]

    weight = 1.0 + np.arange(300) % 2
    found, y, prediction = scores([kendall, wape], weight=weight)
    expected = [stats.kendalltau(y[rows], -(prediction * weight)[rows])[0] for rows in PARTS]
    assert found["kendall"] == pytest.approx(np.mean(expected))
    assert found["wape"] == scores(wape, weight=weight)[0]["wape"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, p: y.tolist()[20], r"IndexError .* 5 row\(s\) .* row 30 \(test_group_metrics"),
        (lambda y, p: y - p, "must return one number, but gave array"),
        (lambda y, p: None, "must return one number, but gave None"),
    ],
)
def test_a_faulty_metric_names_its_group(function, message):
    with pytest.raises(ValueError, match=message):
        scores(bj.group_metric(function))


def test_groups_count_by_their_mean_weight_unless_the_function_takes_the_weights():
    weight = np.arange(300) % 7 * np.repeat([1.0, 5, 2, 3], SIZES)
    found, y, prediction = scores([wape, weighted_error], weight=weight)
    parts = [rows[weight[rows] > 0] for rows in PARTS]
    values = [wape(y[rows], prediction[rows]) for rows in parts]
    means = [weight[rows].mean() for rows in parts]
    assert found["wape"] == pytest.approx(np.average(values, weights=means))
    errors = [weighted_error(y[rows], prediction[rows], weight[rows]) for rows in parts]
    assert found["weighted_error"] == pytest.approx(np.mean(errors))


def test_undefined_groups_are_left_out_with_one_warning():
    y = np.arange(1.0, 301)
    y[PARTS[1]] = 3
    with pytest.warns(UserWarning, match="NaN on 1 of 4 groups.* row 30") as warnings:
        found, y, prediction = scores(spearman, y)
    assert len(warnings) == 1
    expected = np.mean([spearman(y[PARTS[k]], prediction[PARTS[k]]) for k in (0, 2, 3)])
    assert found["spearman"] == pytest.approx(expected)


def test_equal_predictions_count_as_a_random_order():
    found, _, _ = scores(spearman, params={"min_data_in_leaf": 300})
    assert abs(found["spearman"]) < 0.4


def test_early_stopping_follows_the_direction():
    X, y = tables.numbers(600)
    valid = bj.Dataset(X[300:], y[300:])
    params = {"metric": "none", "early_stopping_round": 3, "learning_rate": 0.5, "verbose": -1}
    model = bj.train(params, bj.Dataset(X[:300], y[:300]), 200, [valid], feval=spearman)
    assert model.best_score["valid_0"]["spearman"] == model.history.to_numpy().max()


def test_a_model_with_several_outputs_is_refused():
    with pytest.raises(ValueError, match="one score for each row, but the model has 3"):
        scores(wape, params={"objective": "multi_quantile"})
