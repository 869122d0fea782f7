"""A CUDA card, through CuPy."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from rulestream.errors import RulestreamError

SOURCE = (files(__package__) / "search.cu").read_text("utf-8")
BLOCK, WARP, TILE, CHUNK = 128, 32, 64, 1024  # as in the source


class GpuError(RulestreamError):
    """There is no usable GPU, or it failed."""


@contextmanager
def gpu_errors() -> Iterator[None]:
    """CuPy has an error of its own for each part: driver, card, memory and compiler."""
    try:
        yield
    except Exception as error:
        raise GpuError(f"the GPU cannot be used ({error})") from error


def is_installed() -> bool:
    return find_spec("cupy") is not None


class Card(Protocol):
    arrays: Any
    """A module like numpy, whose arrays are on the card."""

    def launch(self, kernel: str, threads: int, *arguments: Any) -> None: ...

    def send(self, array: Any) -> Any: ...

    def fetch(self, array: Any) -> Any: ...


class Cuda:
    def __init__(self, *compiler_options: str) -> None:
        if not is_installed():
            raise GpuError('a GPU needs CuPy: pip install ".[gpu]" in a clone, or use `device=cpu`')
        with gpu_errors():
            import cupy

            cupy.cuda.Device().use()
            self.arrays, self._module = cupy, cupy.RawModule(code=SOURCE, options=compiler_options)
            self._module.compile()

    def launch(self, kernel: str, threads: int, *arguments: Any) -> None:
        if threads:
            values = (np.int64(value) if isinstance(value, int) else value for value in (threads, *arguments))
            self._module.get_function(kernel)((-(-threads // BLOCK),), (BLOCK,), tuple(values))

    def send(self, array: Any) -> Any:
        on_card = self.arrays.empty(array.shape, array.dtype)
        on_card.set(np.ascontiguousarray(array))  # `asarray` would first copy it all into pinned memory
        return on_card

    def fetch(self, array: Any) -> Any:
        return array.get()
