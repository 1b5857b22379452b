"""A bound call passes every kind of argument as Numba's own dispatcher would."""

from typing import NamedTuple

import numpy as np
import pytest

from boostjit._jit.calls import ThreadCall, UnsupportedArgumentError
from boostjit._jit.decorators import compile_lazily
from boostjit._parallel import ThreadPool


class Mixed(NamedTuple):
    flag: bool
    nothing: None
    matrix: np.ndarray
    pair: tuple
    number: float


@compile_lazily
def describe(thread, mixed, empty, out):
    out[thread, 0] = mixed.flag
    out[thread, 1] = mixed.matrix[1, 2] + mixed.matrix.size
    out[thread, 2] = mixed.pair[0] * mixed.pair[1]
    out[thread, 3] = mixed.number + thread + len(empty)
    return mixed.flag


def test_arguments_arrive_whole_and_may_change_their_values_and_types():
    matrix = np.arange(24.0).reshape(4, 6)
    first = Mixed(True, None, matrix, (-(2**40), 0.5), -0.25)
    changes = [{}, {"flag": False, "number": np.inf}, {"matrix": matrix.T}, {"matrix": matrix[1:]}]
    call = ThreadCall(describe)
    out = np.zeros((2, 4))
    expected = out.copy()
    with ThreadPool(2) as pool:
        for change in changes:
            mixed = first._replace(**change)
            assert pool.call(call.bind(2, mixed, (), out)) == mixed.flag
            for thread in range(2):
                describe(thread, mixed, (), expected)
            np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("value", ["text", 2**63, np.float32(1), [1]], ids=repr)
def test_other_values_are_refused(value):
    with pytest.raises(UnsupportedArgumentError):
        ThreadCall(describe).bind(1, value)
