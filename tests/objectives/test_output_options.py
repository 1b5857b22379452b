"""Choosing an output by name or by position."""

import pytest

import boostjit as bj


@pytest.mark.parametrize(
    ("output", "kind"), [("sigmaa", ValueError), (2, ValueError), (0.5, TypeError)]
)
def test_a_wrong_output_raises_the_error_that_lightgbm_scripts_catch(output, kind):
    with pytest.raises(bj.basic.LightGBMError, match="must be 'mu', 'sigma' or from 0") as caught:
        bj.loss(lambda y, raw: raw[0], outputs=("mu", "sigma"), constant=[output])
    assert isinstance(caught.value, kind)
