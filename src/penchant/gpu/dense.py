"""Dense products in full float32.

They are not left to PyTorch, where a process-wide setting or autocast can turn them to TF32 or
half precision.
"""

# Triton gives annotations a meaning of its own, so kernels have none but `constexpr`.
# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl

from penchant.gpu.card import BUILD_OPTIONS

_TILE = 64
_OPTIONS = {"TILE": _TILE, "DEPTH": 16, "enable_fp_fusion": True, **BUILD_OPTIONS}
_GRAM_ROWS = 1024  # summed in float32; these parts are then summed in float64
_SCRATCH_FLOATS = 2**24
SCRATCH_BYTES = 12 * _SCRATCH_FLOATS  # the parts of a Gram matrix, and their float64 copy


@triton.jit(do_not_specialize=["rows"])
def multiply_tiles(
    A, B, C, rows, columns, depth, b_stride, TILE: tl.constexpr, DEPTH: tl.constexpr
):
    program, down = tl.program_id(0).to(tl.int64), tl.cdiv(rows, TILE)
    i = program % down * TILE + tl.arange(0, TILE)[:, None]
    j = program // down * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    done = 0
    while done < depth:
        k = done + tl.arange(0, DEPTH).to(tl.int64)
        a = tl.load(A + i * depth + k[None, :], i < rows, 0.0)
        b = tl.load(B + k[:, None] * b_stride + j, j < columns, 0.0)
        total = tl.dot(a, b, total, input_precision="ieee")
        done += DEPTH
    tl.store(C + i * columns + j, total, (i < rows) & (j < columns))


@triton.jit(do_not_specialize=["first", "rows", "weight_stride"])
def gram_tiles(
    Y,
    weights,
    parts,
    first,
    rows,
    width,
    weight_stride,
    ROWS: tl.constexpr,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
):
    part = tl.program_id(2).to(tl.int64)
    i = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    j = tl.program_id(1).to(tl.int64) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    start = first + part * ROWS
    stop = tl.minimum(start + ROWS, rows)
    while start < stop:
        k = start + tl.arange(0, DEPTH)[:, None]
        a = tl.load(Y + k * width + i[None, :], (k < stop) & (i[None, :] < width), 0.0)
        b = tl.load(Y + k * width + j, (k < stop) & (j < width), 0.0)
        b *= tl.load(weights + k * weight_stride, k < stop, 0.0)
        total = tl.dot(tl.trans(a), b, total, input_precision="ieee")
        start += DEPTH
    i = i[:, None]
    tl.store(parts + (part * width + i) * width + j, total, (i < width) & (j < width))


def multiply(left: torch.Tensor, right: torch.Tensor, product: torch.Tensor) -> None:
    """Write `left @ right` into `product`.

    `left` has a multiple of 16 columns. `right` may be a range of a table's columns.
    """
    rows, columns = product.shape
    grid = (triton.cdiv(rows, _TILE) * triton.cdiv(columns, _TILE),)
    multiply_tiles[grid](
        left, right, product, rows, columns, len(right), right.stride(0), **_OPTIONS
    )


def rotate(table: torch.Tensor, rotation: torch.Tensor) -> None:
    """Rotate a table in place, by way of a copy, since several programs read each row."""
    for block in table.split(_SCRATCH_FLOATS // table.shape[1]):
        multiply(block.clone(), rotation, block)


def gram(table: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """The float64 sum of `weight * row row'`. `weights` of length 1 stands for a constant."""
    rows, width = table.shape
    across = triton.cdiv(width, _TILE)
    at_once = _SCRATCH_FLOATS // max(width, _TILE) ** 2
    stride = int(len(weights) > 1)
    total = table.new_zeros((width, width), dtype=torch.float64)
    for first in range(0, rows, at_once * _GRAM_ROWS):
        count = min(at_once, triton.cdiv(rows - first, _GRAM_ROWS))
        parts = table.new_empty((count, width, width))
        gram_tiles[across, across, count](
            table, weights, parts, first, rows, width, stride, _GRAM_ROWS, **_OPTIONS
        )
        total += parts.sum(0, dtype=torch.float64)
    return total
