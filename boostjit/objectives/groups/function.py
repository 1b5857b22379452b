"""A function of one group's arrays, compiled and bound to a set of rows."""

import functools
from dataclasses import replace

import numpy as np

from boostjit._errors import InputError
from boostjit._jit import Array
from boostjit._parallel import ThreadPool
from boostjit._warn import warn
from boostjit.data.targets import Targets
from boostjit.objectives.bound import LossError
from boostjit.objectives.compiler.errors import CompileError
from boostjit.objectives.function import FunctionSpec
from boostjit.objectives.groups.plain import call_plain, columns_of
from boostjit.objectives.groups.rows import FunctionOnGroups
from boostjit.objectives.tracing.graph import Expr
from boostjit.objectives.tracing.program import OutOfMemory, Outputs, Program, Runner, evaluate_once
from boostjit.objectives.tracing.tracer import trace

_ADVICE = "For any other code, write the derivatives with @bj.group_objective."

# Pairs in one round, at a few nanoseconds each.
_SLOW_PAIRS = 2e9
_MAX_PAIRS = 1e11

_VERIFIED_GROUPS = 4
_VERIFIED_ROWS = 50  # of each of those
_TOLERANCE = 1e-8
_NUM_SHUFFLES = 30
_INPUT_NOISE = 1e-11  # a difference that this relative change of the inputs explains is rounding
_MAX_EXPLAINED_GROUPS = 20
_MAX_EXPLAINED_PAIRS = 1e7  # NumPy holds all of a group's pairs in memory


class GroupFunction(FunctionOnGroups):
    """A user's function, compiled for the groups that it is evaluated on."""

    def __init__(self, spec: FunctionSpec, targets: Targets, *, differentiates: bool) -> None:
        super().__init__(spec, targets)
        label_width = 0 if targets.label.ndim == 1 else targets.label.shape[1]
        extra = columns_of(spec, targets)
        dtypes = {name: column.dtype for name, column in extra.items()}
        self._columns = np.array([*np.atleast_2d(targets.label.T), *extra.values()], np.float64)
        value = trace(spec, label_width, dtypes, functools.cache(self._largest), _ADVICE)
        if differentiates and not value.has_gradient:
            raise CompileError(
                f"`{spec.name}` has no gradient: it reads `raw` only through ranks, comparisons or "
                "rounding, or not at all. Use smooth forms, such as bj.math.soft_rank for ranks "
                "and bj.math.sigmoid for comparisons, or make it a @bj.group_metric."
            )
        self._program = Program(value, differentiates=differentiates)
        self._runner = Runner(self._program, self._columns, self.bounds)
        self._check_pairs()

    def _largest(self, expr: Expr) -> float:
        """Return the largest value over the groups of an expression of the data alone."""
        program = Program(expr, differentiates=False)
        unused_scores = np.zeros(self.targets.num_rows)
        return float(evaluate_once(program, self._columns, self.bounds, unused_scores).max())

    def _check_pairs(self) -> None:
        sizes = np.diff(self.bounds).astype(float)
        num_pairs = self._program.visits_pairs * (sizes**2).sum()
        message = (
            f"`{self.name}` visits {num_pairs:.2g} pairs of rows in each round, since the largest "
            f"group has {sizes.max():,.0f} rows. Divide the rows into smaller groups, even at "
            "random, with Dataset(..., group_id=)."
        )
        if num_pairs > _MAX_PAIRS:
            raise InputError(message)
        if num_pairs > _SLOW_PAIRS:
            warn(message)

    # Running

    def values(self, raw: Array, pool: ThreadPool | None = None) -> Array:
        """Return each group's unweighted value at `raw`, of shape (1, rows) or (rows,)."""
        outputs = Outputs(np.empty(len(self.group_weights)))
        self.run(raw.ravel(), self.group_weights, outputs, pool or ThreadPool(1))
        return outputs.values

    def run(self, scores: Array, factors: Array, outputs: Outputs, pool: ThreadPool) -> None:
        """Write each group's value, and if wanted its derivatives times its entry of `factors`."""
        try:
            self._runner.run(scores, factors, outputs, pool)
        except OutOfMemory as error:
            raise LossError(
                f"`{self.name}` needs over 8 GB for {self.describe_group(error.group)}. Number the "
                "keys of np.bincount from 0, as np.unique(key, return_inverse=True) does, and "
                "don't sort or accumulate pairs of rows in large groups."
            ) from None

    # Comparing with plain Python

    def raise_python_errors(self, groups: Array, scores: Array) -> None:
        """Raise what Python does on any of these groups. Compiled code gives NaN in its place."""
        for group in groups[:_MAX_EXPLAINED_GROUPS]:
            rows = np.arange(self.bounds[group], self.bounds[group + 1])
            if self._program.visits_pairs and len(rows) ** 2 > _MAX_EXPLAINED_PAIRS:
                continue
            try:
                call_plain(self._spec, self.targets.take(rows), scores[rows])
            except Exception as error:
                raise self._python_error(error, group) from None

    def check(self, scores: Array) -> None:
        """Do what `verify` does, and also raise an error if any group's value isn't finite."""
        self.verify(scores)
        self.require_finite(scores, self.group_weights)

    def require_finite(self, scores: Array, factors: Array) -> None:
        """Raise an error if the value isn't finite for a group whose factor is above 0."""
        groups = np.flatnonzero(~np.isfinite(self.values(scores)) & (factors > 0))
        if len(groups):
            self.raise_python_errors(groups, scores)
            raise LossError(
                f"`{self.name}` isn't finite on {self.describe_group(groups[0])}. Look for NaN in "
                "`extra`, the mean of no rows, an overflow, a logarithm of 0 or a division by 0."
            )

    def verify(self, scores: Array) -> None:
        """Compare the compiled function with the plain one, on some rows of a few groups."""
        num_groups = len(self.group_weights)
        for group in np.unique(np.linspace(0, num_groups - 1, _VERIFIED_GROUPS).astype(int)):
            spaced = np.linspace(self.bounds[group], self.bounds[group + 1] - 1, _VERIFIED_ROWS)
            rows = np.unique(spaced.astype(np.intp))
            part = self.targets.take(rows)
            bounds = np.array([0, len(rows)])
            [compiled] = evaluate_once(self._program, self._columns[:, rows], bounds, scores[rows])
            noise = 1 + _INPUT_NOISE * np.cos(rows)
            try:
                plain = call_plain(self._spec, part, scores[rows])
                rounding = abs(call_plain(self._spec, part, scores[rows] * noise) - plain)
            except Exception:  # these may be too few rows for it
                continue
            tolerance = _TOLERANCE * abs(plain) + min(rounding, 1e-3 * abs(plain)) + 1e-12
            if np.isfinite(plain) and not abs(compiled - plain) <= tolerance:
                # Compiled sorting is stable, and NumPy's order of ties depends on the processor.
                if self._program.sorts and self._depends_on_order(part, scores[rows], tolerance):
                    continue
                raise LossError(
                    f"`{self.name}` gives {compiled:.10g} when compiled, but {plain:.10g} in "
                    f"Python, on rows of {self.describe_group(group)}. Compiled code draws no "
                    "random numbers, keeps nothing between calls, and treats a slice as a copy: "
                    "write `x[1:] += 1`, and don't change an array through another name for a part."
                )

    def _depends_on_order(self, group: Targets, scores: Array, tolerance: float) -> bool:
        """Tell whether shuffling a group's rows changes the plain function's value."""
        rng = np.random.default_rng(0)
        orders = [rng.permutation(len(scores)) for _ in range(_NUM_SHUFFLES)]
        ungrouped = replace(group, group=None, group_codes=None)
        try:
            values = [call_plain(self._spec, ungrouped.take(rows), scores[rows]) for rows in orders]
        except Exception:  # it needs the rows in their order
            return True
        return not np.ptp(values) <= tolerance
