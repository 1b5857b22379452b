"""Reducing Numba's diagnostics, or an error in tracing, to the user's line, cause and cure."""

import linecache
import re
import traceback
from pathlib import Path
from typing import NamedTuple

from numba.core.errors import TypingError

from boostjit._errors import InputTypeError

_GENERAL_ADVICE = (
    "Compiled code can use numbers, NumPy, math, bj.math, your own helpers, and the common "
    "functions of scipy.special and scipy.stats."
)
_CONSTANT_ADVICE = "If it gives a constant, compute that outside the function."
_DIFFERENTIATION_ADVICE = (
    "@bj.loss can't follow `raw` through that. Use arithmetic and the elementwise functions of "
    "math, NumPy and SciPy, or write the derivatives with @bj.objective."
)
_ONE_ROW = "The function sees one row at a time."
ARRAY_ADVICE = "For a function of whole arrays, use @bj.group_loss or @bj.group_metric."
# NumPy's functions that combine the items of an array. On one row's number they do nothing useful.
REDUCTION_NAMES = (
    *("sum", "mean", "average", "prod", "median", "std", "var", "ptp", "dot", "norm"),
    *("max", "min", "amax", "amin", "argmax", "argmin", "any", "all", "count_nonzero"),
    *("nansum", "nanmean", "nanprod", "nanmedian", "nanstd", "nanvar", "nanmax", "nanmin"),
    *("quantile", "percentile", "nanquantile", "nanpercentile", "cumsum", "cumprod"),
    *("corrcoef", "cov"),
)
_MAX_CAUSE_LENGTH = 200  # characters quoted from a message of Numba's that we don't recognise

# These enclose a message of ours, so that it can be found again inside Numba's.
_MESSAGE_START = "⟦"
_MESSAGE_END = "⟧"

_ANSI_COLOR = r"\x1b\[[\d;]*m"
# Numba names a place in the source in two ways.
_SOURCE_LOCATION = r'File "(.+?)", line (\d+)| at (.+?) \((\d+)'


class CompileError(InputTypeError):
    """A loss or a metric can't be compiled."""


class Mistake(TypeError):
    """A function that is being traced does something that can't work."""

    def __init__(self, cause: str, advice: str = _GENERAL_ADVICE) -> None:
        super().__init__(f"{cause} {advice}")


class BadResult(TypeError):
    """A traced function returns the wrong kind of thing. The message follows its name."""


class Untraceable(Exception):
    """A function may well be right, but it can't be traced. The message follows "because"."""


class _Diagnosis(NamedTuple):
    """The two sentences that end an error message."""

    cause: str  # what is wrong
    advice: str  # how to put it right


NUMBER_AS_ARRAY = _Diagnosis(
    "A single number is used as an array: `raw` is an array only with outputs=...",
    f"{_ONE_ROW} {ARRAY_ADVICE}",
)
_NUMBER_AS_SEQUENCE = _Diagnosis(
    "A single number is used as a sequence.",
    "`raw` has items only with outputs=..., and `y` only with a 2-D label.",
)
FLOAT_INDEX = _Diagnosis("The index is a float.", "Labels are floats: write [int(y)].")
_ITEMS_OF_A_ROW = "`raw` has an item for each of outputs=..., and `y` for each column of the label."


def typing_error(message: str) -> TypingError:
    """Build an error to raise while Numba types a function. The user sees only `message`.

    The function's name is put in front of it, so it starts with a verb: "must return ...".
    """
    return TypingError(f"{_MESSAGE_START}{message}{_MESSAGE_END}")


def translate_error(error: Exception, name: str, source_files: set[str]) -> CompileError:
    """Build a short error from the one that Numba raised while compiling the function `name`.

    `source_files` holds the paths of the user's code: the function's file and its helpers'.
    """
    text = re.sub(_ANSI_COLOR, "", str(error))
    if own_message := re.search(f"{_MESSAGE_START}(.*?){_MESSAGE_END}", text):
        return CompileError(f"`{name}` {own_message[1]}")

    location, source_line = _find_user_line(text, source_files)
    return error_at(name, location, source_line, " ".join(_diagnose(text)))


def translate_tracing_error(error: Exception, name: str, source_files: set[str]) -> CompileError:
    """Build a short error from the one that the function `name` raised while it was traced."""
    if isinstance(error, BadResult):
        return CompileError(f"`{name}` {error}")
    frames = traceback.extract_tb(error.__traceback__)
    text = "".join(f'File "{each.filename}", line {each.lineno}\n' for each in reversed(frames))
    location, source_line = _find_user_line(text, source_files)
    if any("scipy" in Path(each.filename).parts for each in frames):
        explanation = f"That part of SciPy isn't available in compiled code. {_GENERAL_ADVICE}"
    elif isinstance(error, AttributeError) and "numpy" in Path(frames[-1].filename).parts:
        explanation = f"That part of NumPy isn't available in compiled code. {_GENERAL_ADVICE}"
    elif isinstance(error, Mistake):
        explanation = str(error)
    else:
        explanation = " ".join(_diagnose_exception(f"{type(error).__name__}: {error}"))
    return error_at(name, location, source_line, explanation)


def error_at(name: str, location: str, source_line: str, explanation: str) -> CompileError:
    """Build the error that the function `name` can't be compiled, quoting its line if known."""
    quote = f"\n\n    {source_line}\n\n" if source_line else " "
    return CompileError(f"`{name}` can't be compiled{location}:{quote}{explanation}")


def describe_line(path: str, line_number: int) -> tuple[str, str]:
    """Return a line's location as messages show it, and its source."""
    return f" ({Path(path).name}, line {line_number})", linecache.getline(path, line_number).strip()


def _find_user_line(text: str, source_files: set[str]) -> tuple[str, str]:
    """Return the innermost location in the user's code that `text` mentions, and its source line.

    Both are empty if it mentions none.
    """
    paths_by_name = {Path(path).name: path for path in source_files}
    for match in re.finditer(_SOURCE_LOCATION, text):
        file_name = Path(match[1] or match[3]).name
        line_number = int(match[2] or match[4])
        if file_name in paths_by_name:
            return describe_line(paths_by_name[file_name], line_number)
    return "", ""


def _diagnose_exception(text: str) -> _Diagnosis:
    """Return the cause and the cure of a Python exception that was raised in tracing."""
    if match := re.search(r"'Term' object has no attribute '(\w+)'", text):
        return _lacks_attribute(match[1])
    if match := re.search(r"module '([\w.]+)' has no attribute '(\w+)'", text):
        return _Diagnosis(f"`{match[1]}.{match[2]}` isn't available.", _CONSTANT_ADVICE)
    if re.search("'Term' (has no len|object is not iterable)|array of dimension 0", text):
        return NUMBER_AS_ARRAY
    if re.search("'Term' object is not subscriptable|non-iterable Term", text):
        return _NUMBER_AS_SEQUENCE
    if "unhashable type: 'Term'" in text:
        return _Diagnosis("A value of the row is used as a key.", "Define the dict outside.")
    if re.search(r"dtype\('O'\)|object arrays|for the input types|loop of ufunc", text):
        return _Diagnosis("That function isn't available in compiled code.", _GENERAL_ADVICE)
    if "setting an array element with a sequence" in text:
        return _Diagnosis(
            "An array of plain numbers can't hold a value of the row.", "Create it with np.zeros."
        )
    cause = re.sub(r"\bTerm(Row|Array)\b", "array", text).replace("Term", "float")
    is_about_lengths = re.search("unpack|broadcast|out of (range|bounds)|shape", text)
    advice = _ITEMS_OF_A_ROW if is_about_lengths else "Call it on one row to see the traceback."
    return _diagnose_unusable_name(text) or _Diagnosis(f"{cause.rstrip('. ')}.", advice)


def _lacks_attribute(name: str) -> _Diagnosis:
    return _Diagnosis(
        f"A row's label and score are plain numbers, without `.{name}`.",
        f"{_ONE_ROW} {ARRAY_ADVICE}",
    )


def _diagnose(text: str) -> _Diagnosis:
    """Return the cause and the cure of Numba's message, trying the most specific causes first."""
    return (
        _diagnose_unusable_name(text)
        or _diagnose_wrong_type(text)
        or _diagnose_unsupported_feature(text)
        or _diagnose_failed_call(text)
        or _quote_first_line(text)
    )


def _diagnose_unusable_name(text: str) -> _Diagnosis | None:
    """Recognise a global or an attribute that is missing, or that Numba can't type."""
    if match := re.search(r"NameError: name '(\w+)' is not defined", text):
        return _Diagnosis(f"`{match[1]}` is not defined.", "Define or import it before training.")

    if match := re.search(r"Untyped global name '(\w+)'.*?<class '([\w.]+)'>", text):
        name, class_name = match.groups()
        if class_name.startswith("pandas"):
            return _Diagnosis(
                f"`{name}` is a pandas object.",
                "Pass per-row values as Dataset(..., extra={...}), and take them as an argument.",
            )
        if class_name in ("dict", "list", "set"):
            return _Diagnosis(
                f"`{name}` is a {class_name}.", "Use plain variables, a tuple or a NumPy array."
            )

    unknown = r"(?:Untyped global name|Unknown attribute|unsupported NumPy function) '([\w.]+)'"
    if match := re.search(unknown, text):
        if re.search("of type (float64|dual|bool)", text):
            return _lacks_attribute(match[1])
        return _Diagnosis(f"`{match[1]}` isn't available in compiled code.", _GENERAL_ADVICE)
    return None


def _diagnose_wrong_type(text: str) -> _Diagnosis | None:
    """Recognise indexing, unpacking or an assignment that doesn't suit the value's type."""
    reductions = "|".join(("len", "asarray", "atleast_1d", "ravel", "sort", *REDUCTION_NAMES))
    reduces_number = re.search(
        rf">>> (np_|array_|_)?({reductions})\((dual|float64)(\)|, axis)", text
    )
    if reduces_number or re.search(r">>> (?=.*dual).*array\(\w+, 0d", text):
        return NUMBER_AS_ARRAY
    if re.search(r">>> (static_)?getitem\((dual|float64),|failed to unpack", text):
        return _NUMBER_AS_SEQUENCE
    if re.search(r">>> (static_)?getitem\(.*, (dual|float64)\)\n", text):
        return FLOAT_INDEX
    if re.search(r">>> (static_)?setitem\(array.*, dual\)\n", text):
        return _Diagnosis(
            "An array of plain numbers can't hold a score.",
            "Use a list, or start from np.array(raw).",
        )
    # Numba's typing of `array += value` fails like this for any value that it doesn't know.
    if "'NoneType' object has no attribute 'args'" in text:
        return _Diagnosis(
            "An array of plain numbers is updated in place, as by `+=`, with scores or a tuple.",
            "Write `a = a + b`, or start from 0 * np.array(raw).",
        )
    if match := re.search(r"wrong tuple length.*expected (\d+), got (\d+)", text):
        num_names, num_values = match.groups()
        return _Diagnosis(
            f"{num_values} values are unpacked into {num_names} names.", _ITEMS_OF_A_ROW
        )
    if match := re.search(r"Cannot unify (.*) and (.*) for '", text):
        one_type, other_type = map(_simplify_types, match.groups())
        return _Diagnosis(
            f"A variable is {one_type} on one path and {other_type} on another.",
            "Give it one type, such as np.ones_like(preds) in the place of 1.",
        )
    return None


def _diagnose_unsupported_feature(text: str) -> _Diagnosis | None:
    """Recognise a feature of Python or NumPy that Numba lacks."""
    if "IMPORT_NAME" in text:
        return _Diagnosis("It has an import inside.", "Import at the top of the file or cell.")
    if re.search(r"unexpected keyword argument '(axis|keepdims)'|>>> .*(axis|keepdims)=", text):
        return _Diagnosis(
            "Numba has `axis` only for sum, and no `keepdims`.", "Use a loop over the rows."
        )
    if "yield" in text and "closure" in text:
        return _Diagnosis(
            "This generator expression isn't supported.", "Use a list comprehension or a loop."
        )
    return None


def _diagnose_failed_call(text: str) -> _Diagnosis | None:
    """Recognise a call that has no implementation. Numba marks each with `>>>`, innermost last."""
    calls = re.findall(r">>> (.*)", text)
    if not calls:
        return None
    call = calls[-1]
    simplified_call = _simplify_types(call)
    is_arithmetic = re.match(r"i?(add|sub|mul|truediv|pow|neg)\(", simplified_call)
    if is_arithmetic and "UniTuple" in call:
        advice = "Here a row's scores and labels are tuples. Convert them with np.array."
    elif re.search(r"concatenate|append|stack|insert", call) and re.search("dual|vector", call):
        advice = "Arrays of scores can't be joined. Use lists, as in [0.0] + [s for s in raw]."
    elif "dual" in call or "vector" in call:
        advice = _DIFFERENTIATION_ADVICE
    else:
        advice = _GENERAL_ADVICE
    return _Diagnosis(f"There is no {simplified_call}.", advice)


def _quote_first_line(text: str) -> _Diagnosis:
    """Return Numba's first informative line as the cause."""
    lines = [line for line in text.splitlines() if line.strip() and "nopython mode" not in line]
    first_line = lines[0] if lines else "Numba gave no reason"
    cause = _simplify_types(first_line).rstrip(".")[:_MAX_CAUSE_LENGTH]
    advice = _DIFFERENTIATION_ADVICE if re.search(r"\bdual\b", text) else _GENERAL_ADVICE
    return _Diagnosis(f"{cause}.", advice)


def _simplify_types(text: str) -> str:
    """Return `text` with the names of Numba's types, and of ours, in the user's words."""
    text = text.strip()
    text = re.sub(r"UniTuple\(\w+ x (\d+)\)", r"tuple of \1", text)
    text = re.sub(r"Literal\[\w+\]\((.*?)\)", r"\1", text)
    text = text.replace("readonly ", "")
    text = re.sub(r"array\(\w+, \dd, \w\)", "array", text)
    text = re.sub(r"list\(\w+\)<iv=.*?>", "list", text)
    text = re.sub(r"\b(Uni)?Tuple\(", "(", text)
    text = re.sub(r"\bnp_(?=\w+\()", "np.", text)
    text = text.replace("<unknown function>", "conversion")
    text = text.replace("vector", "scores")
    text = re.sub(r"\bdual\b", "score", text)
    return text.replace("unicode_type", "str")
