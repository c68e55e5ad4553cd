"""What can go wrong in a server, beside bad input."""

from penchant.errors import PenchantError


class StateError(PenchantError):
    """The state cannot be used as it is, or not with this model."""


class BusyError(StateError):
    """Another deploy or rollback is under way, or has taken this job's place."""


class StorageError(PenchantError):
    """The log cannot be read or written just now."""


class UnavailableError(StorageError):
    """The database is away, or the server is stopping. Another try may succeed."""


class OutOfStepError(UnavailableError):
    """The log no longer leads on from this replica's model, so it must load the snapshot."""


class DamageError(StateError, StorageError):
    """The log is damaged, and trying again will not help."""


class OverloadedError(PenchantError):
    """Changes arrive faster than they can be stored."""


class BrokenError(PenchantError):
    """The model fell behind the log. Only a restart brings them together again."""
