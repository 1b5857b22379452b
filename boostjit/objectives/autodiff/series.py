"""Loops over `Jet`s: series and continued fractions that are summed until they converge.

The derivatives are summed along with the value, so they are exact in every argument, even where no
formula for them is known, as for the shape of the incomplete gamma function.
"""

from collections.abc import Callable, Sequence

from numba.core import cgutils

from boostjit.objectives.autodiff.dual import Jet
from boostjit.objectives.autodiff.symbols import Symbol

# A term below this share of the sum ends a series.
_NEGLIGIBLE = 1e-17
# The incomplete gamma and beta functions take about 9·√shape terms, so this serves shapes of 1e10.
_MAX_STEPS = 1e6


def repeat(
    step: Callable[..., Sequence[Jet]],
    state: Sequence[Jet],
    *,
    as_long_as: Callable[..., Symbol],
    inputs: Sequence[Jet] = (),
) -> list[Jet]:
    """Emit `while as_long_as(n, *state): state = step(n, *state)`, where n counts from 1.

    Return the last state. It has derivatives only if one of `inputs` has.
    """
    anchor = state[0].value
    builder = anchor.builder
    num_members = 1 if all(each.is_constant for each in inputs) else 3

    def members(jet: Jet) -> list[Symbol]:
        return [anchor.lift(each) for each in (jet.value, jet.first, jet.second)[:num_members]]

    counter = cgutils.alloca_once_value(builder, anchor.lift(1).ir)
    slots = [[cgutils.alloca_once_value(builder, each.ir) for each in members(j)] for j in state]
    test, body, end = (builder.append_basic_block(name) for name in ("test", "body", "end"))
    builder.branch(test)

    builder.position_at_end(test)
    n = anchor.wrap(builder.load(counter))
    current = [Jet(*(anchor.wrap(builder.load(slot)) for slot in each)) for each in slots]
    builder.cbranch((as_long_as(n, *current) & (n < _MAX_STEPS)).ir, body, end)

    builder.position_at_end(body)
    for jet, jet_slots in zip(step(n, *current), slots, strict=True):
        for member, slot in zip(members(jet), jet_slots, strict=True):
            builder.store(member.ir, slot)
    builder.store((n + 1).ir, counter)
    builder.branch(test)

    builder.position_at_end(end)
    return current


def series(ratio: Callable[[Symbol], Jet], inputs: Sequence[Jet], *, is_needed: Symbol) -> Jet:
    """Return 1 + t₁ + t₂ + …, where tₙ = tₙ₋₁·ratio(n). Unless it `is_needed`, return 1 at once."""

    def add_term(n: Symbol, total: Jet, term: Jet) -> tuple[Jet, Jet]:
        term = term * ratio(n)
        return total + term, term

    one = inputs[0].lift(1)
    total, _ = repeat(
        add_term,
        (one, one),
        as_long_as=lambda n, total, term: is_needed & _matters(term, total),
        inputs=inputs,
    )
    return total


def continued_fraction(
    start: Jet,
    coefficients: Callable[[Symbol], tuple[Jet, Jet]],
    inputs: Sequence[Jet],
    *,
    is_needed: Symbol,
) -> Jet:
    """Return 1/(start + a₁/(b₁ + a₂/(b₂ + …))), where (aₙ, bₙ) = coefficients(n).

    Steed's method sums the differences of successive approximations. They are products, so they
    fall to 0 and not to the level of rounding error.
    """

    def add_term(n: Symbol, total: Jet, term: Jet, ratio: Jet) -> tuple[Jet, Jet, Jet]:
        a, b = coefficients(n)
        scaled = a * ratio
        ratio = 1 / (b + scaled)
        term = -term * scaled * ratio
        return total + term, term, ratio

    first = 1 / start
    total, _, _ = repeat(
        add_term,
        (first, first, first),
        as_long_as=lambda n, total, term, ratio: is_needed & _matters(term, total),
        inputs=inputs,
    )
    return total


def _matters(term: Jet, total: Jet) -> Symbol:
    """Return whether a term changes the sum or its derivatives. A NaN doesn't."""
    size = abs(term.value) + abs(term.first) + abs(term.second)
    return size > _NEGLIGIBLE * abs(total.value)
