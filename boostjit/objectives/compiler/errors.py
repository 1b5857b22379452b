"""Numba's pages of diagnostics, reduced to the user's line, the cause and a way out."""

import linecache
import re
from pathlib import Path

_WAYS_OUT = {
    r"\bexpit\b": "Use bj.math.sigmoid instead.",
    r"\blog_expit\b": "Use bj.math.log_sigmoid instead.",
    r"\b(gammaln|loggamma)\b": "Use bj.math.lgamma instead.",
    r"\b(log_ndtr|logcdf|logsf)\b": "Use bj.math.norm_logcdf instead.",
    r"\b(ndtr|cdf)\b": "Use bj.math.norm_cdf instead.",
    r"(?<!math\.)\blogsumexp\b": "Use bj.math.logsumexp instead.",
    r"\b(log_)?softmax\b": "The logarithm of softmax is raw[k] - bj.math.logsumexp(raw).",
    r"\bfactorial\b": "The logarithm of y! is bj.math.lgamma(y + 1).",
    r"\bxlog(y|1py)\b": "Write x * math.log(y), with an `if` for x == 0.",
    r"\bspecial\.erfc?\b": "Use math.erf or math.erfc instead.",
    r"\b(logpdf|logpmf|pdf|pmf)\b": "Write the density's formula with math and bj.math.",
}
_GENERAL = "Compiled code can use numbers, tuples, NumPy, math, bj.math and your own helpers."
_SCORES_STAY_SCALAR = (
    "@bj.loss can't follow `raw` through that. Use arithmetic, math, bj.math or NumPy's "
    "elementwise functions, or write the derivatives with @bj.objective."
)
_MARK = "⟦{}⟧"


class CompileError(TypeError):
    """A loss or a metric can't be compiled."""


def own_words(message: str) -> str:
    """Mark a message of ours, so that it can be found again inside Numba's."""
    return _MARK.format(message)


def explain(error: Exception, name: str, files: set[str]) -> CompileError:
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    if ours := re.search(_MARK.format("(.*?)"), text):
        return CompileError(f"`{name}` {ours[1]}")
    place, line = _locate(text, files)
    cause, way_out = _diagnose(text)
    for pattern, advice in _WAYS_OUT.items():
        if re.search(pattern, cause) or (way_out == _GENERAL and re.search(pattern, line)):
            way_out = advice
            break
    quoted = f"\n\n    {line}\n\n" if line else " "
    return CompileError(f"`{name}` can't be compiled{place}:{quoted}{cause} {way_out}")


def _locate(text: str, files: set[str]) -> tuple[str, str]:
    """Return the innermost place in the user's code that the message mentions, and its line."""
    by_name = {Path(file).name: file for file in files}
    for found in re.finditer(r'File "(.+?)", line (\d+)| at (.+?) \((\d+)', text):
        file, number = by_name.get(Path(found[1] or found[3]).name), int(found[2] or found[4])
        if file is not None:
            return f" ({Path(file).name}, line {number})", linecache.getline(file, number).strip()
    return "", ""


def _diagnose(text: str) -> tuple[str, str]:
    if found := re.search(r"NameError: name '(\w+)' is not defined", text):
        return f"`{found[1]}` is not defined.", "Define or import it before training."
    if found := re.search(r"Untyped global name '(\w+)'.*?<class '([\w.]+)'>", text):
        name, kind = found.groups()
        if kind.startswith("pandas"):
            return f"`{name}` is a pandas object.", (
                "Pass per-row values as Dataset(..., extra={...}), and take them as an argument."
            )
        if kind in ("dict", "list", "set"):
            return f"`{name}` is a {kind}.", "Use plain variables, a tuple or a NumPy array."
    if found := re.search(
        r"(?:Untyped global name|Unknown attribute|unsupported NumPy function) '([\w.]+)'", text
    ):
        if re.search("of type (float64|dual|bool)", text):
            return f"A row's label and score are plain numbers, without `.{found[1]}`.", (
                "A row function sees one row at a time; array functions are for bj.jit."
            )
        return f"`{found[1]}` isn't available in compiled code.", _GENERAL
    if re.search(
        r">>> (static_)?getitem\((dual|float64),|>>> len\((dual|float64)|failed to unpack", text
    ):
        return "A single number is used as a sequence.", (
            "`raw` is a tuple only with outputs=..., and `y` only with a 2-D label."
        )
    if re.search(r">>> (static_)?getitem\(.*, (dual|float64)\)\n", text):
        return "The index is a float.", "Labels are floats: write [int(y)]."
    if re.search(r">>> (static_)?setitem\(array.*, dual\)\n", text):
        return "An array of plain numbers can't hold a score.", (
            "Use a list, or start from np.array(raw)."
        )
    if found := re.search(r"wrong tuple length.*expected (\d+), got (\d+)", text):
        return f"{found[2]} values are unpacked into {found[1]} names.", (
            "`raw` has an item for each of outputs=..., and `y` for each column of the label."
        )
    if found := re.search(r"Cannot unify (.*) and (.*) for '", text):
        return f"A variable is {_plain(found[1])} on one path and {_plain(found[2])} on another.", (
            "Give it one type, such as np.ones_like(preds) in the place of 1."
        )
    if "IMPORT_NAME" in text:
        return "It has an import inside.", "Import at the top of the file or cell."
    if re.search(r"unexpected keyword argument '(axis|keepdims)'|(axis|keepdims)=.*\)\n", text):
        return "Numba has `axis` only for sum, and no `keepdims`.", "Use a loop over the rows."
    if "yield" in text and "closure" in text:
        return "Generator expressions aren't supported.", "Use a list comprehension or a loop."
    if calls := re.findall(r">>> (.*)", text):
        call = _plain(calls[-1])
        if "UniTuple" in calls[-1] and re.match(r"i?(add|sub|mul|truediv|pow|neg)\(", call):
            return f"There is no {call}.", (
                "`raw` is a tuple with outputs=..., and `y` with a 2-D label. Tuples have no "
                "arithmetic: index them, or convert them with np.array."
            )
        return f"There is no {call}.", _SCORES_STAY_SCALAR if "dual" in calls[-1] else _GENERAL
    lines = [line for line in text.splitlines() if line.strip() and "nopython mode" not in line]
    cause = _plain(lines[0] if lines else "Numba gave no reason").rstrip(".")[:200]
    return f"{cause}.", _SCORES_STAY_SCALAR if re.search(r"\bdual\b", text) else _GENERAL


def _plain(types: str) -> str:
    types = re.sub(r"UniTuple\(\w+ x (\d+)\)", r"tuple of \1", types.strip())
    types = re.sub(r"Literal\[\w+\]\((.*?)\)", r"\1", types).replace("readonly ", "")
    types = types.replace("<unknown function>", "conversion").replace("vector", "scores")
    return re.sub(r"\bdual\b", "score", types).replace("unicode_type", "str")
