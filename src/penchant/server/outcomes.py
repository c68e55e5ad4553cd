"""Counting the lists that are served, and the events that come of them.

A request only adds to counts in memory, which reach the store a few seconds later. A list's id
carries its own placement and model under a signature, so no list is stored, and any replica can
credit an event to it.
"""

import logging
import os
import threading
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from hmac import compare_digest
from itertools import count
from typing import Any

from penchant.server.clock import now
from penchant.server.limits import MAX_PLACEMENTS
from penchant.server.store.base import Store

logger = logging.getLogger(__name__)

SAVE_SECONDS = 5
OTHER = "(other)"  # stands for the placements past the limit. No caller can give this name.

# These words are stored. An event's type follows the third.
LISTS, FALLBACKS, EVENTS = "lists", "fallbacks", "events:"

_HOUR = 3600 * 10**6
_CREDITED_HOURS = 30 * 24  # after which a list's id is stale
_PLACEMENT_HOURS = 7 * 24  # unused for this long, a placement gives up its place
_KEPT_HOURS = 400 * 24
_METERED_MODELS = 8
_KEY_NAME = ""  # no user has this id, so its hash is a secret of the store's

Series = tuple[str, str, str]  # a placement, a model's id, and what is counted


class Outcomes:
    def __init__(self, store: Store) -> None:
        self._store, self._signer = store, blake2b(key=store.hash(_KEY_NAME), digest_size=8)
        self._run, self._serials = os.urandom(6).hex(), count()
        self._mutex, self._saving = threading.Lock(), threading.Lock()
        # Whole totals of this run are saved, and not additions, so saving twice does no harm.
        self._hourly: Counter[tuple[int, Series]] = Counter()
        self._unsaved: set[tuple[int, Series]] = set()
        self._metered: dict[str, Counter[Series]] = {}
        self._hour = now() // _HOUR
        self._placements = self._placements_in_use()

    def served(self, placement: str, model_id: str, fell_back: bool) -> str:
        """Count a list, and give its id."""
        with self._mutex:
            placement = self._admitted(placement)
            self._add((placement, model_id, LISTS))
            if fell_back:
                self._add((placement, model_id, FALLBACKS))
            facts = f"{placement}~{model_id}~{self._hour:x}~{self._run}{next(self._serials):x}"
        return f"{facts}~{self._signature(facts)}"

    def credit(self, events: Iterable[tuple[object, str | None]]) -> None:
        """Count each (list's id, event's type). A stale or made-up id counts for nothing."""
        for list_id, kind in events:
            if not (isinstance(list_id, str) and list_id.isascii()):
                continue
            facts, _, signature = list_id.rpartition("~")
            if compare_digest(signature, self._signature(facts)):
                placement, model_id, hour, _ = facts.split("~")
                if self._hour - int(hour, 16) <= _CREDITED_HOURS:
                    with self._mutex:
                        self._add((placement, model_id, EVENTS + (kind or "event")))

    def since(self, time: int | None) -> list[dict[str, Any]]:
        """The totals of all replicas, from the start of the hour that holds `time`."""
        self.save()
        totals: dict[tuple[str, str], dict[str, int]] = {}
        for placement, model_id, name, total in self._store.counts((time or 0) // _HOUR):
            totals.setdefault((placement, model_id), {})[name] = total
        return [
            {
                "placement": placement,
                "model_id": model_id,
                "lists": (lists := counted.pop(LISTS, 0)),
                "fallback_share": counted.pop(FALLBACKS, 0) / max(lists, 1),
                "events": {name.removeprefix(EVENTS): total for name, total in counted.items()},
            }
            for (placement, model_id), counted in totals.items()
        ]

    def of_this_run(self) -> dict[Series, int]:
        """The latest models' counts, for Prometheus, which adds up runs and replicas itself."""
        with self._mutex:
            return {key: total for each in self._metered.values() for key, total in each.items()}

    def save(self) -> None:
        """If the store fails, the counts wait for the next call."""
        with self._saving:
            with self._mutex:
                before, self._hour = self._hour, max(self._hour, now() // _HOUR)
                totals = {key: self._hourly[key] for key in self._unsaved}
            if totals:
                rows = [(hour, self._run, *of, total) for (hour, of), total in totals.items()]
                self._store.save_counts(rows, self._hour - _KEPT_HOURS)
            with self._mutex:
                self._unsaved -= {key for key in totals if self._hourly[key] == totals[key]}
                for key in {key for key in self._hourly if key[0] < self._hour} - self._unsaved:
                    del self._hourly[key]
            if self._hour != before:
                self._placements = self._placements_in_use()

    def _placements_in_use(self) -> set[str]:
        counts = self._store.counts(self._hour - _PLACEMENT_HOURS)
        return {placement for placement, _, name, _ in counts if name == LISTS}

    def _admitted(self, placement: str) -> str:
        if placement not in self._placements and len(self._placements) >= MAX_PLACEMENTS:
            if OTHER not in self._placements:
                logger.warning(
                    f"There are over {MAX_PLACEMENTS} placements, so new ones count as {OTHER}. "
                    "A placement should name a place on a page, and hold no id."
                )
            placement = OTHER
        self._placements.add(placement)
        return placement

    def _add(self, series: Series) -> None:
        key, model_id = (self._hour, series), series[1]
        self._hourly[key] += 1
        self._unsaved.add(key)
        # The model that was counted last goes to the end, and the longest idle one makes room.
        metered = self._metered.pop(model_id) if model_id in self._metered else Counter()
        self._metered[model_id] = metered
        metered[series] += 1
        if len(self._metered) > _METERED_MODELS:
            del self._metered[next(iter(self._metered))]

    def _signature(self, facts: str) -> str:
        signer = self._signer.copy()
        signer.update(facts.encode())
        return signer.hexdigest()
