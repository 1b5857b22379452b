"""Helpers as LLVM code to link into kernels, with no machine code of their own.

Numba optimises and assembles every function by itself, and again as part of each caller. Only
kernels are ever run, so for a helper all of that is waste: a fifth of the first fit's time.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        # Numba would write a pointer into the machine code's globals.
        return SimpleNamespace(set_env=lambda name, environment: None)


class HelperCompiler(Compiler):
    def __init__(self, typing_context: Any, target_context: Any, _: Any, *rest: Any) -> None:
        library = _LinkOnlyLibrary(target_context.codegen(), "helper")
        super().__init__(typing_context, target_context, library, *rest)
