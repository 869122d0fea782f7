"""Installing as the project says to, and running where it was installed."""

import re
import tomllib
from pathlib import Path

import pytest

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
