"""Arrays and plain values as one stored blob."""

import io
from collections.abc import Mapping
from math import prod
from threading import Lock
from typing import Any

import numpy as np
import orjson
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from rulestream.storage.checksums import CHECKSUM_BYTES, DamagedError, with_checksum, without_checksum

_npy_lock = Lock()


def pack(values: Mapping[str, Any]) -> bytes:
    """A line of JSON with the plain values and the type and shape of each array, then the arrays' bytes."""
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in values.items() if name not in arrays}
    layout = {name: (dtype_to_descr(array.dtype), array.shape) for name, array in arrays.items()}
    header = orjson.dumps([plain, layout], option=orjson.OPT_APPEND_NEWLINE)
    return with_checksum(header, *(array.ravel().view(np.uint8) for array in arrays.values()))


def unpack(stored: bytes) -> dict[str, Any]:
    if stored[:1] == b"[":
        return _unpack_format_1(stored)
    content = without_checksum(stored)
    place = stored.index(b"\n") + 1 - CHECKSUM_BYTES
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
