"""What the server needs of a store, whatever the store keeps it in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from penchant.data.ids import Key
from penchant.model.frozen import Model
from penchant.server.store.entries import EVENT, Entry


@dataclass(frozen=True)
class Mark:
    """Where a model stands in the log. It is saved together with the model."""

    origin: str  # the SHA-256 of the model file that was last rolled out
    position: int  # of the last entry applied
    events: int  # applied in the store's whole life
    fitted_position: int  # where the last refit or roll-out began
    fitted_at: int  # microseconds: when it ended

    def after(self, entries: Sequence[Entry]) -> "Mark":
        position = entries[-1].position if entries else self.position
        events = self.events + sum(entry.kind == EVENT for entry in entries)
        return replace(self, position=position, events=events)


class Store(Protocol):
    """An ordered log of changes, and one snapshot. One thread at a time may use the log."""

    position: int  # of the newest entry
    pruned_through: int  # the entries up to here have been dropped
    damage: str | None  # what to tell the user, once the log is found damaged and unusable
    snapshot_file: Path  # where `pc.load` can open the snapshot

    def append(self, batches: Sequence[Sequence[Entry]]) -> list[list[Entry]]:
        """Store the batches durably, all or none. Returns them with positions, less repeats."""

    def read(self, after: int, count: int) -> list[Entry]:
        """Up to `count` of the entries that follow a position."""

    def save(self, model: Model, mark: Mark) -> None:
        """Replace the snapshot in one step. The log may be in use meanwhile."""

    def load(self) -> tuple[Model, Mark] | None:
        """The snapshot, or None in a new store. `StateError` if the log does not meet it."""

    def hash(self, key: Key) -> bytes:
        """The salted hash by which the log knows a user."""

    def forgotten(self) -> dict[bytes, int]:
        """The hash of everyone ever forgotten, and the position at which they last were."""

    def newest_pruned(self) -> int | None:
        """The latest time of any event that the log no longer holds."""

    def erasing(self, saved: int) -> Iterator[None]:
        """Erase the users forgotten up to a saved position. Writes may come between the steps."""

    def pruning(self, through: int, before: int) -> Iterator[None]:
        """Drop entries up to a position that were logged before a time, step by step."""

    def log_bytes(self) -> int: ...

    def close(self) -> None: ...
