"""Exact derivatives of unchanged Python functions.

A loss is compiled with `raw` as a dual number: a value with its first and second derivative. Each
operation on one is a formula over `Symbol`s, which write LLVM instructions as they are evaluated.
That compiles in a fraction of the time that a Numba function per operation would take.
"""

from boostjit.objectives.autodiff import reductions, sequences
from boostjit.objectives.autodiff.dual import dual
from boostjit.objectives.autodiff.registry import STAND_INS

__all__ = ["STAND_INS", "dual", "reductions", "sequences"]
