"""Deciding when idle visitors are dropped. The log carries the decision, and holds no id."""

import json
import time

from penchant.server.clock import now
from penchant.server.peers import Peers
from penchant.server.store.entries import EXPIRE, Entry
from penchant.server.writer import Writer

AT_ONCE = 100  # visitors in one entry, which other writes wait for
PAUSE_SECONDS = 0.1  # between entries

_LOOK_SECONDS = 60


class Expiry:
    def __init__(self, writer: Writer, peers: Peers, idle_seconds: float) -> None:
        self._writer, self._peers, self._idle_seconds = writer, peers, idle_seconds
        self._next_look = 0.0

    def step(self) -> None:
        """Drop some visitors if any are due. While more wait, the next call goes on."""
        if time.monotonic() < self._next_look or not self._peers.leads:
            return
        terms = {"before": now() - int(self._idle_seconds * 10**6), "most": AT_ONCE}
        due = self._writer.replica.live.model.idle_visitors(**terms)
        if due:
            self._writer.submit([Entry(EXPIRE, detail=json.dumps(terms))]).result()
        if len(due) < AT_ONCE:
            self._next_look = time.monotonic() + min(_LOOK_SECONDS, self._idle_seconds / 10)
