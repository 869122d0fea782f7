"""Searching on the CPU or on a GPU. Both give the same rules."""

import logging
from collections.abc import Callable
from time import perf_counter
from typing import Literal

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.classification import cuda
from rulestream.rules.classification.bitmaps import Bitmaps
from rulestream.rules.classification.cpu import CpuBackend
from rulestream.rules.classification.gpu import GpuBackend
from rulestream.rules.classification.search import Backend, Fits, RuleLists, first_rules

Device = Literal["auto", "cpu", "gpu"]

SAMPLE_STEP = 7
"""The CPU is timed on every seventh fit, which meets every m, beam and length of the grid."""
WORTH_A_GPU_SECONDS = 0.15
"""If the CPU finds a rule for every fit sooner than this, it has nearly finished before a GPU has started."""

log = logging.getLogger("rulestream")


def on_device(device: Device, bitmaps: Bitmaps, fits: Fits, search: Callable[[Backend], RuleLists]) -> RuleLists:
    """`auto` takes the faster, and starts again on the CPU if the GPU fails at any point."""
    if device == "gpu":
        return search(GpuBackend(bitmaps, fits, cuda.Cuda()))
    cpu = CpuBackend(bitmaps, fits)
    if device == "auto" and cuda.is_installed():
        try:
            if gpu := _faster_gpu(cpu, bitmaps, fits):
                return search(gpu)
        except cuda.GpuError as error:
            log.warning(f"Searching on the CPU, as {error}.")
    return search(cpu)


def _faster_gpu(cpu: Backend, bitmaps: Bitmaps, fits: Fits) -> Backend | None:
    """Which is faster depends on the card, the cores and the data, so each is timed on the first rules."""
    every = np.arange(len(fits.m))
    sample_seconds, expected = _timed(cpu, fits, every[::SAMPLE_STEP])
    if (cpu_seconds := SAMPLE_STEP * sample_seconds) < WORTH_A_GPU_SECONDS:
        return None
    gpu = GpuBackend(bitmaps, fits, cuda.Cuda())
    gpu_seconds, found = _timed(gpu, fits, every)
    if not np.array_equal(found[::SAMPLE_STEP], expected):
        raise cuda.GpuError("the GPU found other rules than the CPU")
    return gpu if gpu_seconds < cpu_seconds else None


def _timed(backend: Backend, fits: Fits, chosen: Ints) -> tuple[float, Ints]:
    first_rules(backend, fits, chosen[:1])  # loads the kernels
    started = perf_counter()
    found = first_rules(backend, fits, chosen)
    return perf_counter() - started, found
