"""Each worker compares a loss with its Python on its own rows, without waiting for the others."""

import numpy as np
import pytest
import tables
from clusters import assert_same, spread, train_both

import boostjit as bj


@pytest.mark.slow
def test_a_disagreement_on_one_worker_is_raised_and_the_cluster_goes_on(client):
    big = 10**10  # its square overflows 64 bits
    loss = bj.loss(lambda y, raw: (y - raw) ** 2 * (big * big / 1e20 if y == 77 else 1.0))
    X, y = tables.numbers(1200)
    placed = spread(client, {"X": X, "y": np.append(y[:-1], 77)}, (1 / 3, 2 / 3))
    with pytest.raises(ValueError, match=r"as plain Python.*label 77"):
        bj.dask.train(client, {"objective": loss}, **placed)
    # Two workers have already passed this loss, so only the third compares it again.
    assert_same(*train_both(client, {"objective": loss}, X, y))
