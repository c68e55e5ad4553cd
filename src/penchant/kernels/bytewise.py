"""Intrinsics for 32-bit words that are kept as float32, and for products of the bytes in them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from penchant.kernels.arrays import LANES
from penchant.kernels.simd import (
    _FEATURES,
    _FLOAT,
    _INT,
    _VECTOR,
    _call,
    _joined,
    _multiply_add,
    _operands,
    _picked,
)

_HAS = set(_FEATURES.split(","))
_BITS = 512 if "+avx512bw" in _HAS else 256
HAS_VNNI = ("+avx512vnni" if _BITS == 512 else "+avxvnni") in _HAS
IN_A_WORD = 4 if "+avx2" in _HAS else 1  # bytes; or one float, where their products are slow


# A number's `view` would do for these two, but loading it from the cache imports a compiler module.
@intrinsic
def bits_of(_: Any, number: Any) -> Any:
    return types.int32(types.float32), lambda _, builder, __, args: builder.bitcast(*args, _INT)


@intrinsic
def float_of(_: Any, bits: Any) -> Any:
    return types.float32(types.int32), lambda _, builder, __, args: builder.bitcast(*args, _FLOAT)


def _vector(bits: int, count: int) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


@intrinsic
def word_of(_: Any, vector: Any, first: Any, gain: Any, shift: Any) -> Any:
    """The codes of `vector[first:]` that fit in a word. Past its end come zeros."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(vector)(context, builder, args[0])
        address = builder.gep(array.data, [args[1]])
        if IN_A_WORD == 1:
            return builder.fmul(builder.load(address), args[2])

        def four_of(number: Any) -> Any:
            one = ir.VectorType(number.type, 4)(ir.Undefined)
            one = builder.insert_element(one, number, _INT(0))
            return _picked(builder, one, one, [0] * 4)

        gains, left = four_of(args[2]), builder.trunc(builder.sub(array.nitems, args[1]), _INT)
        inside = builder.icmp_signed(">", four_of(left), _vector(32, 4)([0, 1, 2, 3]))
        kind, address = gains.type, builder.bitcast(address, gains.type.as_pointer())
        masked = address, _INT(4), inside, kind([0.0] * 4)
        scaled = builder.fmul(_call(builder, "llvm.masked.load.v4f32.p0", kind, *masked), gains)
        whole = builder.fptosi(_call(builder, "llvm.rint.v4f32", kind, scaled), _vector(32, 4))
        codes = builder.trunc(builder.add(whole, four_of(args[3])), _vector(8, 4))
        return builder.bitcast(codes, args[2].type)

    return types.float32(vector, types.intp, types.float32, types.int32), generate


def _add_byte_products(builder: Any, query: Any, items: Any, sums: Any) -> Any:
    """For one register of 32-bit lanes."""
    if HAS_VNNI:
        return _call(builder, f"llvm.x86.avx512.vpdpbusd.{_BITS}", sums.type, sums, items, query)
    name = "llvm.x86.avx512.pmadd{}.512" if _BITS == 512 else "llvm.x86.avx2.pmadd{}"
    first, second = ("ubs.w", "w.d") if _BITS == 512 else (".ub.sw", ".wd")
    halves = _vector(16, _BITS // 16)
    operands = (builder.bitcast(each, _vector(8, _BITS // 8)) for each in (items, query))
    pairs = _call(builder, name.format(first), halves, *operands)
    ones = halves([1] * halves.count)
    return builder.add(sums, _call(builder, name.format(second), sums.type, pairs, ones))


@intrinsic
def add_products(_: Any, word: Any, words: Any, sums: Any) -> Any:
    """Add to each lane the products of its unsigned bytes with the signed ones of `word`.

    Without VNNI, the sum of two neighbouring products must fit in 16 bits.
    """

    def add(builder: Any, *operands: Any) -> Any:
        if IN_A_WORD == 1:
            return _multiply_add(builder, *operands)
        whole = [builder.bitcast(each, _vector(32, LANES)) for each in operands]
        lanes = _BITS // 32
        parts = [
            _add_byte_products(
                builder, *(_picked(builder, each, each, range(at, at + lanes)) for each in whole)
            )
            for at in range(0, LANES, lanes)
        ]
        return builder.bitcast(_picked(builder, parts[0], parts[-1], range(LANES)), _VECTOR)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _operands(context, builder, signature, args)
        return _joined(builder, [add(builder, *each) for each in operands])

    return sums(word, words, sums), generate


@intrinsic
def as_floats(_: Any, sums: Any) -> Any:
    """Until this, the lanes of a sum of bytes' products hold integers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if IN_A_WORD == 1:
            return args[0]
        vectors = cgutils.unpack_tuple(builder, args[0], sums.count)
        whole = (builder.bitcast(each, _vector(32, LANES)) for each in vectors)
        return _joined(builder, [builder.sitofp(each, _VECTOR) for each in whole])

    return sums(sums), generate


@intrinsic
def lanes_not_below(_: Any, pack: Any, threshold: Any) -> Any:
    """A bit for each lane that is at least `threshold`, or NaN: a limit that says nothing."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        bits = word(0)
        operands = _operands(context, builder, pack(*signature.args), args)
        for index, each in enumerate(operands):
            mask = builder.bitcast(builder.fcmp_unordered(">=", *each), ir.IntType(LANES))
            bits = builder.or_(bits, builder.shl(builder.zext(mask, word), word(index * LANES)))
        return bits

    return types.int64(pack, types.float32), generate
