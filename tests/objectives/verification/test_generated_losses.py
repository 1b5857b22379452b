"""Randomly generated losses compile to what they mean in Python, and raise no false alarm."""

import math
import random

import numpy as np
import pytest

import boostjit as bj

GLOBALS = {"math": math, "np": np, "bj": bj, "D": 3, "HUGE": 10**20, "TABLE": (0.5, -2.0, 3.0)}
# For each type of expression, its leaves and its forms. {f}, {i} and {b} are subexpressions.
LEAVES = {
    "f": ["raw", "raw", "(y - raw)", "y", "a", "0.3", "-1.5"],
    "i": ["D", "-D", "2", "-7", "k", "int(y)", "round(y)", "math.floor(y)"],
    "b": ["True", "(y > 0)", "(raw < y)"],
}
FORMS = {
    "f": [
        *("({f} + {f})", "({f} - {i})", "({f} * {f})", "({b} * {f})", "({i} * {f})"),
        *("({f} / (1 + abs({f})))", "({i} / 4)", "({f} % 0.7)", "({f} // 0.7)", "(HUGE / 1e19)"),
        *("(10 ** -abs({i}))", "(2 ** ({i}))", "(3 ** (D * 15) / 1e21)", "(abs({f}) ** 1.5)"),
        *("(({f}) ** 2)", "((1 + abs({f})) ** ({i}))", "pow(2, -abs({i}))", "round({f}, 1)"),
        *("max({f}, {f})", "min({f}, {i})", "max({f}, math.nan)", "({f} if {b} else {i})"),
        *("math.exp(-abs({f}))", "math.log1p(abs({f}))", "math.tanh({f})", "math.cbrt({f})"),
        *("float(np.clip({f}, -1, 1))", "float(np.where({b}, {f}, {f}))", "math.fmod({f}, 0.7)"),
        *("float(bj.math.softplus({f}))", "TABLE[int({i}) % 3]", "({b} and {f})"),
        "sum([2**-j * {f} for j in range(3)])",
    ],
    "i": [
        *("({i} + {i})", "({i} * {b})", "({i} // 2)", "({i} % -3)", "(-{i})", "abs({i})"),
        *("({b} + {b})", "({b} - {b})", "(-{b})", "min({i}, {i})", "max({b}, {i})"),
    ],
    "b": ["({f} < {f})", "({i} == {i})", "(not {b})", "({b} or {b})", "({b} & {b})", "bool({i})"],
}


class Subexpressions(dict):
    """Gives `str.format_map` a new random expression for each field."""

    def __init__(self, rng, depth):
        self.rng = rng
        self.depth = depth

    def __missing__(self, kind):
        if self.depth == 0 or self.rng.random() < 0.15:
            return self.rng.choice(LEAVES[kind])
        return self.rng.choice(FORMS[kind]).format_map(Subexpressions(self.rng, self.depth - 1))


def compiled_values(loss, y, raw):
    """Return each row's compiled loss, which is the gradient of its product with another output."""
    product = bj.loss(lambda y, raw: loss(y, raw[0]) * raw[1], outputs=2)
    return product.grad_hess(y, np.c_[raw, np.ones_like(raw)])[0][:, 1]


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 80))]
)
def test_a_generated_loss(seed):
    body = "{f} + {f} * raw + {f}".format_map(Subexpressions(random.Random(seed), depth=3))
    function = eval(f"lambda y, raw, a=1.0, k=1: {body}", GLOBALS)
    y, raw = np.random.default_rng(seed).uniform(-4, 4, (2, 100))
    expected = [function(*row, a=0.25, k=-2) for row in zip(y.tolist(), raw.tolist(), strict=True)]
    got = compiled_values(bj.loss(function).with_params(a=0.25, k=-2), y, raw)
    np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-9, err_msg=body)
