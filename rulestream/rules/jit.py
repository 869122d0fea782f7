"""How kernels are compiled. Importing this loads numba, so code that only reads results must not."""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from rulestream\.([\w.]+) import (.+)", re.MULTILINE)

wide = cast(Callable[[Any], int], np.int64)
"""A kernel is compiled again for each constant and each width of integer that it is passed, unless they are widened."""

natural = cast(Callable[[Any], int], np.uint64)
"""An index that is never negative. Saying so spares a hot loop the test for counting from the end."""


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so Kafka's heartbeats and the metrics go on."""
    return _compiled(function)


def borrowing_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, and so need not count references to those it is lent."""
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """What `cache=True` gives, except that a full disk or a damaged file costs only the time to compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        """numba watches only a kernel's own file, and a cached kernel whose callee has changed can crash."""
        super().__init__(function)
        self._cache_file._source_stamp = _checksums(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that its compiler knows, which is a third of a short command's time.

        Machine code needs only the runtime, unless it hashes text, which no kernel of ours does.
        """
        rtsys.initialize(context)
        with suppress(Exception):
            return self._load_overload(signature, context)

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except Exception:
            # The index is damaged, or names a file that was not written and may still hold an older kernel.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


@cache
def _checksums(source: Path) -> list[int]:
    """The checksums of a file and of every module of this package that it imports, directly or not."""
    files = [source]
    for file in files:
        files += sorted(_imports(file).difference(files))
    return [zlib.crc32(file.read_bytes()) for file in files]


@cache
def _imports(source: Path) -> set[Path]:
    files = set()
    for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
        path = _PACKAGE.joinpath(*module.split("."))
        files.add(path.with_suffix(".py"))
        files.update(path / f"{name}.py" for name in names.split(", "))
    return {file for file in files if file.is_file()}
