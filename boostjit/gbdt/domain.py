"""Keeping out-of-bag rows inside the domain of a loss.

The support of a distribution such as the GEV moves with its parameters. A line search keeps the
in-bag rows inside it, but a leaf's step also moves the rows that sampling left out.
"""

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import Communicator
from boostjit.gbdt.gradients import OutputGradients
from boostjit.gbdt.scores import TreeWithRows, node_of_each_row
from boostjit.objectives.bound import LossError
from boostjit.objectives.losses import RowLoss
from boostjit.sampling.rows import OUT_OF_BAG

_MAX_HALVINGS = 30


def keep_out_of_bag_rows_finite(
    loss: RowLoss,
    grown: TreeWithRows,
    gradients: OutputGradients,
    learning_rate: float,
    comm: Communicator,
) -> None:
    """Shorten, in place, each step that would make an out-of-bag row's loss NaN or infinite."""
    steps = grown.tree.nodes["value"]
    rows = np.flatnonzero(gradients.sample.marks == OUT_OF_BAG)
    nodes = node_of_each_row(grown, loss.targets.num_rows)[rows]
    is_shortened = np.zeros(len(steps), bool)
    for _ in range(_MAX_HALVINGS):
        trial = np.ascontiguousarray(gradients.scores[:, rows])
        trial[gradients.output] += learning_rate * steps[nodes]
        leaves_domain = ~_is_finite(loss, rows, trial)
        # A shorter step is no help to a row that is outside already.
        suspects = rows[leaves_domain]
        leaves_domain[leaves_domain] = _is_finite(loss, suspects, gradients.scores[:, suspects])
        rows = rows[leaves_domain]
        nodes = nodes[leaves_domain]
        is_too_long = comm.allreduce(np.bincount(nodes, minlength=len(steps))) > 0
        if not is_too_long.any():
            break
        steps[is_too_long] *= 0.5
        is_shortened |= is_too_long
    # Gradients are huge at the edge, so a row goes at most halfway there.
    steps[is_shortened] *= 0.5


def _is_finite(loss: RowLoss, rows: Array, raw: Array) -> Array:
    """Return whether each row's loss is finite at `raw`. If one row raises, none is."""
    try:
        values = loss.take(rows, with_values=True).values(np.ascontiguousarray(raw))
    except LossError:
        return np.zeros(len(rows), bool)
    return np.asarray(np.isfinite(values))
