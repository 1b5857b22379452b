"""Probabilities, quantiles and expectations from a block's finished panels."""

import numpy as np

from boostjit._jit import Array
from boostjit.distributions.family import LEVEL_TOLERANCE
from boostjit.distributions.numerical import polynomials
from boostjit.distributions.numerical.panels import Partition, largest_by

_MAX_RELATIVE_ERROR = 1e-5  # of the probability and of the moment, by their estimated errors


class Integral:
    """The normalised distributions of a block's rows.

    Attributes
    ----------
    log_total : ndarray of shape (rows,)
        The logarithm of the integral of exp(−loss). NaN if there is none, as are all results then.
    """

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._axis = partition.axis
        self._panels = panels = partition.panels
        self._num_rows = len(partition.axis.centre)
        # Each row's first panel, and then the end.
        self._starts = np.searchsorted(panels.row, np.arange(self._num_rows + 1))

        self.log_total = self._find_log_total()
        self._lower = partition.lower.divided_by(self.log_total)
        self._upper = partition.upper.divided_by(self.log_total)
        self._values = panels.values * np.exp(panels.log_scale - self.log_total[panels.row])
        self._mass = polynomials.totals(panels.rule, self._values)

    def _find_log_total(self) -> Array:
        _, panels, lower, upper, _ = self._partition
        shift = largest_by(panels.row, panels.log_scale, self._num_rows)
        scale = np.exp(panels.log_scale - shift[panels.row])
        inside = self._by_row(polynomials.totals(panels.rule, panels.values) * scale)
        tails = [lower.divided_by(shift), upper.divided_by(shift)]
        log_total = shift + np.log(inside + tails[0].mass + tails[1].mass)
        is_proper = np.isfinite(log_total) & ~tails[0].is_improper & ~tails[1].is_improper
        return np.where(is_proper, log_total, np.nan)

    def find_inaccurate(self, order: int) -> Array:
        """Return a mask of the rows whose probability, or moment of `order`, may be inaccurate."""
        panels = self._panels
        centre = self._axis.centre
        is_inaccurate = np.isnan(self.log_total) | self._partition.is_doubtful
        for index, power in enumerate((0, order)):
            log_total = self.log_total[panels.row]
            total = self._by_row(np.exp(panels.log_total[index] - log_total))
            error = self._by_row(np.exp(panels.log_error[index] - log_total))
            for tail in (self._lower, self._upper):
                moment = np.abs(tail.without_atom().moment(centre, power))
                total += np.abs(tail.moment(centre, power))
                error += np.where(moment > 0, moment * tail.relative_error(power), 0.0)
            is_inaccurate |= np.isfinite(total) & (error > _MAX_RELATIVE_ERROR * total)
        return np.asarray(is_inaccurate)

    # Sums over each row's panels

    def _by_row(self, per_panel: Array) -> Array:
        return np.bincount(self._panels.row, per_panel, self._num_rows)

    def _as_table(self, per_panel: Array, fill: float) -> tuple[Array, Array]:
        """Return an array with a line for each row's panels, and each panel's column in it."""
        row = self._panels.row
        column = np.arange(len(row)) - self._starts[row]
        table = np.full((self._num_rows, column.max() + 1), fill)
        table[row, column] = per_panel
        return table, column

    def _mass_before(self) -> Array:
        """Return the probability below each panel."""
        table, column = self._as_table(self._mass, 0.0)
        shifted = np.column_stack([self._lower.mass, table])
        return np.asarray(shifted.cumsum(axis=1)[self._panels.row, column])

    def _mass_after(self) -> Array:
        """Return the probability above each panel, summed from above to keep its precision."""
        table, column = self._as_table(self._mass, 0.0)
        shifted = np.column_stack([table[:, 1:], self._upper.mass])
        return np.asarray(shifted[:, ::-1].cumsum(axis=1)[:, ::-1][self._panels.row, column])

    def _split_at(self, y: Array, values: Array) -> tuple[Array, Array]:
        """Return the panels' integral of `values` over the labels up to `y`, and over the rest."""
        panels = self._panels
        position = self._axis.position(y)
        num_started = self._by_row(panels.left <= position[panels.row]).astype(np.intp)
        own = self._starts[:-1] + np.maximum(num_started - 1, 0)  # the panel that holds y
        fraction = np.clip((position - panels.left[own]) / panels.width[own], 0, 1)
        totals = polynomials.totals(panels.rule, values)
        partial = polynomials.partial_totals(panels.rule[own], values[:, own], fraction)
        partial = np.where(fraction < 1, partial, totals[own])
        offset = np.arange(len(totals)) - own[panels.row]
        below = self._by_row(np.where(offset < 0, totals, 0.0)) + partial
        above = self._by_row(np.where(offset > 0, totals, 0.0)) + (totals[own] - partial)
        return below, above

    # Results

    def probabilities(self, y: Array) -> tuple[Array, Array]:
        """Return the probabilities of a label of at most `y`, and of one above it."""
        below, above = self._split_at(y, self._values)
        below += self._lower.mass
        above += self._upper.mass
        in_lower = (y < self._lower.edge) & (self._lower.mass > 0)
        in_upper = (y > self._upper.edge) & (self._upper.mass > 0)
        beyond = np.where(in_lower, self._lower.mass_beyond(y), self._upper.mass_beyond(y))
        return (
            np.select([in_lower, in_upper], [beyond, 1 - beyond], below),
            np.select([in_lower, in_upper], [1 - beyond, beyond], above),
        )

    def quantiles(self, q: Array) -> Array:
        """Return the quantiles at the levels `q`. Both have the shape (levels, rows)."""
        panels = self._panels
        level = q * (1 - LEVEL_TOLERANCE)
        before = self._mass_before()
        own = self._last_panel_below(before, level)
        fraction = polynomials.invert(panels.rule, self._values, own, level - before[own])
        labels = self._axis.label(panels.left[own] + fraction * panels.width[own])
        labels = np.where(level <= self._lower.mass, self._lower.label_with(q), labels)
        labels = np.where(1 - level < self._upper.mass, self._upper.label_with(1 - q), labels)
        return np.where(np.isnan(self.log_total), np.nan, labels)

    def _last_panel_below(self, mass_before: Array, level: Array) -> Array:
        """Return each row's last panel that starts below each level, by binary search."""
        low = np.broadcast_to(self._starts[:-1], level.shape)
        high = np.broadcast_to(self._starts[1:], level.shape)
        while (high - low > 1).any():
            middle = (low + high) // 2
            is_below = mass_before[middle] < level
            low = np.where(is_below, middle, low)
            high = np.where(is_below, high, middle)
        return np.ascontiguousarray(low)

    def moment(self, origin: Array, order: int) -> Array:
        """Return the mean of (y − origin)^order."""
        panels = self._panels
        integrand = self._values * (panels.labels - origin[panels.row]) ** order
        inside = self._by_row(polynomials.totals(panels.rule, integrand))
        return inside + self._lower.moment(origin, order) + self._upper.moment(origin, order)

    def mean(self) -> Array:
        return self._axis.centre + self.moment(self._axis.centre, 1)

    def crps(self, y: Array) -> Array:
        """Return twice the mean of |X − y| times the probability on the far side of X.

        Unlike the usual integral of a squared CDF, each term has the density as a factor. So the
        CDF's errors in a panel without probability do no harm, however wide that panel is.
        """
        panels = self._panels
        within = polynomials.transform(polynomials.rules().to_partial, panels.rule, self._values)
        cdf = self._mass_before() + within
        sf = self._mass_after() + (self._mass - within)
        weighted_excess = self._values * (panels.labels - y[panels.row])
        below = self._split_at(y, -weighted_excess * cdf)[0]
        above = self._split_at(y, weighted_excess * sf)[1]
        return np.asarray(2 * (below + above) + self._lower.crps(y) + self._upper.crps(y))
