"""Pack operations for a blend's signals."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from penchant.kernels.arrays import LANES
from penchant.kernels.simd import _FLOAT, _INT, _VECTOR, Pack, _addresses, _joined, _picked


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
