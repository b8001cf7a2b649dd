"""Spares steps the optimiser and the code generator.

numba makes machine code for each function with all that it calls, so a step three calls deep is optimised and
generated four times. But only a kernel's own copy of it ever runs. So steps stop at LLVM's intermediate form.
They also stay functions of their own, since a hot loop inside a large function is short of registers.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unloaded:
    """Stands for the code generator, in which a step has no variable to hold its environment."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)


class _LinkedOnly(JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        return _Unloaded(self._codegen)

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if (
                not function.is_declaration
                and "alwaysinline" not in function.attributes
                and "poissoncodec" in function.name
            ):
                function.attributes.add("noinline")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class StepCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
