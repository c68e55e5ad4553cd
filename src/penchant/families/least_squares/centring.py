"""Ending a fit with a catalogue: items with few events lean on what their attributes suggest."""

import numpy as np

from penchant.families.least_squares.cpu_backend import CpuBackend
from penchant.families.least_squares.row_layout import RowLayout
from penchant.kernels.arrays import aligned_zeros
from penchant.kernels.content import take_off_all_targets
from penchant.kernels.problems import ITEMS, TIGHT, USERS
from penchant.model.content import Content


def centred(backend: CpuBackend, content: Content, layout: RowLayout, solver: str) -> Content:
    """Fit the map, and solve the back end's items about their centres and then its users.

    An item with no observed pair is its centre, and is no user's missing cell: nobody has had
    the chance to pass it over.
    """
    (users, items), (by_user, by_item) = backend.tables(), backend.problems
    pairs, blank = np.diff(by_item.offsets), layout.blank_rows(ITEMS, 1)
    content = content.fitted(items - blank, pairs, backend.workers)
    targets, scratch = np.resize(by_item.targets, len(by_item.columns)), aligned_zeros(layout.width)
    take_off_all_targets(
        content.for_kernels, users, by_item.offsets, by_item.columns, targets, scratch
    )
    backend.problems = by_user, by_item._replace(targets=targets)
    backend.also_rotated = [content.table]
    unsold, leaning = np.flatnonzero(pairs == 0), np.flatnonzero(pairs * content.shares)
    solver = solver if solver == "exact" else "cg"
    backend.half_epoch(ITEMS, solver, TIGHT)
    items[leaning] += content.centres(leaning)
    items[unsold] = blank
    backend.half_epoch(USERS, solver, TIGHT)
    items[unsold] = blank + content.centres(unsold)
    return content
