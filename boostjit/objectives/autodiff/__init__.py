"""Forward-mode automatic differentiation of unchanged Python functions.

A loss is compiled with `raw` as a dual number: a value with its first and second derivative. Each
operation on dual numbers is a formula over `Symbol`s, which emit LLVM instructions as they are
evaluated. That compiles in a fraction of the time that a Numba function per operation would take.

From the bottom up:

- `symbols`: values whose arithmetic emits LLVM instructions.
- `elementary`: exp, log and others on `Symbol`s, in forms that vectorise.
- `dual`: the Numba type of a dual number, and its arithmetic.
- `rules`: the derivatives of each supported function.
- `series`, `special_rules` and `incomplete_rules`: the rules of special functions.
- `lowering`: how a rule becomes something that Numba can type and compile.
- `registry`: which rule each operator and function follows.
- `row_view`: what a function gets in the place of a tuple of many raw scores.
- `vectors`, `broadcasting` and `array_functions`: NumPy-style code on one row's raw scores.
- `primitives`: the special functions themselves, for losses, kernels and plain Python.
- `sequences`: building a tuple with an item for each output.

Importing this package registers all of them with Numba.
"""

from boostjit.objectives.autodiff import array_functions, broadcasting, primitives, sequences
from boostjit.objectives.autodiff.dual import dual
from boostjit.objectives.autodiff.registry import REPLACEMENTS

__all__ = ["REPLACEMENTS", "array_functions", "broadcasting", "dual", "primitives", "sequences"]
