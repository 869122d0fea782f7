"""`report` writes a whole page or nothing, and only ever over a page."""

from pathlib import Path

import pytest

from rulestream import RulestreamError
from rulestream.cli.commands.report import report


@pytest.fixture
def model(cli):
    cli("learn", "m.db", cli.write("b.dat", "tea milk\n" * 30 + "rum\n" * 30))
    return cli.folder / "m.db"


def test_the_page_is_written_with_the_chosen_rules(cli, model):
    assert "Wrote r.html" in cli("report", "m.db", "r.html", "--then", "tea").err
    html = (cli.folder / "r.html").read_text("utf-8")
    assert '"rules":1,' in html
    assert "default-src 'none'" in html
    assert str(cli.folder) not in html


def test_nothing_but_a_page_is_replaced_and_a_failure_leaves_the_old_one(cli, model, monkeypatch):
    (cli.folder / "link.html").hardlink_to(model)
    (cli.folder / "r.html").write_text("old")

    def contents():
        return {path.name: path.read_bytes() for path in cli.folder.iterdir()}

    before = contents()
    for name, why in {"m.db": "the model", "link.html": "the model", "b.dat": ".html", "no/r.html": "folder"}.items():
        with pytest.raises(RulestreamError, match=why):
            report(model, str(cli.folder / name))

    def fill_the_disk(path, _):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        report(model, str(cli.folder / "r.html"))
    assert contents() == before
