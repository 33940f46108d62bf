"""Short vectors for kernels: 256 or 512 bits of floats or integers, with the usual operators.

LLVM maps them to whatever the processor has. Its own vectoriser gives up on short, masked or
in-place loops, which are all that a rasteriser has. A scalar operand is spread over all lanes.
LLVM may fuse a product with a sum, and so round once: `product` and `multiply_add` leave it no
choice. Loads and stores index an array's memory as if it were flat, or a pointer's, and check
nothing.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.core.types.misc import CPointer
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

BITS, WIDE_BITS = 256, 512
# These are part of the key under which a compiled kernel is kept.
FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
NATIVE_BITS = WIDE_BITS if "+avx512f" in FEATURES.split(",") else BITS


class Vector(types.Type):
    """The Numba type of a vector. Comparisons give vectors of booleans."""

    def __init__(self, dtype: Any, lanes: int = 0) -> None:
        self.dtype, self.lanes = dtype, lanes or BITS // dtype.bitwidth
        super().__init__(name=f"Vector({dtype} x {self.lanes})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


register_model(Vector)(_VectorModel)


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    scalar = context.cast(builder, value, given, vector.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), vector.lanes)(None))


def _define_operator(function: Callable[..., Any], for_floats: str, for_integers: str) -> None:
    """Give vectors an operator, by its LLVM instructions or by its symbol of comparison."""
    compares = not for_floats.isidentifier()

    def result_type(a: Any, b: Any) -> Vector | None:
        vectors = [operand for operand in (a, b) if isinstance(operand, Vector)]
        if not vectors:
            return None
        return Vector(types.boolean, vectors[0].lanes) if compares else vectors[0]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = next(operand for operand in signature.args if isinstance(operand, Vector))
        pairs = zip(values, signature.args, strict=True)
        a, b = (_spread(context, builder, *pair, vector) for pair in pairs)
        is_float = isinstance(vector.dtype, types.Float)
        if compares:
            return (builder.fcmp_ordered if is_float else builder.icmp_signed)(for_floats, a, b)
        if is_float:
            return getattr(builder, for_floats)(a, b, flags=["contract"])
        return getattr(builder, for_integers)(a, b)

    type_callable(function)(lambda _: result_type)
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *operands)(generate)


_define_operator(operator.add, "fadd", "add")
_define_operator(operator.sub, "fsub", "sub")
_define_operator(operator.mul, "fmul", "mul")
_define_operator(operator.truediv, "fdiv", "sdiv")
_define_operator(operator.and_, "and_", "and_")
_define_operator(operator.or_, "or_", "or_")
_define_operator(operator.lshift, "shl", "shl")
_define_operator(operator.rshift, "lshr", "lshr")
_define_operator(operator.gt, ">", ">")
_define_operator(operator.ge, ">=", ">=")
_define_operator(operator.eq, "==", "==")
_define_operator(operator.ne, "!=", "!=")


def _call(builder: Any, name: str, vectors: Any) -> Any:
    """Call one of LLVM's functions, lane by lane."""
    shape = vectors[0].type
    full_name = f"llvm.{name}.v{shape.count}{shape.element.intrinsic_name}"
    declared = ir.FunctionType(shape, [shape] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, declared, full_name)
    return builder.call(function, vectors)


def _math(name: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, name, values)

    return intrinsic(lambda _, vector: (vector(vector), generate))


def _define_multiply_add(_: Any, vector: Any, factor: Any, term: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return _call(builder, "fmuladd", [_spread(context, builder, *p, vector) for p in pairs])

    return vector(vector, factor, term), generate


def _define_product(_: Any, scalar: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = values[0]
        if isinstance(other, Vector):
            factor = _spread(context, builder, factor, scalar, other)
        return builder.fmul(factor, values[1])

    return other(scalar, other), generate


def _extreme(symbol: str) -> Any:
    """The second operand wins a tie or a NaN, which is what processors do in one instruction."""

    def define(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first, second = values[0], _spread(context, builder, values[1], b, a)
            return builder.select(builder.fcmp_ordered(symbol, first, second), first, second)

        return a(a, b), generate

    return intrinsic(define)


def _indices(places: Any) -> Any:
    return ir.VectorType(ir.IntType(32), len(places))(list(places))


def _least_in_groups(builder: Any, lanes: Any, size: int) -> Any:
    step = size // 2
    while step:
        partners = _indices([k ^ step for k in range(lanes.type.count)])
        other = builder.shuffle_vector(lanes, lanes, partners)
        lanes = builder.select(builder.fcmp_ordered("<", lanes, other), lanes, other)
        step //= 2
    return lanes


def _define_least(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _least_in_groups(builder, values[0], vector.lanes)
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return vector.dtype(vector), generate


def _define_least_of_eights(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, values: _least_in_groups(builder, values[0], 8)


def _define_pack(_: Any, scalars: Any) -> Any:
    vector = Vector(scalars.dtype, len(scalars))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = ir.Constant(context.get_value_type(vector), ir.Undefined)
        for place, scalar in enumerate(cgutils.unpack_tuple(builder, values[0])):
            lanes = builder.insert_element(lanes, scalar, ir.IntType(32)(place))
        return lanes

    return vector(scalars), generate


def _define_scatter(_: Any, array: Any, places: Any, vectors: Any) -> Any:
    row = Vector(array.dtype, 4)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convert = builder.fptrunc if isinstance(array.dtype, types.Float) else builder.fptosi
        a, b, c, d = (
            convert(v, context.get_value_type(row))
            for v in cgutils.unpack_tuple(builder, values[2])
        )
        first, second = (
            builder.shuffle_vector(*pair, _indices(range(8))) for pair in ((a, b), (c, d))
        )
        for lane, place in enumerate(cgutils.unpack_tuple(builder, values[1])):
            column = builder.shuffle_vector(first, second, _indices(range(lane, 16, 4)))
            builder.store(
                column, _address(context, builder, array, (values[0], place), row), align=1
            )

    return types.void(array, places, vectors), generate


def _define_prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, Vector(array.dtype))
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[ir.IntType(32)] * 3])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        for_reading_soon = map(ir.IntType(32), (0, 3, 1))
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *for_reading_soon])

    return types.void(array, types.intp), generate


def _define_where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    vector = chosen if isinstance(chosen, Vector) else otherwise

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], (chosen, otherwise), strict=True)
        return builder.select(values[0], *(_spread(context, builder, *p, vector) for p in pairs))

    return vector(mask, chosen, otherwise), generate


def _address(context: Any, builder: Any, array: Any, values: Any, vector: Vector) -> Any:
    data = values[0]
    if isinstance(array, types.Array):
        data = context.make_array(array)(context, builder, data).data
    pointer = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(data, [values[1]]), pointer)


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = _address(context, builder, signature.args[0], values, signature.return_type)
    return builder.load(address, align=1)


def _loader(width: int) -> Any:
    def define(_: Any, array: Any, index: Any) -> Any:
        return Vector(array.dtype, width // array.dtype.bitwidth)(array, types.intp), _load

    return intrinsic(define)


def _define_load_like(_: Any, array: Any, index: Any, like: Any) -> Any:
    return Vector(array.dtype, like.lanes)(array, types.intp, like), _load


def _define_pointer(_: Any, address: Any, dtype: Any) -> Any:
    typed = CPointer(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(typed))

    return typed(types.int64, dtype), generate


def _define_pointer_into(_: Any, array: Any, index: Any) -> Any:
    typed = CPointer(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, Vector(array.dtype))
        return builder.bitcast(address, context.get_value_type(typed))

    return typed(array, types.intp), generate


def _define_spread(_: Any, scalar: Any, like: Any) -> Any:
    vector = Vector(scalar, like.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], scalar, vector)

    return vector(scalar, like), generate


def _define_lane(_: Any, vector: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return vector.dtype(vector, types.intp), generate


def _converter(instruction: str, dtype: Any) -> Any:
    def define(_: Any, vector: Any) -> Any:
        converted = Vector(dtype, vector.lanes)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(values[0], context.get_value_type(converted))

        return converted(vector), generate

    return intrinsic(define)


def _define_as_integers(_: Any, vector: Any, dtype: Any) -> Any:
    converted = Vector(dtype.instance_type, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = context.get_value_type(converted)
        is_shorter = wanted.element.width < values[0].type.element.width
        return (builder.trunc if is_shorter else builder.zext)(values[0], wanted)

    return converted(vector, dtype), generate


def _define_shift_in(_: Any, low: Any, high: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counts = _spread(context, builder, values[2], count, low)
        return _call(builder, "fshr", [values[1], values[0], counts])

    return low(low, high, count), generate


def _define_mask(_: Any, word: Any, like: Any) -> Any:
    mask = Vector(types.boolean, like.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        low_bits = builder.trunc(values[0], ir.IntType(like.lanes))
        return builder.bitcast(low_bits, context.get_value_type(mask))

    return mask(types.uint64, like), generate


def _define_store(_: Any, array: Any, index: Any, value: Any) -> Any:
    vector = Vector(array.dtype, value.lanes if isinstance(value, Vector) else 0)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _spread(context, builder, values[2], value, vector)
        address = _address(context, builder, array, values, vector)
        # Hide where it goes. LLVM turns load, select and store at one address into a masked
        # store, which is several times slower on AMD processors.
        same = ir.FunctionType(address.type, [address.type])
        hidden = builder.asm(same, "", "=r,0", [address], side_effect=False)
        builder.store(lanes, hidden, align=1)

    return types.void(array, types.intp, value), generate


def _word_maker(word: Any) -> Any:
    def define(_: Any, mask: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), ir.IntType(64))

        return word(mask), generate

    return intrinsic(define)


def _define_lane_count(_: Any, vector: Any) -> Any:
    return types.int64(vector), lambda *_: ir.IntType(64)(vector.lanes)


def _define_count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


def _define_lowest_one(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


absolute: Any = _math("fabs")
sqrt: Any = _math("sqrt")
ceil: Any = _math("ceil")
floor: Any = _math("floor")
product: Any = intrinsic(_define_product)  # product(scalar, vector or scalar), rounded by itself
multiply_add: Any = intrinsic(_define_multiply_add)  # a * b + c, fused if the processor can
minimum: Any = _extreme("<")
maximum: Any = _extreme(">")
least: Any = intrinsic(_define_least)  # of a vector's lanes
least_of_eights: Any = intrinsic(_define_least_of_eights)  # in each lane of its group of eight
pack: Any = intrinsic(_define_pack)  # a tuple of scalars as a vector
# scatter(array, places, vectors): lane k of four float64 vectors goes to places[k] onwards
scatter: Any = intrinsic(_define_scatter)
prefetch: Any = intrinsic(_define_prefetch)  # prefetch(array, index)
where: Any = intrinsic(_define_where)  # where(mask, chosen, otherwise), as in NumPy
load: Any = _loader(BITS)  # load(array, index)
load_wide: Any = _loader(WIDE_BITS)
load_native: Any = _loader(NATIVE_BITS)  # as wide as the processor's own vectors, or 256 bits
load_like: Any = intrinsic(_define_load_like)  # load_like(array, index, like): as many lanes
pointer: Any = intrinsic(_define_pointer)  # pointer(address, np.float32), to index or load from
pointer_into: Any = intrinsic(_define_pointer_into)  # pointer_into(array, index)
spread: Any = intrinsic(_define_spread)  # spread(scalar, like): as many lanes as `like` has
lane: Any = intrinsic(_define_lane)  # lane(vector, index)
narrow: Any = _converter("fptrunc", types.float32)  # of float64 lanes
widen: Any = _converter("fpext", types.float64)  # of float32 lanes
truncate: Any = _converter("fptosi", types.int32)  # of float lanes; any that do not fit are junk
as_integers: Any = intrinsic(_define_as_integers)  # as_integers(mask or integers, np.uint8)
ones_in_lanes: Any = _math("ctpop")  # how many bits are set in each lane
# shift_in(low, high, count): low >> count, with the bits of high coming in; count wraps around
shift_in: Any = intrinsic(_define_shift_in)
mask_of: Any = intrinsic(_define_mask)  # mask_of(word, like) undoes `bits`
store: Any = intrinsic(_define_store)  # store(array, index, vector or scalar)
bits: Any = _word_maker(types.uint64)  # bits(mask): a word with bit i set where lane i is true
flags: Any = _word_maker(types.int64)  # the same, signed: to mix with signed integers
lane_count: Any = intrinsic(_define_lane_count)
count_ones: Any = intrinsic(_define_count_ones)  # of a 64-bit word
lowest_one: Any = intrinsic(_define_lowest_one)  # the place of a word's lowest set bit, or 64
