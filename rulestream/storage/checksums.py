"""Every stored value begins with a checksum, so that damage is never read as other data."""

import sqlite3
from typing import Any
from zlib import crc32

import orjson

CHECKSUM_BYTES = 9


class DamagedError(sqlite3.DatabaseError):
    """Damage that a checksum shows. It has the code of the damage that SQLite finds itself."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def with_checksum(*parts: Any, key: object = None) -> bytes:
    """The parts, after a mark and a CRC-32 in hexadecimal. It also covers the key that they are stored under."""
    return b"".join([_checksum(key, *parts), *parts])


def without_checksum(stored: bytes, key: object = None) -> memoryview:
    if not isinstance(stored, bytes) or not stored.startswith(_checksum(key, memoryview(stored)[CHECKSUM_BYTES:])):
        raise DamagedError("a stored value does not match its checksum")
    return memoryview(stored)[CHECKSUM_BYTES:]


def pack_json(value: Any, key: object = None) -> bytes:
    return with_checksum(orjson.dumps(value), key=key)


def unpack_json(stored: bytes | str, key: object = None) -> Any:
    """Format 1 has the JSON alone: as text, or as the bytes of a list."""
    try:
        return orjson.loads(stored if isinstance(stored, str) or stored[:1] == b"[" else without_checksum(stored, key))
    except (TypeError, ValueError):
        raise DamagedError("a stored value is not JSON") from None


def _checksum(key: object, *parts: Any) -> bytes:
    checksum = crc32(orjson.dumps(key, default=repr))
    for part in parts:
        checksum = crc32(part, checksum)
    return b"#%08x" % checksum
