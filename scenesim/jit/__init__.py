"""Numba's options, set in one place.

Kernels are serial and release the interpreter's lock: the parallel work is over scenes.
They live in files named `*kernels.py`, behind wrappers that check the input.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from scenesim.jit.cache import keep_on_disk
from scenesim.jit.compiler import KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
FOR_KERNELS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep the result on disk where that is possible."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "pipeline_class": KernelCompiler}
    compiled = numba.njit(error_model="numpy", **options)(function)
    # A kernel that calls this one gets a twin, which has no entry for Python.
    twin = numba.njit(**FOR_KERNELS)(function)
    compiled.get_call_template, compiled.get_overload = twin.get_call_template, twin.get_overload
    keep_on_disk(compiled)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into each kernel that calls it. It must not allocate arrays."""
    compiled = numba.njit(forceinline=True, _nrt=False, **FOR_KERNELS)(function)
    # Numba would compile it anew for each constant argument, though LLVM folds those anyway.
    template = compiled.get_call_template
    compiled.get_call_template = lambda given, named: template(
        tuple(map(numba.types.unliteral, given)), named
    )
    return cast(Function, compiled)


@contextlib.contextmanager
def announcing_compilation(announce: Callable[[], object]) -> Iterator[None]:
    """Call `announce` whenever a kernel has to be compiled, not just loaded."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            announce()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
