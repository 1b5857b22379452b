"""Fixed random offsets to the training scores, for a loss that is 0/0 where scores are equal.

A correlation or a Sharpe ratio ignores the scale of the scores. Without jitter it would be
undefined at the start, and the first tree would count in full, whatever the learning rate. With
it, the trees add up gradually, as they do under any other loss. The model never includes it.
"""

import math
from typing import NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._jit.random import advance_key, random_key, uniforms
from boostjit._parallel import Communicator

# The jitter's range is at least this share of the scores' standard deviation. That bounds the
# hessians of a group whose rows the trees can't tell apart.
_MIN_SHARE = 0.1
# A jitter that fades is halved whenever the scores' standard deviation has grown by this share of
# its initial range.
_STD_PER_HALVING = 0.6


class Jitter(NamedTuple):
    """The offsets are `noise` times a range, which follows from the scores alone."""

    noise: Array  # (rows,): from −½ to ½
    initial_range: float
    fades: bool  # whether it shrinks as the scores grow, because their scale matters to the loss

    def range_at(self, scores: Array, comm: Communicator) -> float:
        """Return the range for these scores. It changes rarely, and only by factors of 2."""
        count = comm.total_rows(len(scores))
        sums = comm.allreduce(np.array([scores.sum(), np.einsum("i,i", scores, scores)]))
        std = math.sqrt(max(0.0, sums[1] / count - (sums[0] / count) ** 2))
        relative = std / self.initial_range
        if not 0 < relative < math.inf:
            return self.initial_range
        num_halvings = int(relative / _STD_PER_HALVING) if self.fades else 0
        exponent = max(-num_halvings, math.floor(math.log2(_MIN_SHARE * relative)))
        return math.ldexp(self.initial_range, exponent)


def row_noise(num_rows: int, comm: Communicator) -> Array:
    """Return a fixed random number from −½ to ½ for each of this worker's training rows."""
    key = random_key("group jitter")
    parts = [
        uniforms(advance_key(key, rows.start + rows.offset), rows.stop - rows.start)
        for rows in comm.row_ranges(num_rows)
    ]
    return np.asarray(np.concatenate(parts) - 0.5)
