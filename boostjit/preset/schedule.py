"""How the final model is trained on all rows: its members, their learning rates and their rounds.

The *total rate* of a training is its number of rounds times its learning rate.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from boostjit.preset.averaging import Member
from boostjit.preset.budget import TimeBudget
from boostjit.preset.members import MemberSearch, Pick
from boostjit.preset.tuning import ENCODING, LEAF_COUNTS, FreeSettings, total_rate_for

_TARGET_ROUNDS = 500  # of one member, with one output
_LIGHT_ROUNDS = 200
_MAX_ROUNDS = 10_000
_MIN_LEARNING_RATE = 0.025
MAX_LEARNING_RATE = 0.2
_MAX_CHOSEN_RATE = 0.1  # where the number of rounds is free too
_MEMBER_COUNTS = (4, 2)  # the largest that fits the budget is used, or else 1
_ROW_TREE_BUDGET = 3e8  # rows times trees, over all members

# The same for `preset="best"`, whose many members each need less smoothing of their own.
_BEST_TARGET_ROUNDS = 350
_BEST_MEMBER_COUNT = 8
_BEST_ROW_TREE_BUDGET = 4e8
_ROWS_PER_TREE = 20_000  # what a tree costs beside its rows, in rows
_SHARED_OUTPUT_COST = 0.25  # what each output adds to the cost of a shared tree, in trees
_MAX_LEAVES = 1.5e6


class Schedule(NamedTuple):
    params: dict[str, Any]  # those that the preset chose
    members: list[Member]  # the averaged models

    @property
    def rounds(self) -> int:
        """The number of rounds of all members together."""
        return sum(member.rounds for member in self.members)

    @property
    def derived(self) -> frozenset[str]:
        """The groups of derived columns that some member uses."""
        return frozenset().union(*(member.derived for member in self.members))


def make_schedule(
    free: FreeSettings, chosen: dict[str, Any], total_rate: float, num_rows: int, num_outputs: int
) -> Schedule:
    """Choose a learning rate, and as many members as are affordable, to reach `total_rate`."""
    learning_rate = min(_MAX_CHOSEN_RATE, total_rate * math.sqrt(num_outputs) / _TARGET_ROUNDS)
    chosen = ENCODING | chosen | {"learning_rate": _usable_rate(learning_rate)}
    rounds = _count_rounds(free, chosen, total_rate)
    row_trees = num_rows * rounds * num_outputs
    num_members = next((n for n in _MEMBER_COUNTS if n * row_trees <= _ROW_TREE_BUDGET), 1)
    variations = _vary_members(free, [chosen["num_leaves"]] * num_members, num_rows)
    return Schedule(free.select(chosen), [Member(each, rounds) for each in variations])


def make_varied_schedule(
    free: FreeSettings,
    chosen: dict[str, Any],
    search: MemberSearch,
    num_rows: int,
    num_outputs: int,
    max_members: int | None = None,
) -> tuple[Schedule, list[Pick]] | None:
    """Plan as many of the search's picks as are affordable. Return None if it has no picks."""
    all_picks = search.select(max_members or _BEST_MEMBER_COUNT)
    if not all_picks:
        return None
    for count in range(len(all_picks), 0, -1):
        picks = all_picks[:count]
        leaves = [(chosen | pick.candidate.params)["num_leaves"] for pick in picks]
        variations = _vary_members(free, leaves, num_rows)
        members = [
            _member_for(free, pick, variation, num_outputs)
            for pick, variation in zip(picks, variations, strict=True)
        ]
        rate = {"learning_rate": free.apply(members[0].params).learning_rate}
        schedule = Schedule(free.select(ENCODING | chosen | rate), members)
        if _is_affordable(schedule, free, num_rows, num_outputs):
            break
    return schedule, picks


def _is_affordable(schedule: Schedule, free: FreeSettings, num_rows: int, num_outputs: int) -> bool:
    """Tell whether the training is within the limits on work and on the model's size."""
    row_trees = num_leaves = 0.0
    for member in schedule.members:
        settings = free.apply(schedule.params | member.params)
        num_trees = member.rounds * num_outputs
        is_shared = settings.multi_strategy == "multi_output_tree"
        cost_in_trees = member.rounds + _SHARED_OUTPUT_COST * num_trees if is_shared else num_trees
        row_trees += (num_rows + _ROWS_PER_TREE) * cost_in_trees
        num_leaves += num_trees * min(settings.num_leaves, LEAF_COUNTS[-1])
    return row_trees <= _BEST_ROW_TREE_BUDGET and num_leaves <= _MAX_LEAVES


def _member_for(
    free: FreeSettings, pick: Pick, variation: dict[str, Any], num_outputs: int
) -> Member:
    candidate = pick.candidate
    total_rate = total_rate_for(pick.outcome.rounds, candidate.search_rate)
    learning_rate = total_rate * math.sqrt(num_outputs) / _BEST_TARGET_ROUNDS
    learning_rate = _usable_rate(learning_rate, highest=candidate.search_rate)
    params = free.select(candidate.params | {"learning_rate": learning_rate}) | variation
    return Member(params, _count_rounds(free, params, total_rate), candidate.derived)


def make_light_schedule(free: FreeSettings, chosen: dict[str, Any], total_rate: float) -> Schedule:
    """Plan one member and few rounds, for a stage that only refines a model."""
    learning_rate = min(_MAX_CHOSEN_RATE, total_rate / _LIGHT_ROUNDS)
    chosen = ENCODING | chosen | {"learning_rate": _usable_rate(learning_rate)}
    return Schedule(free.select(chosen), [Member({}, _count_rounds(free, chosen, total_rate))])


def schedule_for_rounds(
    free: FreeSettings, chosen: dict[str, Any], total_rate: float, rounds: int
) -> Schedule:
    """Choose the learning rate with which one member nears `total_rate` in so many rounds."""
    chosen = ENCODING | chosen | {"learning_rate": _usable_rate(total_rate / rounds)}
    return Schedule(free.select(chosen), [Member({}, rounds)])


def with_member_rounds(schedule: Schedule, free: FreeSettings, max_rounds: float) -> Schedule:
    """Return a schedule whose members have at most so many rounds, at higher learning rates."""
    members = []
    for member in schedule.members:
        if member.rounds > max_rounds:
            rate = free.apply(schedule.params | member.params).learning_rate
            rounds = max(1, int(max_rounds))
            faster = _usable_rate(rate * member.rounds / rounds, max(rate, MAX_LEARNING_RATE))
            params = member.params | free.select({"learning_rate": faster})
            member = member._replace(params=params, rounds=rounds)
        members.append(member)
    rate = free.apply(schedule.params | members[0].params).learning_rate
    return Schedule(schedule.params | free.select({"learning_rate": rate}), members)


def fit_to_budget(
    schedule: Schedule, free: FreeSettings, budget: TimeBudget, share: float = 1.0
) -> Schedule:
    """Return a schedule that takes at most a `share` of the time left for one training.

    Learning rates rise first, as far as that costs little accuracy. Then members are dropped.
    """
    if not budget.is_limited:
        return schedule
    seconds = share * budget.seconds_for_one_training
    may_change_rate = "learning_rate" in free
    for count in range(len(schedule.members) if budget.knows_speed else 1, 0, -1):
        kept = schedule._replace(members=schedule.members[:count])
        if budget.knows_speed and budget.seconds_to_train(count, kept.rounds) <= seconds:
            return kept
        longest = max(kept.members, key=lambda member: member.rounds)
        total_rate = longest.rounds * free.apply(kept.params | longest.params).learning_rate
        affordable = budget.affordable_rounds(count, seconds)
        if may_change_rate and total_rate <= affordable * _MAX_CHOSEN_RATE:
            break
    # The estimate is cautious, and training stops on time anyway, so a lone member gets more.
    needed = total_rate / MAX_LEARNING_RATE if may_change_rate else longest.rounds
    return with_member_rounds(kept, free, max(affordable, needed))


def _count_rounds(free: FreeSettings, params: dict[str, Any], total_rate: float) -> int:
    return min(math.ceil(total_rate / free.apply(params).learning_rate), _MAX_ROUNDS)


def _usable_rate(learning_rate: float, highest: float = MAX_LEARNING_RATE) -> float:
    """Clip a learning rate to a sensible range, and round it to two digits."""
    clipped = min(max(learning_rate, _MIN_LEARNING_RATE), highest)
    return float(f"{clipped:.2g}")


def _vary_members(
    free: FreeSettings, num_leaves: list[int], num_rows: int
) -> Iterator[dict[str, Any]]:
    """Yield each member's own settings, given the number of leaves that it would have.

    Their bins get coarser, which puts thresholds in different places and so smooths a model of few
    rows. Every other member has larger trees on a smaller sample.
    """
    seed = free.apply({}).seed
    fewest_bins = min(max(num_rows / 128, 23), 200)  # about 128 rows in each of the coarsest bins
    for index, max_bin in enumerate(np.geomspace(255, fewest_bins, len(num_leaves))):
        variation: dict[str, Any] = {"max_bin": round(max_bin)}
        if index % 2:
            variation["bagging_fraction"] = 0.6
            variation["num_leaves"] = min(2 * num_leaves[index], LEAF_COUNTS[-1])
        yield free.select(variation) | {"seed": seed + index}
