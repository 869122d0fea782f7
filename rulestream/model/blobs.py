"""Values as the model's file holds them: behind a checksum, so that damage is never read as other data."""

import io
import sqlite3
from collections.abc import Mapping
from math import prod
from threading import Lock
from typing import Any
from zlib import crc32

import numpy as np
import orjson
from numpy.lib.format import descr_to_dtype, dtype_to_descr

_SEAL_BYTES = 9
_npy_lock = Lock()


class DamagedError(sqlite3.DatabaseError):
    """Like the error with which SQLite reports the damage that it finds itself."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def seal(*parts: Any, key: str = "") -> bytes:
    """The parts, after a mark and a CRC-32 in hexadecimal. It also covers the key that they are stored under."""
    return b"".join([_checksum(key, *parts), *parts])


def unseal(stored: bytes, key: str = "") -> memoryview:
    if not isinstance(stored, bytes) or not stored.startswith(_checksum(key, memoryview(stored)[_SEAL_BYTES:])):
        raise DamagedError("a stored value does not match its checksum")
    return memoryview(stored)[_SEAL_BYTES:]


def _checksum(key: str, *parts: Any) -> bytes:
    checksum = crc32(str(key).encode())
    for part in parts:
        checksum = crc32(part, checksum)
    return b"#%08x" % checksum


def pack_json(value: Any, key: str = "") -> bytes:
    return seal(orjson.dumps(value), key=key)


def unpack_json(stored: bytes | str, key: str = "") -> Any:
    """Format 1 stored it as text, without a checksum."""
    try:
        return orjson.loads(stored if isinstance(stored, str) else unseal(stored, key))
    except orjson.JSONDecodeError:
        raise DamagedError("a stored value is not JSON") from None


def pack(values: Mapping[str, Any]) -> bytes:
    """A line of JSON with the plain values and the type and shape of each array, then the arrays' bytes."""
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in values.items() if name not in arrays}
    layout = {name: (dtype_to_descr(array.dtype), array.shape) for name, array in arrays.items()}
    header = orjson.dumps([plain, layout], option=orjson.OPT_APPEND_NEWLINE)
    return seal(header, *(array.ravel().view(np.uint8) for array in arrays.values()))


def unpack(stored: bytes) -> dict[str, Any]:
    if stored[:1] == b"[":
        return _unpack_format_1(stored)
    content = unseal(stored)
    place = stored.index(b"\n") + 1 - _SEAL_BYTES
    values, layout = orjson.loads(content[:place])
    for name, (description, shape) in layout.items():
        values[name] = np.frombuffer(content, descr_to_dtype(description), prod(shape), place).reshape(shape).copy()
        place += values[name].nbytes
    return dict(values)


def _unpack_format_1(stored: bytes) -> dict[str, Any]:
    """A line of JSON, then each array as a .npy file."""
    blob = io.BytesIO(stored)
    try:
        plain, arrays = orjson.loads(blob.readline())
        with _npy_lock:  # it parses a header with `ast`, which in Python 3.11 can fail on two threads at once
            return dict(plain, **{name: np.load(blob) for name in arrays})
    except (ValueError, EOFError):
        raise DamagedError("a stored value cannot be read") from None
