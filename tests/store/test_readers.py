"""A command that waits for its user holds no transaction, which would let the write-ahead log grow without bound."""

import fcntl
import os
import select
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from rulestream import RulestreamError
from rulestream.cli.commands.demo import write_samples
from rulestream.storage.store import Store
from tests.conftest import Cli
from tests.daemon import COMMAND

PIPE_BYTES = 4096


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("readers"))
    write_samples(cli.folder)
    cli("learn", "shop.db", "baskets.csv")
    cli("learn", "shop.db", cli.write("bad.jsonl", '["tea"]\n' + "[bad\n" * 3000), status=3)
    cli("learn", "churn.db", "customers.csv", "--target", "churn=yes")
    cli("learn", "news.db", "news.jsonl")
    cli.write("patterns.jsonl", [{"predicate": "citizen_of"}] * 500)
    return cli.folder


@pytest.mark.parametrize(
    "line",
    [
        "itemsets shop.db",
        "rules shop.db --all --min-confidence 0",
        "rejects shop.db",
        "predict churn.db customers.csv",
        "infer news.db news.jsonl --stated",
        "query news.db --stated",
        "query news.db --stated --batch patterns.jsonl",
    ],
)
def test_a_command_blocked_on_a_pager_holds_no_transaction(models, line):
    pager, pipe = os.pipe()
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    with closing(sqlite3.connect(models / line.split()[1], timeout=20, isolation_level=None)) as writer:
        writer.execute("CREATE TABLE IF NOT EXISTS scratch (value)")
        command = subprocess.Popen([COMMAND, *line.split(), "--output", "jsonl"], cwd=models, stdout=pipe)
        try:
            while not select.select([pager], [], [], 0)[0]:
                assert command.poll() is None
                time.sleep(0.02)
            writer.execute("INSERT INTO scratch VALUES (1)")
            busy, *_ = writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            assert (busy, command.poll()) == (0, None)
        finally:
            command.kill()
            command.wait()
            os.close(pager)
            os.close(pipe)


def test_a_reader_of_a_model_that_is_being_created_leaves_its_log(tmp_path):
    with Store(path := tmp_path / "m.db", write=True):
        with pytest.raises(RulestreamError, match="learned nothing"):
            Store(path)
        assert (tmp_path / "m.db-wal").exists()
