"""Installing as the project says to, and running where it was installed."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from rulestream.rules import jit

ROOT = Path(__file__).parents[1]
BY_NAME = re.compile(r"""rulestream\[|\b(?:pip[3x]?|uv)(?: [a-z]+)? (?:install|add)(?: -\S+)* ["']?rulestream\b""")


def texts():
    files = [*ROOT.glob("*.md"), ROOT / "Makefile", *ROOT.glob("docs/*.md"), *ROOT.glob("deploy/*")]
    files += [file for ending in ("py", "js", "html") for file in ROOT.glob(f"rulestream/**/*.{ending}")]
    return {file.relative_to(ROOT): file.read_text() for file in files if file.is_file()}


@pytest.mark.parametrize(
    "advice", ["pip install 'rulestream[parquet]'", "pip install -U rulestream", "uv add rulestream"]
)
def test_installing_by_name_is_recognised(advice):
    assert BY_NAME.search(advice)


def test_nothing_tells_a_user_to_install_our_name_from_pypi_where_it_is_not_ours():
    assert [file for file, text in texts().items() if BY_NAME.search(text)] == []


def test_every_extra_that_a_user_is_told_to_install_exists():
    named = {extra for text in texts().values() for extra in re.findall(r'"\.\[(\w+)\]"', text)}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {"parquet"} <= named <= declared.keys()


KERNEL = """
from rulestream.rules.jit import borrowing_kernel, kernel

@borrowing_kernel
def twice(number):
    return 2 * number

@kernel
def answer(number):
    return twice(number) + 2

print(answer(20), sum(answer.stats.cache_hits.values()))
"""


@pytest.fixture
def run_kernel(tmp_path):
    """Gives the kernel's answer and whether the cache had it. Every folder that numba may try is in `tmp_path`."""
    (tmp_path / "program.py").write_text(KERNEL)
    env = os.environ | {name: str(tmp_path / "cache") for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}

    def run(*prefix):
        done = subprocess.run([*prefix, sys.executable, tmp_path / "program.py"], env=env, capture_output=True)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        return tuple(map(int, done.stdout.split()))

    return run


def test_kernels_run_where_no_folder_can_be_written(run_kernel, tmp_path):
    unprivileged = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    if unprivileged and not shutil.which("setpriv"):
        pytest.skip("root can write anywhere, and setpriv is not installed")
    tmp_path.chmod(0o555)
    assert run_kernel(*unprivileged) == (42, 0)
    assert [path.name for path in tmp_path.iterdir()] == ["program.py"]


def test_kernels_run_with_a_cache_that_is_full_or_damaged_and_use_it_again_afterwards(run_kernel, tmp_path):
    assert run_kernel("sh", "-c", 'ulimit -f 4; exec "$@"', "sh") == (42, 0)  # room for an index, but for no kernel
    assert not list(tmp_path.rglob("*.nb[ic]"))
    assert run_kernel() == (42, 0)
    for index in tmp_path.rglob("*.nbi"):
        index.write_bytes(b"")
    assert [run_kernel() for _ in range(3)] == [(42, 0), (42, 0), (42, 1)]


def test_kernels_are_compiled_again_when_their_file_changes(run_kernel, tmp_path):
    assert [run_kernel(), run_kernel()] == [(42, 0), (42, 1)]
    (tmp_path / "program.py").write_text(KERNEL.replace("2 * number", "3 * number"))
    assert run_kernel() == (62, 0)


def test_a_kernel_is_stale_when_a_module_behind_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_PACKAGE", tmp_path)
    (tmp_path / "rules").mkdir()
    caller, callee, bits, other = (tmp_path / "rules" / f"{name}.py" for name in ("caller", "callee", "bits", "other"))
    caller.write_text("from rulestream.rules import callee\n")
    callee.write_text("from rulestream.rules.bits import WIDTH\n")

    def stamp(width, unrelated):
        bits.write_text(f"WIDTH = {width}\n")
        other.write_text(unrelated)
        jit._checksums.cache_clear()
        return jit._checksums(caller)

    assert stamp(64, "") == stamp(64, "# an edit") != stamp(32, "")
