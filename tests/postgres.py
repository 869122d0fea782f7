"""A real PostgreSQL on loopback, from the system's package, asked through `psql`."""

import csv
import io
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.broker import free_port


class Postgres:
    def __init__(self, programs):
        self.port, self._programs = free_port(), programs

    def sql(self, statements, stdin=None):
        """The rows that the statements give, as lists of text. `stdin` feeds a `COPY ... FROM STDIN`."""
        login = "--host", "127.0.0.1", "--port", str(self.port), "--username", "postgres", "--no-psqlrc"
        output = "--quiet", "--csv", "--tuples-only", "--set", "ON_ERROR_STOP=1"
        given = ("--command", statements) if stdin is not None else ()
        command = self._programs / "psql", *login, *output, *given
        done = subprocess.run(command, input=stdin if given else statements, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return list(csv.reader(io.StringIO(done.stdout)))


@contextmanager
def running_postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    programs = Path(initdb).resolve().parent
    server, user = Postgres(programs), "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = programs / program, "--pgdata", f"{folder}/data", *arguments
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--username", "postgres", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {server.port} -k {folder} -c fsync=off -c wal_level=logical"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "--options", options)
        try:
            yield server
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")
