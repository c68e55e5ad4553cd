"""Packs: short float32 vectors that live in registers, with ordinary arithmetic.

A pack is a fixed number of 16-lane LLVM vectors, which LLVM maps onto whatever the CPU has.
Its size comes from a `width_token`. Offsets count elements from the start of a C-ordered array.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from penchant.kernels.arrays import LANES, width_token

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE_REGISTERS = "+avx512f" in _FEATURES  # 32 of them, each a whole vector
# Of the CPUs that Numba supports, only some x86 ones have no fused multiply-add.
_HAS_FMA = "+fma" in _FEATURES or not binding.get_process_triple().startswith("x86")

VECTOR = width_token(LANES)
TILE = width_token(LANES * LANES)

_INT = ir.IntType(32)
_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)


class Pack(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Pack({count})")


@register_model(Pack)
class _PackModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pack: Pack) -> None:
        super().__init__(manager, pack, ir.ArrayType(_VECTOR, pack.count))


def _joined(builder: Any, vectors: list[Any]) -> Any:
    return cgutils.pack_array(builder, vectors)


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)([0] * LANES))


def _operands(context: Any, builder: Any, signature: Any, args: Any) -> list[tuple[Any, ...]]:
    """The arguments of each vector's operation. A number is repeated in every lane."""
    count = signature.return_type.count
    columns = [
        cgutils.unpack_tuple(builder, value, count)
        if isinstance(kind, Pack)
        else [_spread(builder, context.cast(builder, value, kind, types.float32))] * count
        for value, kind in zip(args, signature.args, strict=True)
    ]
    return list(zip(*columns, strict=True))


def _addresses(context: Any, builder: Any, signature: Any, args: Any, count: int) -> list[Any]:
    """Where each vector lies, for a call whose first arguments are an array and an offset."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    start = builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.intp)])
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    start = builder.bitcast(start, vector.as_pointer())
    return [builder.gep(start, [_INT(index)]) for index in range(count)]


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Always fused, or never. LLVM may fuse its `fmuladd` in one loop and split it in another."""
    if not _HAS_FMA:
        return builder.fadd(builder.fmul(a, b), c)
    name = "llvm.fma.f32" if c.type == _FLOAT else f"llvm.fma.v{LANES}f32"
    return _call(builder, name, c.type, a, b, c)


def _picked(builder: Any, left: Any, right: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INT, len(lanes))(list(lanes)))


def _folded(builder: Any, vector: Any, lanes: int) -> Any:
    """The vector with its upper half added to its lower, until `lanes` are left."""
    while (half := vector.type.count // 2) >= lanes:
        halves = (_picked(builder, vector, vector, range(at, at + half)) for at in (0, half))
        vector = builder.fadd(*halves)
    return vector


def _neighbour_sums(builder: Any, a: Any, b: Any) -> Any:
    """In each four lanes: a0 + a1, a2 + a3, b0 + b1, b2 + b3."""
    even = [four + lane for four in range(0, LANES, 4) for lane in (0, 2, LANES, LANES + 2)]
    odd = [lane + 1 for lane in even]
    return builder.fadd(_picked(builder, a, b, even), _picked(builder, a, b, odd))


@intrinsic
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    """The pack at `offset`. A float64 array is rounded on the way."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args, width.count)
        vectors = [builder.load(address, align=4) for address in addresses]
        if array.dtype == types.float64:
            vectors = [builder.fptrunc(vector, _VECTOR) for vector in vectors]
        return _joined(builder, vectors)

    return Pack(width.count)(array, offset, width), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, pack: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _addresses(context, builder, signature, args, pack.count)
        for index, address in enumerate(addresses):
            builder.store(builder.extract_value(args[2], index), address, align=4)

    return types.none(array, offset, pack), generate


def _prefetching(nearness: int) -> Any:
    """An intrinsic that starts bringing a pack into a cache. 3 is the nearest."""

    @intrinsic
    def fetch(_: Any, array: Any, offset: Any, width: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            for address in _addresses(context, builder, signature, args, width.count):
                pointer = builder.bitcast(address, cgutils.voidptr_t)
                hints = _INT(0), _INT(nearness), _INT(1)
                _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *hints)

        return types.none(array, offset, width), generate

    return fetch


prefetch = _prefetching(3)
prefetch_far = _prefetching(2)  # to the second cache, where it displaces nothing that is in use


@intrinsic
def zeros(_: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _joined(builder, [_VECTOR([0.0] * LANES)] * width.count)

    return Pack(width.count)(width), generate


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (cgutils.unpack_tuple(builder, each, left.count) for each in args)
        # A wide pack gets several sums, so that no single chain of additions sets the pace.
        chains = -(-left.count // 4)
        sums = [builder.fmul(a[index], b[index]) for index in range(min(chains, 4))]
        for index in range(len(sums), left.count):
            chain = index % len(sums)
            sums[chain] = _multiply_add(builder, a[index], b[index], sums[chain])
        while len(sums) > 1:
            sums = [*sums[2:], builder.fadd(sums[0], sums[1])]
        return builder.extract_element(_folded(builder, sums[0], 1), _INT(0))

    return types.float32(left, right), generate


@intrinsic
def store_four_dots(_: Any, array: Any, offset: Any, pack: Any, table: Any, places: Any) -> Any:
    """Write `pack`'s inner products with the packs at four places of `table`.

    Adding up the lanes of all four together takes a third of the work of four `dot` calls.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rows = [
            _addresses(context, builder, types.none(table, places.dtype), (args[3], at), pack.count)
            for at in cgutils.unpack_tuple(builder, args[4], 4)
        ]
        sums = [_VECTOR([-0.0] * LANES)] * 4
        for index, vector in enumerate(cgutils.unpack_tuple(builder, args[2], pack.count)):
            loaded = [builder.load(row[index], align=4) for row in rows]
            sums = [
                _multiply_add(builder, vector, *each) for each in zip(loaded, sums, strict=True)
            ]
        while len(sums) > 1:
            sums = [_neighbour_sums(builder, *sums[at : at + 2]) for at in range(0, len(sums), 2)]
        (address,) = _addresses(context, builder, signature, args, 1)
        four = _folded(builder, sums[0], 4)
        builder.store(four, builder.bitcast(address, four.type.as_pointer()), align=4)

    return types.none(array, offset, pack, table, places), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`. In ordered kernels and helpers, numbers and packs are rounded alike."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not isinstance(c, Pack):
            return _multiply_add(builder, *args)
        operands = _operands(context, builder, signature, args)
        return _joined(builder, [_multiply_add(builder, *each) for each in operands])

    return c(a, b, c), generate


@intrinsic
def add_outer(_: Any, array: Any, offset: Any, vector: Any, tile: Any) -> Any:
    """The 16 x 16 `tile` plus the outer product of `array[offset:offset + 16]` and `vector`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (address,) = _addresses(context, builder, signature, args, 1)
        numbers = builder.bitcast(address, _FLOAT.as_pointer())
        right = builder.extract_value(args[2], 0)
        rows = cgutils.unpack_tuple(builder, args[3], LANES)
        for index, row in enumerate(rows):
            left = _spread(builder, builder.load(builder.gep(numbers, [_INT(index)])))
            rows[index] = _multiply_add(builder, left, right, row)
        return _joined(builder, rows)

    return tile(array, offset, vector, tile), generate


@intrinsic
def store_transposed(_: Any, array: Any, offset: Any, stride: Any, tile: Any) -> Any:
    """Write the columns of a 16 x 16 `tile`, each `stride` after the one before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rows = cgutils.unpack_tuple(builder, args[3], LANES)
        for bit in (1, 2, 4, 8):  # each round swaps one bit between the row's number and the lane's
            low = [(lane & ~bit) + (LANES if lane & bit else 0) for lane in range(LANES)]
            high = [lane + bit for lane in low]
            rows = [
                _picked(builder, rows[row & ~bit], rows[row | bit], high if row & bit else low)
                for row in range(LANES)
            ]
        place = args[1]
        for row in rows:
            (address,) = _addresses(context, builder, signature, (args[0], place), 1)
            builder.store(row, address, align=4)
            place = builder.add(place, args[2])

    return types.none(array, types.intp, types.intp, tile), generate


@intrinsic
def load_four_times(_: Any, array: Any, offset: Any) -> Any:
    """One vector that holds the four floats at `offset`, four times over."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (address,) = _addresses(context, builder, signature, args, 1)
        pointer = builder.bitcast(address, ir.VectorType(_FLOAT, 4).as_pointer())
        four = builder.load(pointer, align=4)
        return _joined(builder, [_picked(builder, four, four, [0, 1, 2, 3] * 4)])

    return Pack(1)(array, offset), generate


@intrinsic
def signed_log(_: Any, pack: Any) -> Any:
    """`sign(x) * log2(1 + |x|)` for one vector, in straight lines between the powers of two.

    That is what a float's bits spell when they are read as an integer.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = ir.VectorType(_INT, LANES)
        bits = builder.bitcast(builder.extract_value(args[0], 0), integers)
        signs = builder.and_(bits, integers([-(2**31)] * LANES))
        sizes = builder.bitcast(builder.xor(bits, signs), _VECTOR)
        grown = builder.bitcast(builder.fadd(sizes, _VECTOR([1.0] * LANES)), integers)
        steps = builder.sitofp(builder.sub(grown, integers([127 << 23] * LANES)), _VECTOR)
        logs = builder.bitcast(builder.fmul(steps, _VECTOR([2.0**-23] * LANES)), integers)
        return _joined(builder, [builder.bitcast(builder.or_(logs, signs), _VECTOR)])

    return pack(pack), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), generate


def _define_operator(instruction: str, *operators: Callable[..., Any]) -> None:
    """Lane by lane between two packs, or between a pack and a number."""

    def result(left: Any, right: Any) -> Pack | None:
        return next((kind for kind in (left, right) if isinstance(kind, Pack)), None)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit = getattr(builder, instruction)
        operands = _operands(context, builder, signature, args)
        return _joined(builder, [emit(a, b, flags=["contract"]) for a, b in operands])

    # Lowered in place: `overload` would compile a function for each use, and take seconds.
    for each in operators:
        type_callable(each)(lambda _: result)
        for kinds in ((Pack, Pack), (Pack, types.Number), (types.Number, Pack)):
            lower_builtin(each, *kinds)(generate)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)
