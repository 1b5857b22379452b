"""Distributions and their metrics on a cluster."""

import numpy as np
import pytest
from clusters import spread

import boostjit as bj


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["weibull", "negative_binomial", "ordinal"])
def test_the_metrics_equal_those_of_one_machine(client, objective):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 3))
    y = 1.0 + rng.poisson(np.exp(X[:, 0].clip(-1, 1)))
    rows = {"X": X, "y": y, "weight": rng.integers(3, size=900)}
    if objective == "weibull":
        rows["extra"] = {"event": (X[:, 1] < 1) | (np.arange(900) < 450)}
    else:
        rows["init_score"] = rng.normal(size=900) / 4
    params = {"objective": objective, "metric": "nll,crps,rmse", "verbosity": 0}
    placed = spread(client, rows, [0.25, 0.5, 0.75])
    model = bj.dask.train(client, params, num_boost_round=5, valid_sets=[placed], **placed)
    data = bj.Dataset(rows.pop("X"), rows.pop("y"), **rows)
    alone = bj.train(params, data, 5, [data])
    assert model.best_score["training"] == pytest.approx(alone.best_score["training"])
