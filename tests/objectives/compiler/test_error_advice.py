"""The advice in a compile error is about what failed, whatever the line's variables are called."""

import numpy as np
import pytest

import boostjit as bj


def concatenates(y, raw):
    cdf = np.concatenate((np.zeros(1), np.exp(raw), np.ones(1)))
    return cdf[1]


def takes_differences(y, raw):
    pdf = np.diff(np.exp(raw))
    return pdf[0]


def adds_in_place(y, raw):
    total = np.zeros(2)
    total += np.exp(raw)
    return total[0]


softmax = {0: 1.0}


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (concatenates, r"no np.concatenate\(\(array, scores, array\).* Use lists"),
        (takes_differences, r"no diff\(scores\)\. @bj.loss can't follow"),
        (adds_in_place, r"`\+=`.*`a = a \+ b`"),
        (lambda y, raw: softmax[0] * raw[0], "is a dict. Use plain variables"),
    ],
)
def test_the_advice_fits_the_failure(function, advice):
    with pytest.raises(TypeError, match=advice) as caught:
        bj.loss(function, outputs=2).grad_hess(0.0, [0.0, 0.0])
    assert "bj.math.norm_cdf" not in str(caught.value)
