"""The faster derivatives of built-in losses, against those of the functions as written."""

import numpy as np
import pytest

import boostjit as bj
from boostjit.data.targets import Targets
from boostjit.objectives.direct import with_direct_derivatives
from boostjit.objectives.objective import objective_spec

QUANTILES = bj.objectives.multi_quantile.with_params(quantiles=(0.05, 0.5, 0.7))


@pytest.mark.parametrize(
    ("objective", "num_outputs"), [(bj.objectives.multiclass, 20), (QUANTILES, 3)]
)
def test_the_derivatives_are_the_same(objective, num_outputs):
    rng = np.random.default_rng(0)
    label = rng.integers(num_outputs, size=301).astype(float)
    raw = rng.normal(size=(num_outputs, len(label))) * rng.choice([1, 30, 900], len(label))
    raw[:, :9] = label[:9]  # on the pinball loss's kink
    spec = objective_spec(objective)
    written = spec.make_loss(Targets(label), num_outputs)
    direct = with_direct_derivatives(spec, written)
    assert direct is not written

    expected = written.derivatives_or_nan(raw, range(num_outputs))
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(direct.derivatives_or_nan(raw, range(num_outputs)), expected)
