"""The CUDA source gives the CPU's rules: always when run on the CPU, and on a real card where there is one."""

import ctypes
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from rulestream.rules.classification import cuda, devices, gpu
from rulestream.rules.classification.bitmaps import build_bitmaps
from rulestream.rules.classification.cpu import CpuBackend
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.search import Parameters, cover, fits_of
from tests.classes.test_search import CELLS, problem

FITS = fits_of(3, [*CELLS, Parameters(8, 16, 3)])


class CpuCard:
    """Runs the unchanged CUDA source on the CPU. It shows the logic, but not transfers, races or speed."""

    arrays, send, fetch = np, staticmethod(np.ascontiguousarray), staticmethod(np.array)

    def __init__(self, folder, architecture):
        shim, library = Path(__file__).with_name("cuda_on_cpu.cpp"), folder / f"search-{architecture}.so"
        options = "-O2", "-shared", "-fPIC", "-fno-strict-aliasing", f"-D__CUDA_ARCH__={architecture}"
        subprocess.run(["g++", *options, f"-I{Path(gpu.__file__).parent}", shim, "-o", library], check=True)
        self.library = ctypes.CDLL(str(library))

    def launch(self, kernel, threads, *arguments):
        values = [value if isinstance(value, int) else value.ctypes.data for value in (threads, *arguments)]
        self.library.launch(getattr(self.library, kernel), (ctypes.c_longlong * 14)(*values))


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("running the CUDA source on the CPU needs g++")
    return cache(lambda architecture: CpuCard(tmp_path_factory.mktemp("cuda"), architecture))


@pytest.fixture(scope="module")
def cards(emulated):
    with suppress(cuda.GpuError):
        return [emulated(700), cuda.Cuda(), cuda.Cuda("-DNO_TENSOR_CORES")]
    return [emulated(700)]


def assert_equal_rules(card, bitmaps, fits=FITS, most_rules=4):
    ours = cover(CpuBackend(bitmaps, fits), fits, most_rules)
    theirs = cover(gpu.GpuBackend(bitmaps, fits, card), fits, most_rules)
    assert (ours.rules.tolist(), ours.counts.tolist()) == (theirs.rules.tolist(), theirs.counts.tolist())
    return ours.counts[:, 0, 0].any()


@pytest.mark.parametrize(("seed", "rows"), [(0, 12), (1, 60), (2, 3000), (3, 110_000)])
def test_the_cuda_source_gives_the_same_rules(cards, seed, rows):
    for card in cards:
        assert assert_equal_rules(card, problem(seed, rows)[3])


def test_so_do_the_tensor_cores_as_the_ptx_manual_describes_them(emulated):
    assert assert_equal_rules(emulated(800), problem(4, 1200)[3], fits_of(2, [Parameters(8, 70, 2)]), most_rules=1)


def test_so_do_steps_in_parts_many_items_and_no_conditions_at_all(cards, monkeypatch):
    monkeypatch.setattr(gpu, "MOST_STEP_BYTES", 300_000)
    rng = np.random.default_rng(0)
    items = {f"item{n}": np.flatnonzero(rng.random(500) < 0.1) for n in range(150)}
    positive, trainings = rng.random(500) < 0.3, list(rng.random((3, 500)) < 0.8)
    for card in cards:
        assert assert_equal_rules(card, build_bitmaps(Examples(500, items=items), positive, trainings)[0], most_rules=2)
        assert not assert_equal_rules(card, build_bitmaps(Examples(500), positive, trainings)[0])


@pytest.mark.parametrize("fault", ["at the start", "in the probe", "in the search", "wrong counts"])
def test_auto_falls_back_to_the_cpu_and_says_so(emulated, monkeypatch, caplog, fault):
    class Faulty:
        arrays, send, fetch = np, staticmethod(np.ascontiguousarray), staticmethod(np.array)
        launches = {"at the start": 0, "in the probe": 3, "in the search": 50}.get(fault, 10**6)

        def __init__(self):
            if not self.launches:
                raise cuda.GpuError("the GPU cannot be used (no driver)")

        def launch(self, kernel, *arguments):
            self.launches -= 1
            if not self.launches:
                raise RuntimeError("cudaErrorIllegalAddress")
            emulated(700).launch(kernel, *arguments)
            if fault == "wrong counts" and kernel == "count":
                arguments[-1][:] += 1

    def timed(backend, *arguments, real=devices._timed):
        return float(isinstance(backend, CpuBackend)), real(backend, *arguments)[1]

    monkeypatch.setattr(cuda, "is_installed", lambda: True)
    monkeypatch.setattr(cuda, "Cuda", Faulty)
    monkeypatch.setattr(devices, "_timed", timed)
    bitmaps = problem(1, 200)[3]
    auto, cpu = (devices.on_device(name, bitmaps, FITS, lambda on: cover(on, FITS, 4)) for name in ("auto", "cpu"))
    assert auto.rules.tolist() == cpu.rules.tolist()
    assert [message.startswith("Searching on the CPU, as the GPU") for message in caplog.messages] == [True]


@pytest.mark.parametrize("architecture", [b"sm_70", b"sm_80", b"sm_90"])
def test_the_cuda_source_compiles_with_nvrtc(architecture):
    if not find_spec("nvidia"):
        pytest.skip("NVRTC is installed only on Linux")
    folder = Path(find_spec("nvidia.cuda_nvrtc").submodule_search_locations[0], "lib")
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))))
    nvrtc, program, size = ctypes.CDLL(str(folder / "libnvrtc.so.12")), ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), cuda.SOURCE.encode(), b"search.cu", 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=" + architecture))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(1 << 20))
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    assert (status, size.value > 0) == (0, True), log.value
