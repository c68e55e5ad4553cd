"""What can go wrong in a server, beside bad input."""

from penchant.errors import PenchantError


class StateError(PenchantError):
    """The state folder cannot be used as it is, or not with this model."""


class StorageError(PenchantError):
    """The log cannot be read or written just now."""


class DamageError(StateError, StorageError):
    """The log is damaged, and trying again will not help."""


class OverloadedError(PenchantError):
    """Changes arrive faster than they can be stored."""


class BrokenError(PenchantError):
    """The model fell behind the log. Only a restart brings them together again."""
