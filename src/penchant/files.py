"""Replacing a file so that a failure leaves the old one whole."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A step is not allowed, or the file system does not offer it. Other errors may mean lost data.
_REFUSED = {errno.EACCES, errno.EPERM, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path to write; on success it durably takes the place of `path`."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".penchant-{secrets.token_hex(6)}.tmp")
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    try:
        # A private file stays private while it is written, and where its mode cannot be set later.
        draft.touch(0o666 if mode is None else mode | 0o600, exist_ok=False)
        yield draft
        _sync(draft, os.O_RDWR)
        if mode is not None:
            with _where_allowed():
                os.chmod(draft, mode)
        os.replace(draft, target)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)
    _sync(target.parent, os.O_RDONLY)


@contextmanager
def _where_allowed() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _REFUSED:
            raise


def _sync(path: Path, flags: int) -> None:
    """Flush to the disk. Windows, write-only folders and some network drives refuse to."""
    with _where_allowed():
        descriptor = os.open(path, flags)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
