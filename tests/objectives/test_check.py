import math

import pytest

import boostjit as bj


def square(y, raw):
    return (raw - y) ** 2


@bj.objective(loss=square)
def adjustable(y, raw, slope=2.0, bend=2.0, tilt=0.0):
    return slope * (raw - y), bend + tilt * raw


def test_right_derivatives_pass():
    report = adjustable.check()
    assert report
    assert "Newton's step" in repr(report)
    assert "stays finite" in repr(report)


@pytest.mark.parametrize(
    ("params", "finding"),
    [
        ({"slope": 1.0, "bend": 1.0}, "gradient is 0.5 times"),
        ({"slope": -2.0}, "gradient is -1 times"),
        ({"bend": 1.0}, "hessian is 0.5 times"),
        ({"tilt": 0.1}, "at row 0"),
        ({"slope": math.nan}, "aren't finite"),
    ],
)
def test_wrong_derivatives_fail(params, finding):
    report = adjustable.check(**params)
    assert not report
    assert finding in report.problems[0]


def test_a_larger_hessian_is_only_noted():
    report = adjustable.check(bend=4.0)
    assert report
    assert "hessian is 2 times" in repr(report)


def test_curvature_and_overflow_are_reported():
    report = repr(bj.loss(lambda y, raw: math.log1p((y - math.exp(raw)) ** 2)).check())
    assert "leaves will be searched" in report
    assert "overflows at a raw score of 700" in report


@pytest.mark.slow
# XE-NDCG's gradient is corrected for the hessian's entries between rows, so it is no derivative.
@pytest.mark.parametrize("name", [name for name in bj.objectives.__all__ if name != "rank_xendcg"])
def test_builtins_pass(name):
    # Nor is a gradient that is normalised, along with its hessian.
    params = {
        key: False
        for key in getattr(bj.objectives, name).params
        if "rank_" in key and "norm" in key
    }
    assert getattr(bj.objectives, name).check(**params)
