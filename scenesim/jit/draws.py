"""Let a kernel draw from a NumPy Generator.

Numba can take a Generator as an argument, but then spends longer on finding its functions than
thousands of draws take. NumPy's C interface has them all at one address, which is passed instead.
"""

import ctypes
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

_unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# The fields of NumPy's `bitgen_t`, in order, by Numba's names.
FIELDS = "state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double"


def address_of(rng: np.random.Generator) -> int:
    """Return what `bits_at` takes. Hold `rng.bit_generator.lock` while a kernel uses it."""
    return int(_unwrap(rng.bit_generator.capsule, b"BitGenerator"))


def _define_bits_at(_: Any, address: Any) -> Any:
    kind = types.NumPyRandomBitGeneratorType("bit_generator")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.inttoptr(values[0], cgutils.intp_t.as_pointer())
        bits = cgutils.create_struct_proxy(kind)(context, builder)
        for place, field in enumerate(FIELDS):
            setattr(bits, field, builder.load(cgutils.gep(builder, words, place)))
        return bits._getvalue()

    return kind(types.intp), generate


bits_at: Any = intrinsic(_define_bits_at)  # a bit generator, as Numba's samplers take it
