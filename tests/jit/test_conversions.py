"""Conversions by halves must equal the processor's own, or models would differ between machines."""

import numpy as np
import pytest

from boostjit._jit import conversions
from boostjit._jit.decorators import compile_lazily


def on_each(convert, values, dtype):
    def loop(values, out):
        for i in range(len(values)):
            out[i] = convert(values[i])

    out = np.empty(len(values), dtype)
    compile_lazily(loop, fastmath={"reassoc", "nsz"})(values, out)  # the boldest caller's flags
    return out


def integers_of_every_size():
    rng = np.random.default_rng(0)
    drawn = rng.integers(-(2**63), 2**63, 50_000) >> rng.integers(64, size=50_000)
    near_powers = np.add.outer(1 << np.arange(63), np.arange(-1100, 1100)).ravel()
    return np.concatenate([drawn, near_powers, -near_powers, [-(2**63), 2**63 - 1]])


@pytest.mark.parametrize("name", ["float_by_halves", "to_float"])
def test_an_integer_becomes_the_nearest_float(name):
    values = integers_of_every_size()
    floats = on_each(getattr(conversions, name), values, np.float64)
    np.testing.assert_array_equal(floats, values.astype(np.float64))


@pytest.mark.parametrize("name", ["integer_by_halves", "to_nearest_integer"])
def test_a_float_becomes_the_nearest_integer_and_ties_go_to_even(name):
    values = np.multiply.outer(integers_of_every_size(), [0.5, 0.25, 0.3, 1e-300]).ravel()
    integers = on_each(getattr(conversions, name), values, np.int64)
    np.testing.assert_array_equal(integers, np.rint(values).astype(np.int64))
