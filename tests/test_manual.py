"""Every command in the README, the manual and `--help` runs as printed, and prints what they show."""

import os
import pty
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from rulestream.cli.commands import COMMANDS
from rulestream.cli.commands.demo import write_samples
from tests.daemon import COMMAND, Server

ROOT = Path(__file__).parents[1]
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "\n```" in page.read_text()]
ENVIRONMENT = os.environ | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}", "RULESTREAM_DEBUG": "1"}


@pytest.fixture
def shell(tmp_path, request):
    """Runs a line as a reader would. Only the addresses change, and a server goes on in the background."""
    addresses, running = {}, {}

    def run(line):
        if "127.0.0.1:19092" in line and "127.0.0.1:19092" not in addresses:
            broker = request.getfixturevalue("broker")
            addresses["127.0.0.1:19092"] = broker.address
            addresses["--topic orders"] = f"--topic {broker.create_topic(3)}"
        for printed, ours in addresses.items():
            line = line.replace(printed, ours)
        if (seek := re.match(r"rulestream seek (\S+)", line)) and (daemon := running.pop(seek[1], None)):
            daemon.wait(lambda: daemon.state("positions")).stop()
        if re.match("rulestream (run|serve) ", line):
            server = Server(tmp_path, *shlex.split(re.sub(r"--listen \S+", "", line), comments=True)[1:])
            servers.callback(server.stop)
            running[server.model.name] = server
            addresses["127.0.0.1:9464"] = server.wait_until_ready().listen
            return ""
        done = subprocess.run(["bash", "-c", line], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        return done.stdout

    with ExitStack() as servers:
        yield run


def assert_shown(printed, shown):
    """Three dots stand for any lines. The last digits of a fit vary between processors."""
    parts = (re.sub(r"0\\\.\d+", r"(0\\.\\d+)", re.escape(part)) for part in f"{shown.strip()}\n".split("...\n"))
    found = re.fullmatch("(?:.*\n)*?".join(parts), f"{printed.strip()}\n")
    assert found, printed
    expected = list(map(float, re.findall(r"0\.\d+", shown)))
    assert list(map(float, found.groups())) == pytest.approx(expected, rel=0.02), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_examples_are_true(shell, shared, page, tmp_path, monkeypatch):
    write_samples(tmp_path)
    for path in (path for path in (shared / "data").glob("*/*") if path.name != "expected.json"):
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, {})
        elif language == "sh":  # but for those that set up or test this very checkout
            for line in re.findall(r"^(?!make |pip |python -m benchmarks).+", block, re.MULTILINE):
                shell(line)
        for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            assert_shown(shell(line), shown)


def test_the_examples_in_help_run_in_order(shell):
    for name, (_, *examples) in COMMANDS.items():
        assert all(example.startswith(name) for example in examples)
        for example in examples:
            shell(f"rulestream {example}")
    assert "rulestream report shop.db shop.html" in shell("rulestream report --help")
    complete = "source complete.sh; COMP_WORDS=(rulestream rules m --min-l); COMP_CWORD=3; _rulestream; echo $COMPREPLY"
    assert shell(complete) == "--min-lift\n"
    assert re.fullmatch(r"\d+\.\d+\S+\n", shell("rulestream --version"))


def test_output_suits_a_terminal_without_colour_and_a_pipe_that_closes(shell, tmp_path):
    def on_a_terminal(**env):
        screen, terminal = pty.openpty()
        subprocess.run([COMMAND, "rules", "m.db"], cwd=tmp_path, stdout=terminal, stderr=terminal, env=env, check=True)
        return os.read(screen, 10_000)

    write_samples(tmp_path)
    shell("rulestream learn m.db baskets.csv --min-count 1")
    assert b"\x1b[" in on_a_terminal(TERM="xterm")
    assert b"\x1b[" not in on_a_terminal(TERM="xterm", NO_COLOR="1")
    many = "rulestream rules m.db --all --min-confidence 0 --output jsonl"
    assert shell(f"set -o pipefail; {many} 2>errors | head -c 1; cat errors") == "{"
