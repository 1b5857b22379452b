"""The second-order objective: what a leaf is worth, and what a split gains."""

from boostjit._jit import Record, helper, inline
from boostjit.tree.fixed_point import Scale
from boostjit.tree.records import Rules

# A gain this small beside the parent's score is rounding error.
_NOISE = 1e-14


@inline
def _shrink(grad: float, l1: float) -> float:
    return grad - min(max(grad, -l1), l1)


@inline
def newton_step(grad: float, hess: float, l2: float, rules: Rules) -> float:
    """Return the w that minimises Gw + ½(H + λ)w² + α|w|, within ±max_delta_step."""
    if not hess + l2 > 0:
        return 0.0
    return min(max(-_shrink(grad, rules.l1) / (hess + l2), -rules.max_step), rules.max_step)


@inline
def leaf_score(grad: float, hess: float, l2: float, rules: Rules) -> float:
    """Return twice the fall in that objective: G²/(H + λ) without α and max_delta_step."""
    step = newton_step(grad, hess, l2, rules)
    return -step * (2 * _shrink(grad, rules.l1) + (hess + l2) * step)


@inline
def node_score(node: Record, rules: Rules, scale: Scale) -> float:
    return leaf_score(node.grad * scale.grad_unit, node.hess * scale.hess_unit, rules.l2, rules)


@inline
def gain_to_beat(node: Record, rules: Rules, scale: Scale) -> float:
    return max(rules.min_gain, _NOISE * node_score(node, rules, scale))


@helper
def offer(
    best: Record,
    node: Record,
    feature: int,
    left_grad: int,
    left_hess: int,
    left_count: int,
    l2: float,
    rules: Rules,
    scale: Scale,
) -> bool:
    """Make this split the `best` if it is allowed and better; the caller then says where it cuts.

    Of equal gains the lowest feature wins, and within a feature the first one offered.
    """
    hess, other_hess = left_hess * scale.hess_unit, (node.hess - left_hess) * scale.hess_unit
    if min(left_count, node.count - left_count) < rules.min_rows:
        return False
    if min(hess, other_hess) < rules.min_hess:
        return False
    children = leaf_score(left_grad * scale.grad_unit, hess, l2, rules) + leaf_score(
        (node.grad - left_grad) * scale.grad_unit, other_hess, l2, rules
    )
    gain = children - node_score(node, rules, scale)
    if not (gain > best.gain or (gain == best.gain and feature < best.feature)):
        return False
    best.gain, best.feature = gain, feature
    best.left_grad, best.left_hess, best.left_count = left_grad, left_hess, left_count
    return True
