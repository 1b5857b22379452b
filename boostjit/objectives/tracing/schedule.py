"""Ordering a graph's buffers into steps, and fusing the loops that can run together."""

from typing import Any, NamedTuple

from boostjit.objectives.tracing.graph import (
    Buffer,
    Combine,
    Expr,
    Loop,
    Node,
    Position,
    Scan,
    Table,
    postorder,
)

# Loops over one domain, none of which reads another's result; or one scan.
Step = list[Any]


class Schedule(NamedTuple):
    """The steps that compute a function of one group."""

    data_steps: list[Step]  # those that don't depend on the scores, and so run only once
    score_steps: list[Step]
    tables: list[Table]
    result: Buffer


def make_schedule(value: Expr) -> Schedule:
    """Return the steps that compute one number."""
    result = Loop.of((), (), (), value, Combine.SET)
    nodes = postorder([result])

    # A buffer's depth is the length of the longest chain of buffers that it waits for.
    depths: dict[Node, int] = {}
    steps: dict[Any, Step] = {}
    for node in nodes:
        waits_for = [each for each in node.inputs if each.reads_scores == node.reads_scores]
        is_computed = isinstance(node, Loop | Scan)
        depths[node] = max(map(depths.__getitem__, waits_for), default=0) + is_computed
        if is_computed:
            key = (node.reads_scores, depths[node], _fusion_key(node))
            steps.setdefault(key, []).append(node)

    ordered = sorted(steps.values(), key=lambda step: depths[step[0]])
    return Schedule(
        data_steps=[step for step in ordered if not step[0].reads_scores],
        score_steps=[step for step in ordered if step[0].reads_scores],
        tables=[node for node in nodes if isinstance(node, Table)],
        result=result,
    )


def _fusion_key(buffer: Node) -> Any:
    """Return what buffers must share to be one step. A loop that can't vectorise stays apart."""
    if not isinstance(buffer, Loop):
        return buffer
    is_scatter = not all(isinstance(each, Position) for each in buffer.target)
    return buffer.domain, is_scatter or buffer.combine is Combine.MAX
