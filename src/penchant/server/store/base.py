"""What the server needs of a store, whatever the store keeps it in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from penchant.data.ids import Key
from penchant.model.frozen import Model
from penchant.server.store.entries import Entry
from penchant.server.store.marks import Mark

# The models in a store. The last two are followed by the position of the job that saved them.
SNAPSHOT, NEXT, PREVIOUS = "snapshot", "next-", "previous-"

SILENT_SECONDS = 5  # after which a replica is taken for dead

_CHUNK = 10_000

# The hour since 1970, the server's run, the placement, the model, what is counted, and how many.
Count = tuple[int, str, str, str, str, int]


@dataclass(frozen=True)
class Presence:
    """What a replica last said of itself."""

    id: str  # new at each start
    name: str
    position: int
    lag: float  # seconds for which it has known of an entry and not applied it
    model_id: str
    prepared: int | None  # the job whose model it holds ready
    silence: float = 0  # seconds since it said so

    @property
    def is_live(self) -> bool:
        return self.silence < SILENT_SECONDS


class Store(Protocol):
    """An ordered log of changes, and a few models that stand at places in it. Threads share it."""

    is_shared: bool  # other servers may write to it too
    damage: str | None  # what to tell the user, once the log is found damaged and unusable

    @property
    def position(self) -> int:
        """Of the newest entry."""

    @property
    def pruned_through(self) -> int:
        """The entries up to here have been dropped."""

    def append(self, batches: Sequence[Sequence[Entry]]) -> list[list[Entry]]:
        """Store the batches durably, all or none. Returns them with positions, less repeats."""

    def read(self, after: int, count: int) -> list[Entry]:
        """Up to `count` of the entries that follow a position, as far as the log still has them."""

    def follow(self, mark: Mark, count: int) -> list[Entry]:
        """`read`, but `OutOfStepError` unless they are just as other replicas applied them."""

    def save(self, model: Model, mark: Mark, name: str = SNAPSHOT) -> None:
        """Replace a model in one step, unless another replica has saved a later one."""

    def load(self, name: str = SNAPSHOT) -> tuple[Model, Mark] | None:
        """None if there is no such model. `StateError` if the log does not meet the snapshot."""

    def names(self) -> list[str]:
        """Of the models other than the snapshot."""

    def discard(self, name: str) -> None: ...

    def report(self, presence: Presence) -> list[Presence]:
        """Tell the other replicas of this one. Returns them all, the first to start first."""

    def leave(self, replica: str) -> None:
        """Take the replica with this id off that list."""

    def hash(self, key: Key) -> bytes:
        """The salted hash by which the log knows a user."""

    def forgotten(self, after: int = 0) -> dict[bytes, int]:
        """The hash of everyone forgotten after a position, and where they last were."""

    def newest_pruned(self) -> int | None:
        """The latest time of any event that the log no longer holds."""

    def erasing(self, saved: int) -> Iterator[None]:
        """Erase the users forgotten up to a saved position. Writes may come between the steps."""

    def pruning(self, through: int, before: int) -> Iterator[None]:
        """Drop entries up to a position that were logged before a time, step by step."""

    def save_counts(self, rows: Sequence[Count], first_hour: int) -> None:
        """Store these totals in the place of lower ones, and drop those before an hour."""

    def counts(self, first_hour: int) -> list[tuple[str, str, str, int]]:
        """The totals from an hour on, by placement, model and what is counted, in that order."""

    def log_bytes(self) -> int: ...

    def close(self) -> None: ...


def chunks(store: Store, after: int, through: int) -> Iterator[list[Entry]]:
    """The entries that the log still has between two positions."""
    while chunk := [each for each in store.read(after, _CHUNK) if each.position <= through]:
        yield chunk
        after = chunk[-1].position
