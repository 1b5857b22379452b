"""A compiler pipeline that stops at LLVM IR, for helpers that are only linked into kernels.

Numba optimises and assembles every function by itself, and again as part of each caller. Only
kernels are ever run, so for a helper the first of these is wasted: a fifth of the first fit's time.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# These look for closures, comprehensions and array expressions, which no helper has.
_IDLE_PASSES = {"InlineClosureLikes", "NopythonRewrites"}


class _LinkOnlyLibrary(JITCodeLibrary):
    """A code library that can be linked into others, but is never optimised or assembled."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """A stub whose `set_env` does nothing.

        The real one writes a pointer into the machine code's globals, and there is no machine code.
        """
        return SimpleNamespace(set_env=lambda name, environment: None)


class HelperCompiler(Compiler):
    """Numba's default pipeline, compiling into a `_LinkOnlyLibrary`."""

    def __init__(self, typing_context: Any, target_context: Any, _library: Any, *rest: Any) -> None:
        library = _LinkOnlyLibrary(target_context.codegen(), "helper")
        super().__init__(typing_context, target_context, library, *rest)

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].__name__ not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]
