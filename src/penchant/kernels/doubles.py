"""Work on float64 matrices in vectors of 8, which LLVM maps onto whatever the CPU has.

The matrices are C-ordered, and a whole number of vectors wide.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

SIDE = 8  # of a tile, each of whose lines is one vector

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.DoubleType(), SIDE)


def _vector_at(context: Any, builder: Any, kind: Any, matrix: Any, line: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    width = builder.extract_value(array.shape, 1)
    number = builder.gep(array.data, [builder.add(builder.mul(line, width), column)])
    return builder.bitcast(number, _VECTOR.as_pointer())


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, SIDE)([0] * SIDE))


def _add_multiple(builder: Any, total: Any, number: Any, vector: Any) -> Any:
    product = builder.fmul(_spread(builder, number), vector, flags=["contract"])
    return builder.fadd(total, product, flags=["contract"])


@intrinsic
def add_tile(_: Any, target: Any, f: Any, g: Any, sign: Any, source: Any, count: Any) -> Any:
    """`target[f:f + 8, g:g + 8] += sign * source[:count, f:f + 8].T @ source[:count, g:g + 8]`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        into, f, g, sign, lines, count = args
        sums = [cgutils.alloca_once_value(builder, _VECTOR([0.0] * SIDE)) for _ in range(SIDE)]
        with cgutils.for_range(builder, count) as loop:
            left, right = (
                _vector_at(context, builder, source, lines, loop.index, at) for at in (f, g)
            )
            numbers = builder.bitcast(left, _VECTOR.element.as_pointer())
            vector = builder.load(right, align=8)
            for index, total in enumerate(sums):
                number = builder.load(builder.gep(numbers, [_INT(index)]))
                builder.store(_add_multiple(builder, builder.load(total), number, vector), total)
        for index, total in enumerate(sums):
            place = _vector_at(context, builder, target, into, builder.add(f, f.type(index)), g)
            added = _add_multiple(builder, builder.load(place, align=8), sign, builder.load(total))
            builder.store(added, place, align=8)

    return types.none(target, types.intp, types.intp, types.float64, source, types.intp), generate


@intrinsic
def eliminate(_: Any, matrix: Any, f: Any, g: Any, scales: Any) -> Any:
    """Solve the tile at `[f, g]` against the factorised one at `[f, f]`, from the top down."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        array, f, g, inverses = args
        inverses = context.make_array(scales)(context, builder, inverses).data
        solved: list[tuple[Any, Any]] = []
        for index in range(SIDE):
            line = builder.add(f, f.type(index))
            own, place = (_vector_at(context, builder, matrix, array, line, at) for at in (f, g))
            vector = builder.load(place, align=8)
            for numbers, earlier in solved:
                number = builder.fneg(builder.load(builder.gep(numbers, [_INT(index)])))
                vector = _add_multiple(builder, vector, number, earlier)
            inverse = builder.load(builder.gep(inverses, [line]))
            vector = _add_multiple(builder, _VECTOR([-0.0] * SIDE), inverse, vector)
            builder.store(vector, place, align=8)
            solved.append((builder.bitcast(own, _VECTOR.element.as_pointer()), vector))

    return types.none(matrix, types.intp, types.intp, scales), generate


@intrinsic
def swap_products(_: Any, matrix: Any, f: Any, g: Any, m: Any, new: Any, old: Any) -> Any:
    """Add `m * (new new' - old old')` to the tile at `[f, g]`. `new` and `old` are float32.

    Their products are exact, so a symmetric matrix stays so to the last bit, on any CPU.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        array, f, g, m, *rows = args
        rows = [context.make_array(new)(context, builder, each).data for each in rows]
        singles = ir.VectorType(ir.FloatType(), SIDE).as_pointer()

        def widened(row: Any, start: Any) -> Any:
            pointer = builder.bitcast(builder.gep(row, [start]), singles)
            return builder.fpext(builder.load(pointer, align=4), _VECTOR)

        lefts, rights = ([widened(row, start) for row in rows] for start in (f, g))
        for index in range(SIDE):
            added, removed = (builder.extract_element(each, _INT(index)) for each in lefts)
            before = builder.fneg(builder.fmul(_spread(builder, removed), rights[1]))
            change = _add_multiple(builder, before, added, rights[0])
            place = _vector_at(context, builder, matrix, array, builder.add(f, f.type(index)), g)
            scaled = builder.fmul(_spread(builder, m), change)
            builder.store(builder.fadd(builder.load(place, align=8), scaled), place, align=8)

    return types.none(matrix, types.intp, types.intp, types.float64, new, old), generate
