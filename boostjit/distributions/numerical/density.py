"""A loss, read as the log density of each of some rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from boostjit._jit import Array
from boostjit.data.targets import Targets, read_only
from boostjit.distributions.family import Support
from boostjit.objectives.bound import BoundFunction, LossError
from boostjit.objectives.links import apply_inverse_link
from boostjit.objectives.spec import ObjectiveSpec

# A constant that the loss adds to the density, as in −log(pdf + 1e-12), is called its *floor*. It
# only guards the logarithm if it is this far below the peak, in log density.
MIN_FLOOR_DROP = 7.0


@dataclass(frozen=True)
class Density:
    """The densities of a block of rows, up to a factor for each row."""

    objective: ObjectiveSpec
    function: BoundFunction  # the compiled loss
    support: Support
    raw: Array  # (outputs, rows)
    extra: Mapping[str, Array]  # each (rows,)
    # (rows,): the logarithm of the floor, or −inf if there is none.
    log_floor: Array | None = None

    @classmethod
    def compile(
        cls, objective: ObjectiveSpec, support: Support, raw: Array, extra: Mapping[str, Array]
    ) -> Self:
        no_rows = read_only(np.empty(0))
        targets = Targets(no_rows, extra=dict.fromkeys(extra, no_rows))
        function = objective.make_value_function(targets, len(raw))
        assert isinstance(function, BoundFunction)
        function.compile()
        return cls(objective, function, support, raw, extra)

    @property
    def num_rows(self) -> int:
        return int(self.raw.shape[1])

    def with_rows(self, raw: Array, extra: Mapping[str, Array]) -> Self:
        return replace(self, raw=raw, extra=extra)

    def exact_log(self, y: Array, rows: Array | slice = slice(None)) -> Array:
        """Return minus the loss, and −inf for NaN. The last axis of `y` follows `rows`."""
        repeats = y.size // max(1, y.shape[-1])
        extra = {name: read_only(np.tile(each[rows], repeats)) for name, each in self.extra.items()}
        raw = np.ascontiguousarray(np.tile(self.raw[:, rows], repeats))
        try:
            loss = self.function.with_targets(Targets(y.ravel(), extra=extra)).values(raw)
        except LossError as error:
            raise LossError(
                f"{error} That is a trial label: to find a distribution, the loss is evaluated all "
                f"over the support {self.objective.support!r}. Return math.inf where a label is "
                "impossible."
            ) from error.__cause__
        return np.fmax(-loss, -np.inf).reshape(y.shape)

    def log(self, y: Array, rows: Array | slice = slice(None)) -> Array:
        """Return the log density to integrate, which leaves out the floor and any single pole."""
        values = self.exact_log(y, rows)
        if self.log_floor is not None:
            values = np.fmax(values + np.log(-np.expm1(self.log_floor[rows] - values)), -np.inf)
        values[values == np.inf] = -np.inf
        return values

    def predictions(self) -> Array:
        return apply_inverse_link(self.objective.link_for(len(self.raw)), self.raw)

    def likely_modes(self) -> Array:
        """Return the labels at which a peak is most likely, of shape (labels, rows).

        They are the numbers that the loss is given, since a peak's location is usually one of them.
        """
        params = [each for each in self.objective.params.values() if isinstance(each, int | float)]
        constants = [np.full(self.num_rows, float(each)) for each in params]
        return np.vstack([self.predictions(), np.exp(self.raw), *self.extra.values(), *constants])
