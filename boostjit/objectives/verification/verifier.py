"""The tests of one decorated function on one set of rows, and their messages."""

import functools

import numpy as np

from boostjit.data.targets import Targets
from boostjit.objectives.compiler.errors import ARRAY_ADVICE
from boostjit.objectives.compiler.program import Program
from boostjit.objectives.compiler.rows import call_with_arrays, call_with_rows
from boostjit.objectives.describing import describe_row
from boostjit.objectives.verification import array_code, plain
from boostjit.objectives.verification.cases import (
    Scale,
    TrialTargets,
    group_cases,
    row_cases,
    within_time_limit,
)
from boostjit.objectives.verification.comparison import (
    Disagreement,
    Runner,
    Versions,
    find_disagreement,
)

# A test on fewer rows than this is too weak to stand for later ones.
_MIN_CONCLUSIVE_ROWS = 20
# A variable that is unassigned in fewer cases may be so only at scores that training never reaches.
_MIN_UNASSIGNED_SHARE = 0.25
# The tests that only run Python take this many cases.
_MAX_PLAIN_CASES = 24

USUAL_CAUSES = (
    "Look for an integer that overflows or a sum of NumPy's booleans (use floats), `+` or `*` on a "
    "list or a tuple (use np.array), and `try` around a math error (use `if`)."
)


def needs_verifying(program: Program, key: object, targets: Targets) -> bool:
    """Return whether a program can be tested on `targets`, and hasn't yet passed under `key`."""
    if program.is_builtin or targets.num_rows == 0:
        return False
    is_new = isinstance(targets, TrialTargets) or key not in program.verified
    return is_new and plain.is_repeatable(program.snapshot)


def record_success(program: Program, key: object, targets: Targets) -> None:
    """Spare later fits the test, unless these rows were too few or not real."""
    if targets.num_rows >= _MIN_CONCLUSIVE_ROWS and not isinstance(targets, TrialTargets):
        program.verified.add(key)


def describe_disagreement(name: str, found: Disagreement, scale: Scale, what: str = "") -> str:
    """Return a sentence with both values and the row. `what` names the number that differs."""
    rows, scores = found.case
    # A result with a gradient and a hessian for each row shows which row it is.
    row = found.position % rows.num_rows if found.size == 2 * rows.num_rows else 0
    where = describe_row(rows, scores, row, scale.score_name)
    if rows.num_rows > 1:
        where = f"{rows.num_rows} sample rows that include {where}"
    return (
        f"`{name}` gives {what}{found.plain:.8g} as plain Python, but {found.compiled:.8g} when "
        f"compiled, at {where}."
    )


class Verifier:
    """Tests a row function or a group function. Each test returns a message if it fails."""

    def __init__(
        self,
        signature: plain.Signature,
        program: Program,
        targets: Targets,
        scale: Scale,
        *,
        per_row: bool,
    ) -> None:
        self._signature = signature
        self._program = program
        self._scale = scale
        self._per_row = per_row
        with np.errstate(all="ignore"):
            if per_row:
                self._cases = row_cases(targets, scale)
            else:
                avoid_ties = plain.may_reorder_ties(program.snapshot)
                self._cases = group_cases(targets, scale, avoid_ties=avoid_ties)

    def find_array_code(self) -> str | None:
        """Test whether a row function was written for whole arrays. It needs no compiled code."""
        snapshot = self._program.snapshot
        with plain.silenced(snapshot):
            if self._per_row and array_code.joins_rows(self._signature, snapshot, self._cases):
                return (
                    f"`{self._signature.spec.name}` seems to be written for whole arrays, but it "
                    "sees one row at a time, so np.mean, np.sum and the like get a single number. "
                    f"Return one row's value. {ARRAY_ADVICE}"
                )
        return None

    def find_unassigned_variable(self) -> str | None:
        """Test whether a row function reads a variable that it hasn't set. Compiled code gets 0."""
        spec = self._signature.spec
        snapshot = self._program.snapshot
        if not self._per_row:
            return None
        function = plain.plain_versions(spec.function, snapshot)[0]
        cases = self._cases[:_MAX_PLAIN_CASES]
        failures = []
        with plain.silenced(snapshot):
            for case in within_time_limit(cases):
                try:
                    self._signature.call(function, plain.python_number, case)
                except Exception as error:
                    if isinstance(error, UnboundLocalError):
                        failures.append((case, error))
        if len(failures) < _MIN_UNASSIGNED_SHARE * len(cases):
            return None
        case, cause = failures[0]
        where = describe_row(case.rows, case.scores, 0, self._scale.score_name)
        return (
            f"`{spec.name}` raised UnboundLocalError ({cause}) at {where}. Give the variable a "
            "value on every path."
        )

    def find_ambiguous_tuple(self) -> str | None:
        """Test whether a function that got tuples would give other results with arrays."""
        spec = self._signature.spec
        snapshot = self._program.snapshot
        has_tuples = self._signature.takes_tuple or self._cases[0].rows.label.ndim > 1
        if not self._per_row or not has_tuples or self._program.is_unrolled:
            return None
        function = plain.plain_versions(spec.function, snapshot)[0]
        with_tuples, with_arrays = (
            functools.partial(self._signature.call, each, plain.numpy_number)
            for each in (function, functools.partial(call_with_arrays, function))
        )
        cases = self._cases[:_MAX_PLAIN_CASES]
        with plain.silenced(snapshot):
            if not find_disagreement(cases, Versions(with_arrays, [with_tuples], with_tuples)):
                return None
        return (
            f"`{spec.name}` joins two rows with `+`, or compares them as wholes, as Python does "
            "tuples. For NumPy's meaning write np.array(raw), and to join them np.append."
        )

    def find_miscompilation(self, compiled: Runner) -> str | None:
        """Test whether the compiled code's results differ from Python's."""
        spec = self._signature.spec
        snapshot = self._program.snapshot
        # Python's and NumPy's numbers differ in details, such as `~(y > 0)`. Either may be meant.
        converters = [plain.python_number, plain.numpy_number] if self._per_row else [np.copy]
        functions = plain.plain_versions(spec.function, snapshot)
        perturbed = plain.with_rounding_errors(spec.function, snapshot)
        if self._per_row:
            call = call_with_arrays if self._program.is_unrolled else call_with_rows
            functions = [functools.partial(call, function) for function in functions]
            perturbed = functools.partial(call, perturbed)
        plain_versions: list[Runner] = [
            functools.partial(self._signature.call, function, convert)
            for function in functions
            for convert in converters
        ]
        run_perturbed = functools.partial(self._signature.call, perturbed, converters[0])
        versions = Versions(compiled, plain_versions, run_perturbed)
        with plain.silenced(snapshot):
            found = find_disagreement(self._cases, versions)
        if found is None or not self._program.is_current(spec.function):
            return None
        what = ""
        if found.size > 1:
            what = "a gradient of " if found.position < found.size // 2 else "a hessian of "
        finding = describe_disagreement(spec.name, found, self._scale, what)
        return f"{finding} {USUAL_CAUSES}"
