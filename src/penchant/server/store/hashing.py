"""The salted hashes that a log keeps in place of ids."""

import hashlib

from penchant.data.ids import Key
from penchant.server.store.entries import Entry


def salted_hash(salt: bytes, key: Key, domain: bytes = b"user") -> bytes:
    return hashlib.blake2b(str(key).encode(), digest_size=16, key=salt, person=domain).digest()


def receipt_of(salt: bytes, entry: Entry) -> bytes | None:
    """What stands for an event's own id."""
    return None if entry.event_id is None else salted_hash(salt, entry.event_id, b"event")


def log_identity(salt: bytes) -> str:
    """What tells a log from every other."""
    return salted_hash(salt, "", b"log").hex()
