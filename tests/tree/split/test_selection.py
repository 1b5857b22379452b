"""Sorting the smallest keys, against NumPy's stable sort."""

import numpy as np
import pytest

from boostjit._jit.decorators import compile_lazily
from boostjit.tree.split import selection

KEYS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size) ** 5,
    "ties": lambda rng, size: rng.integers(-2, 3, size) * 1.0,
    "all equal": lambda rng, size: np.full(size, 7.0),
    "infinite": lambda rng, size: rng.choice([-np.inf, -1.0, 0.0, 2.0, np.inf], size),
}


@compile_lazily
def sort_smallest(out, count, items, keys, sign, kept_items, kept_keys):
    selection.sort_smallest(out, count, items, keys, sign, kept_items, kept_keys)


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize("kind", KEYS)
def test_the_smallest_come_first_and_ties_keep_their_order(kind, sign):
    rng = np.random.default_rng(0)
    for size in (0, 1, 5, 16, 17, 49, 130, 2000):
        items = rng.permutation(size)
        keys = KEYS[kind](rng, size)
        for count in {min(size, each) for each in (0, 1, 32, 500)}:
            out, kept_items = np.zeros((2, size + selection.PADDING), np.int64)
            sort_smallest(out, count, items, keys, sign, kept_items, np.zeros(len(out)))
            expected = items[np.argsort(sign * keys, kind="stable")]
            np.testing.assert_array_equal(out[:count], expected[:count])
