"""Letting a process fork while other threads use its online models.

The child has only the thread that forked. So a fork waits until no model is half written, and the
child gets new locks in place of those that the other threads held.
"""

import os
import sys
import threading
from contextlib import ExitStack
from functools import cached_property
from weakref import WeakSet

from numba.core.compiler_lock import global_compiler_lock

from penchant.online.locking import SharedLock

_locks: WeakSet[SharedLock] = WeakSet()
_registering = threading.RLock()
_forker = threading.local()


def fork_safe_lock() -> SharedLock:
    with _registering:
        _locks.add(lock := SharedLock())
    return lock


def _hold_back_writes() -> None:
    _forker.held = held = ExitStack()
    held.enter_context(_registering)
    for lock in list(_locks):
        if lock.claimed != threading.get_ident():  # a signal handler can fork inside a write
            held.enter_context(lock.reading)
    held.enter_context(global_compiler_lock)  # last, since a write may need it to finish


def _release() -> None:
    _forker.held.close()


def _start_child() -> None:
    for lock in _locks:
        lock.drop_other_threads()
    _release()
    if sys.version_info < (3, 12):
        _renew_property_locks()


def _renew_property_locks() -> None:
    """Python 3.11 works out a `cached_property` under a lock that the whole class shares."""
    modules = [module for name, module in sys.modules.items() if name.startswith("penchant.")]
    for kind in {each for m in modules for each in vars(m).values() if isinstance(each, type)}:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_back_writes, after_in_parent=_release, after_in_child=_start_child
    )
