"""Our equivalents of SciPy's functions and distributions have its values, tails included."""

import inspect
import itertools

import numpy as np
import pytest
from scipy import special, stats

from boostjit.objectives.special.continuous import CONTINUOUS
from boostjit.objectives.special.discrete import DISCRETE
from boostjit.objectives.special.functions import FUNCTIONS
from boostjit.objectives.special.lookup import equivalent

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

REAL = [-30.5, -7.3, -1.5, -0.2, -1e-9, 0.0, 1e-12, 0.004, 0.6, 1.0, 2.5, 9.0, 26.0, 140.0]
POSITIVE = [1e-4, 0.3, 1.0, 2.0, 7.5, 40.0, 130.0, 3000.0]
UNIT = [-0.1, 0.0, 1e-300, 1e-20, 0.01, 0.3, 0.5, 0.5 + 1e-9, 0.8, 1 - 1e-12, 1.0, 1.1]
COUNTS = [0, 1, 2, 5, 40]
ARGUMENTS = {
    "logit ndtri erfinv erfcinv": [UNIT],
    "exprel entr erf erfc erfcx digamma gamma rgamma loggamma factorial i0 i1 i0e i1e": [REAL],
    "expit log_expit gammaln ndtr log_ndtr softplus": [REAL],
    "huber pseudo_huber rel_entr kl_div xlogy xlog1py": [REAL, REAL],
    "boxcox boxcox1p": [POSITIVE, [-2, -1e-9, 0, 1e-3, 0.5]],
    "inv_boxcox inv_boxcox1p": [[-0.4, 0, 0.3], [-2, -1e-9, 0, 1e-3, 0.5]],
    "beta betaln": [[*POSITIVE, 1e12], POSITIVE[:5]],
    "poch binom comb": [POSITIVE, COUNTS],
    "polygamma": [COUNTS[:4], [*POSITIVE, -2.3]],
    "gammainc gammaincc": [POSITIVE, [-1, 0, *POSITIVE, np.inf]],
    "betainc betaincc": [POSITIVE, POSITIVE, UNIT],
    "stdtr": [POSITIVE[1:], [-np.inf, *REAL[:4], 0, *REAL[7:], np.inf]],
    "iv ive": [[-1, 0, 0.5, 1, 2, 9], REAL],
}
SHAPES = {"p": [0.02, 0.6, 1.5], "n": [1, 12], "c": [-0.3, 0.0, 1e-3, 0.4, 2.0]}


def grid(*axes):
    return np.array(list(itertools.product(*axes)), float).T


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "axes"), [(name, axes) for names, axes in ARGUMENTS.items() for name in names.split()]
)
def test_special_functions(name, axes):
    if not hasattr(special, name):
        pytest.skip("this SciPy is older than the function")
    arguments = grid(*axes)
    expected = getattr(special, name)(*arguments)
    is_pole = (arguments[0] == 0) & (name in ("digamma", "gamma"))
    found = FUNCTIONS[name](*arguments)
    np.testing.assert_allclose(found[~is_pole], expected[~is_pole], rtol=1e-9, atol=1e-250)


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTINUOUS | DISCRETE)
def test_distributions_inside_and_outside_their_support(name):
    family = (CONTINUOUS | DISCRETE)[name]
    shapes = [SHAPES.get(shape, [-1.0, 0.7, 3.0, 25.0]) for shape in family.shapes]
    for method, function in family.methods.items():
        points = [-1.0, 0.0, 1.0, 2.0, 3.0, 13.0] if family.is_discrete else [-6, -0.4, 0, 0.3, 9]
        placement = [[0.0, 1.0]] if family.is_discrete else [[0.0, -0.5], [-1.0, 0.8, 2.1]]
        arguments = grid([0.001, 0.3, 0.9, 2] if method == "ppf" else points, *shapes, *placement)
        keywords = dict(zip(inspect.signature(function).parameters, arguments, strict=True))
        expected = getattr(getattr(stats, name), method)(**keywords)
        found = function(**keywords)
        if "p" in keywords:  # above the support, SciPy doesn't check the parameters
            expected[keywords["p"] > 1] = np.nan
        # SciPy takes the logarithm of some probabilities after they have underflowed.
        is_known = ~(np.isneginf(expected) & np.isfinite(found) & (found < -30))
        np.testing.assert_allclose(
            found[is_known], expected[is_known], rtol=1e-8, atol=1e-14, err_msg=method
        )


@pytest.mark.parametrize(
    ("frozen", "method", "point"),
    [
        (stats.norm(1, scale=2), "logsf", 0.3),
        (stats.multivariate_normal([0, 1], [[2, 0.5], [0.5, 1]]), "logpdf", [0.3, -1]),
        (stats.multivariate_t([0, 1], [[2, 0.5], [0.5, 1]], df=3), "pdf", [0.3, -1]),
        (stats.dirichlet([0.5, 2, 3]), "logpdf", [0.2, 0.3, 0.5]),
        (stats.multinomial(6, [0.2, 0.3, 0.5]), "logpmf", [1, 0, 5]),
        (stats.dirichlet_multinomial([0.5, 2, 3], 6), "pmf", [1, 0, 5]),
    ],
)
def test_frozen_distributions_and_their_methods(frozen, method, point):
    expected = getattr(frozen, method)(point)
    assert getattr(equivalent(frozen), method)(point) == pytest.approx(expected, rel=1e-12)
    assert equivalent(getattr(frozen, method))(point) == pytest.approx(expected, rel=1e-12)
