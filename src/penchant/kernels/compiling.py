"""The decorators that every compiled function goes through."""

import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from penchant.files import replacing

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Kernels cannot allocate, so callers pass scratch arrays. In return there are no reference
    # counts, which threads would fight over, and compiling is quicker.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
# Enough to vectorise sums, while NaN and infinity keep their meaning.
_REORDERING = {"reassoc", "contract"}
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Keeps each compiled form of a kernel in a file of its own. A bad file costs a compile.

    Numba's own cache fails the job on a damaged file or a full disk, and processes that compile at
    once can cross the entries of its index. It also imports the whole compiler, which takes 0.3 s.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        key = self._index_key(signature, context.codegen())
        with suppress(Exception):  # a whole file can still name a class that has since moved
            stored = self._path(key).read_bytes()
            # Damaged machine code could crash the process, so it is never loaded.
            if stored.startswith(_checksum(payload := stored[_CHECKSUM_BYTES:])):
                stored_key, reduced = pickle.loads(payload)
                if stored_key == key:
                    return self._impl.rebuild(context, reduced)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            key = self._index_key(signature, compiled.codegen)
            payload = dumps((key, self._impl.reduce(compiled)))
            with suppress(OSError):
                self._impl.locator.ensure_cache_path()
                with replacing(self._path(key)) as draft:
                    draft.write_bytes(_checksum(payload) + payload)

    def _path(self, key: Any) -> Path:
        form = hashlib.sha256(repr(key).encode()).hexdigest()[:12]
        return Path(self.cache_path, f"{self._impl.filename_base}.{form}.nbc")


def _checksum(payload: bytes) -> bytes:
    """Differs too if another release of the compiler wrote the payload."""
    return hashlib.sha256(f"{numba.__version__} {llvmlite.__version__}".encode() + payload).digest()


def kernel(function: Callable[..., Any], fastmath: Any = _REORDERING) -> Any:
    """A serial function, callable from Python without the GIL, cached on disk where possible."""
    # Cache files are named after the function, so changed source gets new ones.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename))
    compiled = numba.njit(fastmath=fastmath, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _KernelCache(function)
    return compiled


def helper(function: Callable[..., Any], fastmath: Any = _REORDERING) -> Any:
    """A piece of a kernel, inlined into its callers. Python cannot call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, fastmath=fastmath, **_OPTIONS)(
        function
    )


# For sums that must come out the same to the last bit wherever they are computed.
ordered_kernel = partial(kernel, fastmath=False)
ordered_helper = partial(helper, fastmath=False)


@cache
def _digest(path: Path) -> str:
    """Changes with the file and with every kernel module that it imports."""
    source = path.read_bytes()
    imported = re.findall(rb"^from penchant\.kernels\.(\w+) import", source, re.MULTILINE)
    parts = [_digest(Path(__file__).with_name(f"{name.decode()}.py")) for name in imported]
    return hashlib.sha256(source + "".join(parts).encode()).hexdigest()[:8]
