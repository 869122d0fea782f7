"""For each kind of model, the page lists what the command does: as a file, and from a daemon behind a token."""

import json
import re
from itertools import islice

import pytest
from playwright.sync_api import expect

import rulestream
from rulestream.report import parts
from tests.daemon import Server
from tests.report.conftest import cells
from tests.service.streams import ordinary
from tests.transactions.test_sales import COLUMNS, TILL

TOKEN = "sésame"
KINDS = {
    "baskets": {"format": "baskets"},
    "sequences": {"format": "sequences", "within": "1m"},
    "classes": {"format": "table", "target": "churn=yes"},
    "documents": {"format": "documents"},
    "graph": {"format": "triples", "budget": 0.05},
}


def assert_lists(tab, section, label, expected):
    """The section's first page has these texts in a column, and counts them all."""
    expect(tab.locator(f"#{section} output")).to_contain_text(f" of {len(expected):,} ")
    shown = cells(tab, section, label)
    expect(shown).to_have_text(expected[: shown.count()])


def assert_rules(tab, rules):
    assert_lists(tab, "rules", "Matches" if "matches" in rules.columns else "Count", counts(rules))
    for row, rule in zip(tab.locator("#rules tbody tr").all_text_contents(), rules.head(), strict=False):
        assert all(name in row for name in rule.get("if") or rule["rule"].split(" :- "))


def counts(rules):
    return [re.compile(f"^(about )?{rule.get('matches', rule['count']):,}$") for rule in rules.head(None)]


def assert_facts(tab, section, facts):
    names = ("".join(fact[part] for part in ("subject", "predicate", "object")) for fact in facts.head(None))
    assert_lists(tab, section, "Fact", [re.compile(f"^{re.escape(name)}") for name in names])


@pytest.mark.parametrize("kind", KINDS)
def test_the_page_lists_what_the_commands_do_and_follows_a_daemon(kind, cli, broker, start, visit):
    messages = list(islice(ordinary(KINDS[kind]["format"]), 900))
    model, topic = rulestream.open(cli.folder / "m.db"), broker.create_topic()
    model.learn(list(map(json.loads, messages[:600])), **KINDS[kind], window="all")
    daemon = start(topic, "--window", "all", env={"RULESTREAM_TOKEN": TOKEN}).wait_until_ready()
    live = visit(url=f"http://{daemon.listen}/", token=TOKEN)
    assert_rules(live, model.rules())
    bound = "In class ≥" if kind == "classes" else "Confidence ≥"
    live.get_by_label(bound).fill("50")

    records = model.status()["records"]
    broker.produce(topic, messages[600:])
    daemon.wait(lambda: model.status()["records"] > records and sum(model.status()["positions"].values()) >= 300)
    daemon.wait(lambda: not model.status()["pending"] and not model.status().get("refitting"))
    expect(live.locator("header dd").first).to_have_text(f"{model.status()['window_records']:,}")
    offline = visit()
    offline.get_by_label(bound).fill("50")
    for tab in (live, offline):
        assert_rules(tab, model.rules(min_confidence=0.5))
        tab.click(f"#rules th >> text={'Matches' if kind == 'classes' else 'Count'}")
        assert_rules(tab, model.rules(min_confidence=0.5, sort="matches" if kind == "classes" else "count"))
    if kind in ("documents", "graph"):
        entity = model.query(limit=1)[0]["subject"]
        live.locator("#inferred button.item").first.click()
        for tab in (live, visit(html=model.report(entity=entity))):
            expect(tab.get_by_label("Entity")).to_have_value(entity)
            assert_facts(tab, "inferred", model.query(entity=entity))
            assert_facts(tab, "stated", model.check(entity=entity))
        ends = [fact for end in ("subject", "object") for fact in model.check(**{end: entity})]
        assert {fact[:4] for fact in model.check(entity=entity)} == {fact[:4] for fact in ends}
    daemon.stop()
    expect(live.locator("#connection")).to_contain_text("out of date")


def test_the_served_page_searches_what_a_file_leaves_out_and_has_segments(cli, visit, monkeypatch):
    model = rulestream.open(cli.folder / "m.db")
    model.learn(TILL, format="long", **COLUMNS)
    monkeypatch.setattr(parts, "MOST_RULES", 1)
    file = visit(html=model.report(segment="north"))
    expect(file.locator("#rules .left-out")).to_contain_text("holds the first 1 of")
    server = Server(cli.folder, "serve", "m.db").wait_until_ready()
    try:
        tab = visit(url=f"http://{server.listen}/")
        tab.click("#rules th >> text=Value")
        by_value = model.rules(sort="value")
        expect(cells(tab, "rules", "Value")).to_have_text([f"{rule['value']:,.2f}" for rule in by_value])
        tab.locator("#rules .fold").first.click()
        expect(tab.locator("#rules .folded")).to_have_count(by_value[0]["similar"])
        tab.select_option("#rules select", "then")
        for item in ("rum", "cola"):  # one of these is on the right only in a folded rule
            tab.fill("#rules [type=search]", item.upper())
            assert_rules(tab, model.rules(then=[item], sort="value"))
        tab.get_by_label("Hidden rules too").check()
        assert_rules(tab, model.rules(then=["cola"], sort="value", all=True))
        tab.click("#segments button >> text=north")
        assert_rules(tab, model.rules(then=["cola"], sort="value", all=True, segment="north"))
        for page in (tab, file):
            assert_lists(page, "differences", "Then", [row["then"][0] for row in model.segments("north")])
        tab.get_by_label("Confidence ≥").fill("200")
        expect(tab.locator("#rules .notes")).to_contain_text("less than or equal to 1")
    finally:
        server.stop()
