"""Tiles of a matrix product that stay in registers: a pack that holds several rows, end to end."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from penchant.kernels.simd import _addresses, _joined, _multiply_add, _spread


@intrinsic
def add_multiples(_: Any, array: Any, offset: Any, stride: Any, pack: Any, tile: Any) -> Any:
    """`tile`, with `array[offset + i * stride] * pack` added to its row `i`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        vectors, sums = (cgutils.unpack_tuple(builder, each) for each in args[3:])
        number = builder.gep(data, [args[1]])
        for first in range(0, tile.count, pack.count):
            multiple = _spread(builder, builder.load(number))
            for index, vector in enumerate(vectors, first):
                sums[index] = _multiply_add(builder, multiple, vector, sums[index])
            number = builder.gep(number, [args[2]])
        return _joined(builder, sums)

    return tile(array, types.intp, types.intp, pack, tile), generate


@intrinsic
def store_rows(_: Any, array: Any, offset: Any, stride: Any, tile: Any, width: Any) -> Any:
    """Write the rows of `tile`, each `stride` after the one before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors, place = iter(cgutils.unpack_tuple(builder, args[3])), args[1]
        for _ in range(tile.count // width.count):
            for address in _addresses(context, builder, signature, (args[0], place), width.count):
                builder.store(next(vectors), address, align=4)
            place = builder.add(place, args[2])

    return types.none(array, types.intp, types.intp, tile, width), generate
