"""Which signals a blend has, and the constants that define them. docs/blend.md has the maths.

They come in this order: directions, which meet an item's factors; the item's own columns; a vector
of sums for each item near the timeline; and a few more for the items in it. With a catalogue, the
`content` signals follow.
"""

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.neighbour_table import SUMS
from penchant.kernels.trend import TRENDS

RECENT = 200  # events that the directions and the neighbours look back over
REMEMBERED = 4096  # and that the repeat signals do
DECAYS = np.array([0.3, 0.85, 0.99])  # from one event to the one before
DEPTH = 1024  # neighbours read for the latest event; for the one before, half as many, and so on

TASTE, BROAD_TASTE, RECENT_TASTE, COSINES = range(4)
DIRECTIONS = COSINES + len(DECAYS)
COLUMNS = 2 * (1 + TRENDS)  # the audience and each trend; then how far each is above the 50th item
TOGETHER = len(DECAYS) * SUMS  # the leading lanes of an item's sums
COUNT, LATELY, THIS_WEEK, THIS_SEASON = range(TOGETHER, LANES)
OWN, DISLIKED, REPEATED, DUE = range(4)
OWN_SIGNALS = 4
FIRST_COLUMN, FIRST_LANE = DIRECTIONS, DIRECTIONS + COLUMNS
FIRST_OWN = FIRST_LANE + LANES
SIGNALS = FIRST_OWN + OWN_SIGNALS

# An item's newness, from 1 to 0, moves its directions and its likeness to weights of their own.
NEWNESS, NEW_SIZE, UNSOLD = range(3)  # further columns
NEW_COLUMNS = 3
FIRST_LIKENESS = SIGNALS  # the cosine of its features to the history's, at each decay
FIRST_NEW_DIRECTION = FIRST_LIKENESS + len(DECAYS)
FIRST_NEW_LIKENESS = FIRST_NEW_DIRECTION + DIRECTIONS
FIRST_NEW_COLUMN = FIRST_NEW_LIKENESS + len(DECAYS)
SIGNALS_WITH_CONTENT = FIRST_NEW_COLUMN + NEW_COLUMNS

# Of each sum, inside its logarithm. Those of `WITH` differ, so that the mix can bend its curve.
GAINS = np.array(
    [*(gain for last in (60, 4000, 400) for gain in (1200, 1200, 1200, last)), 1, 5, 5, 5],
    np.float32,
)
