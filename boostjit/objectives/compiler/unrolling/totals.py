"""Checking `.sum()` and `.mean()` of a single number, in a loss that was written for all rows.

`-logpdf(y, raw).sum()` means the same for one row, since the rows' losses are added up anyway.
`np.sqrt(errors.mean())` doesn't. So a total may only be scaled, shifted, or added to another.
"""

import numpy as np

from boostjit.objectives.compiler.errors import NUMBER_AS_ARRAY, Mistake
from boostjit.objectives.compiler.unrolling.graph import INPUT, Node, mean_of_rows, sum_of_rows

_ONE_ROW = "row"


def check_totals(nodes: list[Node], is_per_row: tuple[bool, ...]) -> None:
    """Refuse any other use of a total. `is_per_row` has an item for each argument."""
    # What each node depends on: nothing, one row, or one kind of total.
    sources: dict[Node, object] = {}
    for node in nodes:
        varying = [sources[each] for each in node.operands if sources[each] is not None]
        if node.operation == INPUT:
            sources[node] = _ONE_ROW if is_per_row[node.detail[0]] else None
        elif set(varying) <= {_ONE_ROW}:
            is_total = node.operation in (sum_of_rows, mean_of_rows)
            sources[node] = (node.operation if is_total else _ONE_ROW) if varying else None
        elif len(set(varying)) == 1 and _is_linear(node, len(varying), sources):
            sources[node] = varying[0]
        else:
            raise Mistake(*NUMBER_AS_ARRAY)


def _is_linear(node: Node, num_varying: int, sources: dict[Node, object]) -> bool:
    if node.operation is np.multiply:
        return num_varying == 1
    if node.operation is np.divide:
        return sources[node.operands[1]] is None
    if node.operation is np.where:
        return sources[node.operands[0]] is None
    return node.operation in (np.add, np.subtract, np.negative)
