"""Applying a family's formulas to any number of rows, in blocks and on several threads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit._warn import warn
from boostjit.distributions import catalog
from boostjit.distributions.family import Family, Support
from boostjit.objectives.links import Link
from boostjit.objectives.objective import Objective, objective_spec

_MAX_BLOCK_VALUES = 1 << 17  # in a block's result, which bounds its time and its memory

# Takes a block's distributions and its rows. Returns an array of shape (rows,) or (width, rows).
Formula = Callable[[Family, slice], Array]


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Rows with their raw scores, and the objective that makes distributions of those."""

    objective: Objective
    raw: Array  # (outputs, rows) float64
    extra: Mapping[str, Array]  # the columns that the objective reads, each (rows,) float64
    num_threads: int

    @property
    def num_rows(self) -> int:
        return int(self.raw.shape[1])

    @property
    def link(self) -> Link:
        return objective_spec(self.objective).link_for(len(self.raw))

    @property
    def support(self) -> Support:
        return catalog.support_of(objective_spec(self.objective), len(self.raw))

    def take(self, rows: Any) -> Self:
        """Return the rows that a slice or an array of positions selects."""
        extra = {name: column[rows] for name, column in self.extra.items()}
        return replace(self, raw=self.raw[:, rows], extra=extra)

    def apply(self, formula: Formula, width: int = 1) -> Array:
        """Return the results of `formula` for all rows, in the shape (rows, width)."""
        result = np.empty((self.num_rows, width))
        if not result.size:
            return result
        maker = catalog.family_maker(objective_spec(self.objective), self.raw, self.extra)
        is_inaccurate = np.zeros(self.num_rows, bool)

        def apply_to_block(start: int, stop: int) -> None:
            rows = slice(start, stop)
            block = self.take(rows)
            with np.errstate(all="ignore"):
                family = maker.make(block.raw, block.extra)
                result[rows] = np.atleast_2d(formula(family, rows)).T
                is_inaccurate[rows] = family.find_inaccurate()

        block_rows = max(1, min(maker.block_rows, _MAX_BLOCK_VALUES // width))
        with ThreadPool(self.num_threads) as pool:
            pool.map_ranges(apply_to_block, self.num_rows, block_rows)
        if is_inaccurate.any():
            warn(
                f"The density of `{self.objective.name}` couldn't be integrated accurately for "
                f"{describe_rows(is_inaccurate)}, so those results are approximate or NaN. Check "
                "that the loss is a negative log density, which must fall off in the tails, on "
                f"the support {self.objective.support!r}. A narrow peak is found most surely if "
                "its location is an output."
            )
        return result


def describe_rows(mask: Array) -> str:
    """Return how many rows a mask selects, and the first of them."""
    return f"{mask.sum():,} of {len(mask):,} rows (the first is row {mask.argmax()})"
