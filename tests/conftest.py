import gzip
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from tests.broker import Broker, BrokerUnavailableError
from tests.daemon import COMMAND, Daemon
from tests.postgres import running_postgres

SHARED = Path(__file__).parents[2] / "shared"
SLOW_FOLDERS = ("service", "broker", "facts", "kinds", "tests")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=12, help="how many daemons test_kills.py kills in all")


def pytest_collection_modifyitems(items):
    """The slow files come first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: (item.path.name != "test_extremes.py", item.path.parent.name not in SLOW_FOLDERS))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI must not skip a test: {report.longrepr[2]}"
    return report


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


class Cli:
    """Runs the installed command in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, stdin=None, env=None):
        done = subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=self.folder,
            input=stdin or "",
            capture_output=True,
            text=True,
            env=os.environ | {"RULESTREAM_DEBUG": "1"} | (env or {}),
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    def json(self, *arguments):
        return self(*arguments, "--output", "jsonl").records

    def refuses(self, *arguments, status=1, **options):
        """The one line with which a command fails."""
        result = self(*arguments, status=status, **options)
        assert len(result.err.splitlines()) == 1, result.err
        return result.err

    def write(self, name, content):
        """Save text, bytes or a list of JSON records."""
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name


def read_lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return file.read().splitlines()


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    try:
        running = Broker(tmp_path_factory.mktemp("kafka"), secure=True)
    except BrokerUnavailableError as error:
        pytest.skip(str(error))
    with running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def start(cli, broker):
    daemons = []

    def start(*arguments, **options):
        daemons.append(Daemon(cli, broker, *arguments, **options))
        return daemons[-1]

    yield start
    for daemon in daemons:
        if daemon.process.returncode is None:
            daemon.kill()
