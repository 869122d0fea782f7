"""A new kind of model needs nothing but its entry in the registry."""

import os
import shutil
from pathlib import Path

import pytest

from tests.daemon import with_sitecustomize


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """As pip would leave a package that has the entry point."""
    (about := tmp_path / "site" / "tiny-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: tiny\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[rulestream.kinds]\nwords = tiny:KIND\n")
    shutil.copy(Path(__file__).with_name("tiny.py"), about.parent)
    monkeypatch.setattr(os, "environ", os.environ | with_sitecustomize(about.parent))


def test_the_commands_the_daemon_and_http_serve_it(cli, broker, start):
    cli("learn", "m.db", cli.write("words.txt", "tea\nrum\ntea\ngin\ntea\nrum\n"), "--format", "words", "--least", 3)
    assert cli.json("rules", "m.db") == [{"rule": "tea", "count": 3}]
    assert "Settings: common words" in cli("learn", "--help").out
    assert "is a words model, and itemsets needs a transactions model" in cli.refuses("itemsets", "m.db")

    broker.produce(topic := broker.create_topic(), [b'"rum"', b'"rum"', b"{"])
    daemon = start(topic, "--format", "words").wait_for(8)
    expected = [{"rule": "rum", "count": 4}, {"rule": "tea", "count": 3}]
    assert daemon.get("/api/rules").json == cli.json("rules", "m.db") == expected
    daemon.wait(lambda: daemon.metrics().get(("rulestream_rules",)) == 2)
    assert daemon.get("/api/recommend", item="tea").status == 409
    daemon.stop()
    [status] = cli.json("status", "m.db")
    assert (status["kind"], status["records"], status["rejected"]) == ("words", 8, 1)
    cli("verify", "m.db")
