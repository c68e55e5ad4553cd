"""The model file's container: an uncompressed `.npz` with a JSON header. This imports no Numba.

Nothing in a file is trusted. Members must be stored plainly and fit inside the file, so reading
allocates in proportion to its size; zip's CRC of each member catches damage.
"""

import io
import json
import math
import os
import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from penchant.errors import ModelFileError, SettingsError
from penchant.files import replacing
from penchant.kernels.arrays import aligned_zeros, padded

FORMAT = "penchant-model"
FORMAT_VERSION = 2  # the newest that this release reads

Place = str | os.PathLike[str] | io.BytesIO
"""A path, or memory for a pickle."""

_HEADER = "penchant.json"
_MAX_HEADER_BYTES = 2**24
_READ_BYTES = 2**20
_DTYPES = {np.dtype(code) for code in ("?", "u1", "<i4", "<i8", "<u8", "<f4", "<f8")}
# Far beyond any trained factor, and small enough that no inner product overflows.
_LARGEST_FACTOR = 1e12

# What the zip, npy and JSON readers, and the checks on their results, raise for bad bytes.
_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


def write_archive(
    place: Place, version: int, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    described = {"format": FORMAT, "version": version, **header, "arrays": list(arrays)}
    with _drafting(place) as draft, zipfile.ZipFile(draft, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(described, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def _drafting(place: Place) -> AbstractContextManager[Any]:
    if isinstance(place, io.BytesIO):
        return nullcontext(place)
    path = os.path.expanduser(place)
    if os.path.exists(path) and not os.path.isfile(path):  # saving would replace a pipe or device
        raise SettingsError(f"{path} is not an ordinary file. Give a file name.")
    return replacing(path)


def require(condition: object, problem: str) -> None:
    """Inside `open_archive`, report the file as damaged unless `condition` holds."""
    if not condition:
        raise ValueError(problem)


class Members:
    """An open model file's header and arrays."""

    def __init__(self, archive: zipfile.ZipFile, header: dict[str, Any]) -> None:
        self._archive = archive
        self.header = header
        self.names: list[str] = header["arrays"]

    def array(
        self,
        name: str,
        dtypes: type | tuple[type, ...] | None = None,
        shape: tuple[int | None, ...] = (None,),
        *,
        low: float = -math.inf,
        high: float = math.inf,
    ) -> np.ndarray:
        """A finite array of a given type, shape and range. None in `shape` is any length."""
        info = self._archive.getinfo(f"{name}.npy")
        with self._archive.open(info) as member:
            require(np.lib.format.read_magic(member) == (1, 0), f"{name} is not an array")
            found, transposed, dtype = np.lib.format.read_array_header_1_0(member)
            allowed = dtypes is None or dtype in (dtypes if isinstance(dtypes, tuple) else [dtypes])
            require(allowed and dtype in _DTYPES and not transposed, f"{name} has the wrong type")
            require(
                len(found) == len(shape)
                and all(wanted in (None, size) for wanted, size in zip(shape, found, strict=True))
                and math.prod(found) * dtype.itemsize == info.file_size - member.tell(),
                f"{name} has the wrong size",
            )
            array = aligned_zeros(*found, dtype=dtype.type)
            _read_into(member, array.reshape(-1).view(np.uint8))
        if array.size:
            least, most = array.min().item(), array.max().item()
            finite = math.isfinite(least) and math.isfinite(most)
            require(finite and low <= least and most <= high, f"{name} is out of range")
        return array

    def table(self, name: str, rows: int, columns: int) -> np.ndarray:
        """A factor table, padded as the kernels need it."""
        stored = self.array(
            name, np.float32, (rows, columns), low=-_LARGEST_FACTOR, high=_LARGEST_FACTOR
        )
        if columns == padded(columns):
            return stored
        table = aligned_zeros(rows, padded(columns))
        table[:, :columns] = stored
        return table

    def offsets(self, name: str, count: int | None) -> np.ndarray:
        """The bounds of `count` consecutive stretches, starting at 0."""
        offsets = self.array(name, np.int64, (None if count is None else count + 1,), low=0)
        require(offsets[0] == 0 and (np.diff(offsets) >= 0).all(), f"{name} is out of order")
        return offsets

    def check_integrity(self) -> None:
        require(self._archive.testzip() is None, "a checksum does not match")


def _read_into(member: IO[bytes], buffer: np.ndarray) -> None:
    for start in range(0, len(buffer), _READ_BYTES):
        block = buffer[start : start + _READ_BYTES]
        block[:] = np.frombuffer(member.read(len(block)), np.uint8, len(block))


def open_model_file(path: str | os.PathLike[str]) -> io.BufferedReader:
    """Open a model file's bytes. A device may never end, and a pipe may never open."""
    name = os.path.expanduser(path)
    try:
        if stat.S_ISREG(os.stat(name).st_mode):
            return open(name, "rb")
    except OSError as error:
        raise ModelFileError(f"Cannot open {name}: {error.strerror}. Check the path.") from error
    raise ModelFileError(
        f"Cannot open {name}: it is a folder, pipe or device. Give the name of a model file."
    )


@contextmanager
def open_archive(place: Place) -> Iterator[Members]:
    """Whatever goes wrong in reading the members comes out as `ModelFileError`."""
    name = "The pickle" if isinstance(place, io.BytesIO) else os.path.expanduser(place)
    with place if isinstance(place, io.BytesIO) else open_model_file(place) as file:
        try:
            if not zipfile.is_zipfile(file):
                file.seek(0)
                require(not begins_like_a_model(file), "it is cut short")
                raise _foreign(name)
            with zipfile.ZipFile(file) as archive:
                yield Members(archive, _checked_header(archive, name, file.seek(0, os.SEEK_END)))
        except _DAMAGE as error:
            raise ModelFileError(
                f"{name} is damaged ({error!s:.200}). Restore it from a copy, or fit again."
            ) from error


def begins_like_a_model(file: IO[bytes]) -> bool:
    """True of a damaged model file too."""
    return _HEADER.encode() in file.read(64)


def _foreign(name: str) -> ModelFileError:
    return ModelFileError(
        f"{name} is not a Penchant model file. Give a file written by `penchant fit` or Model.save."
    )


def _checked_header(archive: zipfile.ZipFile, name: str, size: int) -> dict[str, Any]:
    entries = archive.infolist()
    if _HEADER not in archive.namelist():
        raise _foreign(name)
    require(all(e.compress_type == zipfile.ZIP_STORED for e in entries), "it was recompressed")
    require(
        all(e.file_size == e.compress_size for e in entries)
        and sum(e.file_size for e in entries) <= size
        and archive.getinfo(_HEADER).file_size <= _MAX_HEADER_BYTES,
        "its parts claim more room than it has",
    )
    header = json.loads(archive.read(_HEADER))
    if header["format"] != FORMAT:
        raise _foreign(name)
    require(type(header["version"]) is int and header["version"] > 0, "it has no format version")
    if header["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} has format version {header['version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade Penchant to open it."
        )
    expected = [_HEADER, *(f"{array}.npy" for array in header["arrays"])]
    require(archive.namelist() == expected, "parts are missing or added")
    require(len(set(expected)) == len(expected), "a part is repeated")
    return header
