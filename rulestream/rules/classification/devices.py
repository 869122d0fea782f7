"""Choosing between the CPU and a GPU. Both give the same rules."""

from contextlib import suppress
from time import perf_counter
from typing import Literal

from rulestream.errors import RulestreamError, UsageError
from rulestream.rules.classification.conditions import Bitmaps
from rulestream.rules.classification.cpu import CpuBackend
from rulestream.rules.classification.gpu import Cuda, GpuBackend
from rulestream.rules.classification.search import Backend, Fits, cover

Device = Literal["auto", "cpu", "gpu"]

SMALL_WORDS = 1000
"""Below about 64,000 rows, the CPU has finished before a GPU has started."""


def backend_for(device: Device, bitmaps: Bitmaps, fits: Fits) -> Backend:
    """`auto` times the search for one rule on each, since the faster depends on the card, the cores and the data."""
    if device not in ("auto", "cpu", "gpu"):
        raise UsageError(f"the device is auto, cpu or gpu, not {device!r}")
    if device == "gpu":
        return GpuBackend(bitmaps, fits, Cuda())
    if device == "auto" and len(bitmaps.rows) >= SMALL_WORDS:
        with suppress(RulestreamError, MemoryError):
            cuda = Cuda()
            if _probe(GpuBackend(bitmaps, fits, cuda), fits) < _probe(CpuBackend(bitmaps, fits), fits):
                return GpuBackend(bitmaps, fits, cuda)
    return CpuBackend(bitmaps, fits)


def _probe(backend: Backend, fits: Fits) -> float:
    cover(backend, fits._replace(length=fits.length.clip(max=1)), most_rules=1, worthwhile=lambda *_: False)  # compiles
    started = perf_counter()
    cover(backend, fits, most_rules=1)
    return perf_counter() - started
