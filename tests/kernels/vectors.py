"""Vectors made to strain 8-bit codes."""

import numpy as np
from hypothesis import strategies as st

SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "one large": lambda rng, size: rng.normal(size=size) * np.where(np.arange(size[1]), 1, 300),
    "ragged": lambda rng, size: rng.normal(size=size) * 10.0 ** rng.integers(-12, 3, size),
    "at the peak": lambda rng, size: np.ones(size) * rng.choice([-1, 1], (size[0], 1)),
    "nearly equal": lambda rng, size: 1 + 1e-6 * rng.normal(size=size),
    "whole": lambda rng, size: rng.integers(-1, 2, size),
    # Every code is off by nearly a half, and all in one direction.
    "rounded down": lambda rng, size: _under_a_peak(rng.integers(0, 3, size) + 0.499, rng),
    "rounded up": lambda rng, size: _under_a_peak(rng.integers(60, 63, size) + 0.501, rng),
}
SIZES = [
    [1.0],
    [1.0],
    [0, 1, 8],
    [1e-44, 1e-38, 1e-22, 1e-12],
    [1e12, 1e19, 1e36],
    [0, 1e-20, 1, 1e20],
]
WIDTHS = st.integers(1, 21) | st.sampled_from([64, 129, 256, 2048])
KINDS = st.tuples(st.sampled_from(list(SHAPES)), st.sampled_from(SIZES), st.booleans())


def _under_a_peak(vectors, rng):
    vectors[:, 0] = rng.choice([64, 127], len(vectors))
    return vectors


def vectors_of(kind, count, width, rng):
    shape, sizes, has_non_finite = kind
    with np.errstate(over="ignore"):
        vectors = (SHAPES[shape](rng, (count, width)) * rng.choice(sizes, (count, 1))).astype("f4")
    for row in np.flatnonzero(rng.random(count) < 0.15 * has_non_finite):
        vectors[row, rng.integers(width)] = rng.choice([np.nan, np.inf, -np.inf])
    return vectors
