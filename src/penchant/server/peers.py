"""What the replicas know of each other: who is alive, who lags, and who leads.

The leader is the live replica that started first. It refits, saves snapshots and tidies. That only
saves work: nothing goes wrong if, for a moment, two replicas each take themselves for the leader.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from penchant.server.errors import StorageError
from penchant.server.replica import Replica
from penchant.server.store.base import Presence

MAX_LAG_SECONDS = 5  # for a replica to count as ready

_WAIT_SECONDS = 0.05


class Peers:
    def __init__(self, replica: Replica, name: str) -> None:
        self.id = secrets.token_hex(8)
        self.lag = 0.0  # as of the last report, so an outage of the database does not add to it
        self.in_touch = False  # the last report reached the store
        self._replica, self._name = replica, name
        self._ahead: deque[tuple[int, float]] = deque()  # ends of the log, and when they were seen
        self._heard: tuple[list[Presence], float] = [], 0
        self._reporting = threading.Lock()
        self.report()

    def listed(self) -> list[Presence]:
        """Each replica as it was last heard of. One that has been started again appears once."""
        heard, when = self._heard
        since, own = time.monotonic() - when, self._presence()
        heard = [own if e.id == own.id else replace(e, silence=e.silence + since) for e in heard]
        newest = {each.name: each for each in heard}
        return [each for each in heard if each.is_live or newest[each.name] is each]

    @property
    def leader(self) -> Presence:
        live = [each for each in self.listed() if each.is_live]
        return min(live, key=lambda each: each.lag > MAX_LAG_SECONDS)

    @property
    def leads(self) -> bool:
        return self.in_touch and self.leader.id == self.id

    def report(self) -> list[Presence]:
        """Tell the others of this replica, and return those of them that are live."""
        store, ahead = self._replica.store, self._ahead
        with self._reporting:
            try:
                end, clock = store.position if store.is_shared else 0, time.monotonic()
                while ahead and ahead[-1][0] > end:  # the database was restored from a backup
                    ahead.pop()
                ahead.append((end, clock))
                while ahead and ahead[0][0] <= self._replica.mark.position:
                    ahead.popleft()
                self.lag = clock - ahead[0][1] if ahead else 0.0
                heard = store.report(self._presence())
            except StorageError:
                self.in_touch = False
                ahead.clear()  # or the outage would count as lag, on every replica at once
                raise
            self._heard, self.in_touch = (heard, clock), True
        return [each for each in heard if each.is_live and each.id != self.id]

    def wait_until(
        self,
        holds: Callable[[Presence], bool],
        seconds: float,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        """Wait for something to be true of every other live replica, but only so long."""
        deadline = time.monotonic() + seconds
        while not all(map(holds, self.report())) and time.monotonic() < deadline:
            time.sleep(_WAIT_SECONDS)
            meanwhile()

    def _presence(self) -> Presence:
        mark, standby = self._replica.mark, self._replica.standby
        prepared = standby.job if standby else None
        return Presence(self.id, self._name, mark.position, self.lag, mark.fit.model_id, prepared)
