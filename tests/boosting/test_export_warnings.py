"""An export warns of dropping conformal scores, unless a preset made them unasked."""

import pytest
import tables

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, Y = tables.numbers(300)
COUNTS = abs(Y).round()
DATA = bj.Dataset(X[:200], COUNTS[:200])


@pytest.mark.slow
def test_the_presets_own_scores_are_dropped_silently():
    model = bj.train({"objective": "poisson", "preset": "accurate"}, DATA, 5)
    text = model.model_to_string()
    assert '"conformal"' in text
    for each in (model, bj.Booster(model_str=text)):
        each.to_onnx()
        each.to_lightgbm()


@pytest.mark.parametrize(
    "params",
    [{"objective": "poisson"}, pytest.param({"preset": "accurate"}, marks=pytest.mark.slow)],
)
def test_scores_that_were_asked_for_are_dropped_with_a_warning(params):
    model = bj.train(params, DATA, 5).conformalize(X[200:], COUNTS[200:])
    for export in (model.to_onnx, model.to_lightgbm):
        with pytest.warns(UserWarning, match="can't hold conformal scores"):
            export()
