"""A fit uses the code and values of that moment, and compiles only when they have changed."""

import types

import numpy as np
import pytest
from numba.core import event

import boostjit as bj

# A notebook's first cell, and a later one that changes the gradient of `f` from 2 to 3.
CELLS = {
    "global": ("K = 2\ndef f(y, raw): return K * raw", "K = 3"),
    "helper": ("def g(x): return 2 * x\ndef f(y, raw): return g(raw)", "def g(x): return 3 * x"),
    "array": ("W = np.array([2.0])\ndef f(y, raw): return W[0] * raw", "W[0] = 3"),
    "attribute": ("class C: k = 2\nc = C()\ndef f(y, raw): return c.k * raw", "c.k = 3"),
    "jitted helper's global": (
        "import numba\nK = 2\ng = numba.njit(lambda x: K * x)\ng(1.0)\nf = lambda y, raw: g(raw)",
        "K = 3",
    ),
    "closure": ("f = (lambda k: lambda y, raw: k * raw)(2)", "f.__closure__[0].cell_contents = 3"),
    "list": ("W = [2]\ndef f(y, raw): return W[0] * raw", "W[0] = 3"),
    "default": ("g = lambda x, k=2: k * x\nf = lambda y, raw: g(raw)", "g = lambda x, k=3: k * x"),
    "module": ("module.k = 2\ndef f(y, raw): return module.k * raw", "module.k = 3"),
}
QUICK = ("global", "helper", "array", "closure")


@pytest.mark.parametrize(
    "what",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in CELLS],
)
def test_a_change_is_seen(what):
    notebook = {"np": np, "module": types.ModuleType("settings"), "__name__": "__main__"}
    first_cell, later_cell = CELLS[what]
    exec(first_cell, notebook)
    loss = bj.loss(notebook["f"])
    assert loss.grad_hess(0.0, 0.0)[0] == 2
    exec(later_cell, notebook)
    assert loss.grad_hess(0.0, 0.0)[0] == 3


def test_the_next_fit_uses_the_new_value():
    shift = 0.0
    loss = bj.loss(lambda y, raw: (y + shift - raw) ** 2)
    X, y = bj.datasets.load_tips()
    data = bj.Dataset(X, y)
    before = bj.train({"objective": loss}, data, 3).predict(X)
    shift = 5.0
    np.testing.assert_allclose(bj.train({"objective": loss}, data, 3).predict(X), before + 5)


@pytest.mark.slow
def test_a_jitted_function_sees_a_change():
    factor = 2.0
    function = bj.jit(lambda x: factor * x)
    assert function(1.0) == 2
    factor = 3.0
    assert function(1.0) == 3


def test_a_sweep_and_a_cell_that_is_run_again_compile_nothing():
    def cell():
        return bj.loss(lambda y, raw, k=1: (k if y > raw else 1) * (y - raw) ** 2)

    X, y = bj.datasets.load_tips()
    data = bj.Dataset(X, y)

    def mean_prediction(k):
        params = {"objective": cell().with_params(k=k)}
        return bj.train(params, data, 2, valid_sets=[data]).predict(X).mean()

    mean_prediction(2.0)
    with event.install_recorder("numba:compile") as compiles:
        means = [mean_prediction(k) for k in [1, 1.5, np.float32(2), *range(3, 20)]]
    assert not compiles.buffer
    assert (np.diff(means) > 0).all()
