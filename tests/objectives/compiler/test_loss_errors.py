"""Each mistake gets a short message with its cause and its cure."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import boostjit as bj

X = np.arange(100.0)[:, None]
Y = np.arange(100.0) % 3
SERIES = pd.Series([1.0])
ARRAY = np.ones(3)


def train(objective, y=Y, params=None, **fields):
    return bj.train({"objective": objective} | (params or {}), bj.Dataset(X, y, **fields), 5)


def imports(y, raw):
    import statistics

    return statistics.fmean([raw, y])


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda y, raw: special.struve(1, raw), r"special\.struve\(1, raw\)"),
        (lambda y, raw: stats.rice.logpdf(y, raw), "rice"),
        (lambda y, raw: -special.log_softmax(raw) * y, "one row at a time"),
        (lambda y, raw: missing(raw), "`missing` is not defined"),  # noqa: F821
        (lambda y, raw: SERIES[0] * raw, "extra="),
        (lambda y, raw: ARRAY[y] * raw, r"int\(y\)"),
        (lambda y, raw: raw[0], "only with outputs="),
        (lambda y, raw: raw / len(y), "single number"),
        (lambda y, raw: np.sqrt(((y - raw) ** 2).mean()), "one row at a time"),
        (lambda y, raw: (y - raw).sum() * raw.sum(), "one row at a time"),
        (lambda y, raw: ((y - raw) ** 2).mean() + raw.sum(), "one row at a time"),
        (lambda y, raw: (y - raw).std(), "one row at a time"),
        (lambda y, raw: (raw - y, 1.0), "use @bj.objective"),
        (lambda y, raw: raw if y else None, "on every path"),
        (imports, "Import at the top"),
    ],
)
def test_code_that_cannot_compile(function, advice):
    with pytest.raises(TypeError, match=advice) as caught:
        train(bj.loss(function))
    assert len(str(caught.value)) < 400
    assert caught.value.__suppress_context__


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda pred, y: 0, "swapped"),
        (lambda y, t: 0, "swapped"),
        (lambda y_pred, y_true: 0, "swapped"),
        (lambda x, label: 0, "swapped"),
        (lambda preds, data: 0, "LightGBM-style"),
        (lambda y: 0, "must name each"),
        (lambda y, raw, **rest: 0, "must name each"),
        ("log", "Options go by keyword"),
    ],
)
def test_a_wrong_signature_fails_at_once(function, advice):
    for decorator in (bj.loss, bj.objective, bj.group_objective, bj.metric):
        with pytest.raises(TypeError, match=advice):
            decorator(function)


@pytest.mark.parametrize(
    "options", [{"link": "probit"}, {"link": "softmax"}, {"outputs": 0}, {"outputs": "many"}]
)
def test_wrong_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        bj.loss(lambda y, raw: raw, **options)


@pytest.mark.parametrize(
    ("objective", "advice"),
    [
        (bj.objective(lambda a, b: (a - b, 1.0)), "may be swapped"),
        (bj.loss(lambda y, raw: -((y - raw) ** 2)), "check its sign"),
        (bj.loss(lambda y, raw: raw), "Check its sign"),
        (bj.loss(lambda y, raw: (raw > 0) != y), "must change gradually"),
        (bj.loss(lambda y, raw, exposure: raw), "extra={'exposure'"),
    ],
)
def test_a_loss_that_cannot_be_learnt(objective, advice):
    with pytest.raises(ValueError, match=advice):
        train(objective, X[:, 0])


def test_a_nan_names_the_round_and_the_row_in_the_callers_table():
    @bj.objective
    def brittle(y, raw):
        return (math.nan if y == 70 and raw > 50 else raw - y), 1.0

    with pytest.raises(ValueError, match=r"round 2: .* row 70 \(label 70, raw score 5\d\.\d+\)"):
        train(brittle, X[:, 0], weight=X[:, 0] != 3)


def raises(y, raw):
    if y == 2:
        raise ValueError("no twos")
    return (y - raw) ** 2


@pytest.mark.parametrize(
    ("function", "cause"),
    [(raises, "no twos"), (lambda y, raw: ARRAY[int(y) + 1] * (y - raw) ** 2, "IndexError")],
)
def test_an_exception_names_the_row(function, cause):
    with pytest.raises(
        ValueError, match=rf"round 1: .*{cause}.* row 2 \(label 2, raw score 0.99\)"
    ):
        train(bj.loss(function))


@pytest.mark.parametrize(
    ("objective", "y", "params", "advice"),
    [
        ("poison", Y, {}, "Did you mean 'poisson'"),
        ("binary", Y, {}, "0 or 1, but row 2"),
        ("poisson", -Y, {}, "0 or more, but row 1"),
        ("multiclass", Y, {"num_class": 2}, "from 0 to 1"),
        ("multiclass", Y / 2, {}, "whole numbers"),
        ("regression", Y, {"num_class": 3}, "Remove num_class"),
        ("quantile", Y, {"alpha": 1.5}, "between 0 and 1"),
        ("quantile", np.c_[Y, Y], {}, "one label per row"),
        ("multi_quantile", Y, {"quantiles": [0.9, 0.1]}, "ascending"),
        ("focal", Y > 0, {"gamma": 1}, r"with_params\(gamma=1\).*min_gain_to_split"),
        ("regression", Y, {"scale_pos_weight": 2}, "no effect"),
        ("lambdarank", Y, {}, "group="),
        ("aft", Y + 1, {}, "event"),
    ],
)
def test_misused_builtins(objective, y, params, advice):
    with pytest.raises(ValueError, match=advice):
        train(objective, y, params)


def test_an_unknown_parameter_lists_the_known_ones():
    with pytest.raises(TypeError, match="it has: gamma, alpha"):
        bj.objectives.focal.with_params(beta=1)


@pytest.mark.parametrize(
    ("function", "options", "cure"),
    [
        (lambda y, p: -np.log(np.clip(p if y else 1 - p, 1e-7, 1)), {"link": "logit"}, "sigmoid"),
        (lambda y, mean: mean - y * math.log(mean), {"link": "log"}, "math.exp"),
        (lambda y, p: -math.log(p[int(y)]), {"link": "softmax", "outputs": "classes"}, "logsumexp"),
    ],
)
def test_a_loss_that_takes_the_raw_score_for_the_prediction(function, options, cure):
    with pytest.raises(ValueError, match=f"still sees the raw score.*{cure}"):
        train(bj.loss(**options)(function), Y % 2)
