"""Compile only what is run.

Numba optimises each helper and makes machine code of it, and then does both again in every caller,
into which it links the helper's LLVM code. Here only the kernel that Python calls gets that work.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite.binding import parse_assembly
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class Part(JITCodeLibrary):  # type: ignore[misc]
    """The code of a function that is only ever linked into others."""

    # Only functions that touch Python objects read the environment that Numba would set.
    codegen = SimpleNamespace(set_env=lambda *_: None)

    def add_ir_module(self, module: Any) -> None:
        if module.name != "cfunc_wrapper":  # an entry for C, which Numba gives its own functions
            super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """Each function has been simplified already, and the kernel is optimised as a whole."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(Compiler):  # type: ignore[misc]
    """All that is compiled for a kernel's sake, Numba's own functions too, becomes a `Part`."""

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = codegen.create_library(function.__qualname__)
        self.state.library.enable_object_caching()
        codegen._library_class = Part  # Numba's lock keeps other threads' compiling out
        try:
            result = super().compile_extra(function)
        finally:
            del codegen._library_class
        # A kernel is never linked, so the cache need not hold its LLVM code, which is slow to read.
        # Numba still looks there for the name of the entry.
        entry = result.fndesc.llvm_cpython_wrapper_name
        result.library._shared_module = parse_assembly(f'define void @"{entry}"() {{ ret void }}')
        return result
