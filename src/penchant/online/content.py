"""Items' features in an online model, which follow the catalogue as it changes."""

from dataclasses import replace

import numpy as np

from penchant.kernels.arrays import places_in
from penchant.kernels.content import Features
from penchant.model.content import Content, features_of
from penchant.online.growing import GrowingArrays
from penchant.online.learner import LiveParts


class LiveContent:
    """Keeps `content` up to date in place. Its terms and its map wait for a refit."""

    def __init__(self, start: Content, live: LiveParts) -> None:
        starts, stops, terms, values = start.features
        live.items.add(first_terms=starts, last_terms=stops, term_limits=stops, shares=start.shares)
        self.content, self._live = replace(start), live
        self._entries = GrowingArrays(terms=terms, values=values)

    def follow_tables(self, first_item: int) -> Content:
        items, entries, content = self._live.items, self._entries, self.content
        content.features = Features(
            items["first_terms"], items["last_terms"], entries["terms"], entries["values"]
        )
        content.shares = items["shares"]
        content.shares[first_item:] = 1
        return content

    def describe(self, rows: np.ndarray) -> np.ndarray:
        """Work out these distinct items' features afresh. Returns those that have a centre."""
        items, entries = self._live.items, self._entries
        found = features_of(self.content.terms.features(self._live.catalogue, rows))
        starts, limits = items["first_terms"], items["term_limits"]
        lengths = found.stops - found.starts
        outgrown = starts[rows] + lengths > limits[rows]
        ends = entries.count + np.cumsum(lengths * outgrown)
        entries.grow(int(ends.max(initial=entries.count)))
        starts[rows[outgrown]], limits[rows[outgrown]] = (ends - lengths)[outgrown], ends[outgrown]
        items["last_terms"][rows] = starts[rows] + lengths
        places = places_in(starts[rows], lengths)
        entries["terms"][places], entries["values"][places] = found.terms, found.values
        return np.asarray(rows[self.follow_tables(items.count).shares[rows] > 0], np.int32)

    def frozen(self) -> Content:
        content = self.content
        return replace(
            content, features=features_of(content.matrix()), shares=content.shares.copy()
        )
