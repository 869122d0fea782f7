"""The manual's examples run, and print what it shows."""

import re
import shlex
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["baskets.md", "classes.md"])
def test_the_examples_are_true(cli, shared, page):
    text = (DOCS / page).read_text()
    for path in (shared / "data").glob("*/*.*"):
        (cli.folder / path.name).symlink_to(path)
    examples = re.findall(r"^\$ rulestream (.*)\n((?:[^$`].*\n)*)", text, re.MULTILINE)
    assert examples
    for arguments, shown in examples:
        assert cli(*shlex.split(arguments)).out == shown, arguments
    for program in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(program, {})
