"""Group losses and metrics on a cluster, against one machine."""

import numpy as np
import pytest
import tables
from clusters import spread

import boostjit as bj

LOSSES = {
    "correlation": lambda y, raw: -np.corrcoef(y, raw)[0, 1],
    "absolute": lambda y, raw: np.abs(y - raw).mean(),
    "totals": lambda y, raw: np.sum((y - raw) ** 2) + 50 * (y - raw).sum() ** 2,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LOSSES)
def test_the_model_and_its_metrics_are_those_of_one_machine(client, name):
    X, y = tables.numbers(1000)
    group_id = np.arange(1000) // 50
    X[:, 0] = group_id
    weight = 1.0 + group_id % 3
    params = {"objective": bj.group_loss(LOSSES[name]), "num_leaves": 7}
    feval = bj.group_metric(lambda y, prediction: np.abs(y - prediction).max())

    data = bj.Dataset(X, y, weight=weight, group_id=group_id)
    alone = bj.train(params, data, 6, [data], feval=feval)
    placed = spread(client, {"X": X, "y": y, "weight": weight, "group_id": group_id}, (0.2, 0.7))
    sets = [(placed["X"], placed["y"])]
    model = bj.dask.train(client, params, num_boost_round=6, valid_sets=sets, feval=feval, **placed)
    np.testing.assert_allclose(model.predict(X), alone.predict(X), rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(model.history, alone.history, rtol=1e-6)
