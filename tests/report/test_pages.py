"""The pages in a real browser: they show what the commands print, and names stay text."""

import random
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import rulestream
from rulestream import AssociationLearner
from rulestream.report import parts
from rulestream.rules.classification.objective import precision_recall
from rulestream.samples.facts import news
from rulestream.samples.machines import machine_events
from rulestream.storage.store import Store
from tests.report.conftest import cells

HOSTILE = ["</script><script>alert(1)</script>", '<a href="x">y</a>', "<img src=x>", "&lt;b> $x %{y}", "<!--=1+1"]


def learn(cli, records, name="m.db", **settings):
    rulestream.open(cli.folder / name).learn(records, **{"format": "baskets"} | settings)


def plotted(tab, section, field, trace=0):
    tab.wait_for_selector(f"#{section} .main-svg")
    return tab.locator(f"#{section} .chart").first.evaluate(f"chart => chart.data[{trace}].{field}")


def assert_harmless(tab):
    assert tab.locator("script").count() == 3
    assert tab.locator("body img, body a").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_association_rules_filter_sort_and_drive_the_charts(cli, visit):
    steady = [["tea", "milk"]] * 4 + [["tea"], ["steak", "lime"], ["steak", "lime"], ["lime"], ["rum"], ["rum"]]
    learn(cli, steady * 30 + [*steady[:-2], ["rum", "cola"], ["rum", "cola"]] * 30)
    rules, tab = cli.json("rules", "m.db"), visit()
    expect(cells(tab, "rules", "If")).to_have_text([rule["if"][0] for rule in rules])
    expect(cells(tab, "rules", "Confidence")).to_have_text([f"{rule['confidence']:.1%}" for rule in rules])
    assert sorted(plotted(tab, "scatter", "y")) == pytest.approx(sorted(rule["confidence"] for rule in rules))
    expect(cells(tab, "changes", "Then")).to_have_text([row["then"][0] for row in cli.json("changes", "m.db")])
    expect(cells(tab, "changes", "Change")).to_have_text(["emerged"])
    tab.locator("#rules .fold").first.click()
    opened = cli.json("rules", "m.db", "--open", rules[0]["if"][0])
    expect(cells(tab, "rules", "If")).to_have_text([rule["if"][0] for rule in opened + rules[1:]])
    tab.locator("#rules .fold").first.click()

    tab.click("#rules th >> text=Lift")
    expect(cells(tab, "rules", "Lift")).to_have_text([f"{x:.2f}" for x in sorted(r["lift"] for r in rules)[::-1]])
    tab.locator("#graph .annotation", has_text=re.compile("^tea$")).click()
    expect(cells(tab, "rules", "If")).to_have_text(["milk"])  # and not "steak"
    expect(tab.locator("#scatter .point")).to_have_count(1)
    tab.click("#rules .chosen")
    expect(tab.locator("#scatter .point")).to_have_count(len(rules))
    tab.locator("#scatter .point").last.click(force=True)  # the highest lift lies on top
    expect(cells(tab, "rules", "Lift")).to_have_text([f"{max(rule['lift'] for rule in rules):.2f}"])
    tab.click("#rules .chosen")
    tab.select_option("#rules select", "then")
    tab.fill("#rules [type=search]", "milk")
    expect(cells(tab, "rules", "If")).to_have_text(cli.json("rules", "m.db", "--then", "milk")[0]["if"])
    tab.get_by_label("Confidence ≥").fill("90")
    tab.fill("#rules [type=search]", "-milk -TEA -lime")
    expect(cells(tab, "rules", "Then")).to_have_text(["rum"])
    tab.emulate_media(color_scheme="dark")
    tab.wait_for_selector("#scatter .main-svg[style*='rgb(26, 32, 41)']")
    tab.fill("#rules [type=search]", "nothing")
    expect(tab.locator("#scatter .point")).to_have_count(0)


def test_hostile_items_stay_text_on_a_phone(cli, visit):
    name = "<b>m&.db"
    learn(cli, [[item, f"\x1b[31m{n}\u202e"] for n, item in enumerate(HOSTILE)] * 40, name)
    tab = visit(name, width=390)
    expect(tab.locator("h1")).to_have_text(name)
    assert set(tab.locator("#rules .item").all_inner_texts()) >= {*HOSTILE, r"\u001b[31m0\u202e"}
    expect(tab.locator("#graph .annotation")).to_have_count(10)
    assert set(tab.locator("#graph .annotation").all_text_contents()) >= set(HOSTILE[1:])
    hover = """(chart, pointNumber) => {
        Plotly.Fx.hover(chart, [{curveNumber: 0, pointNumber}], "xy");
        return new Promise(done => setTimeout(() => done(chart.querySelector(".hovertext").textContent), 100));
    }"""
    labels = "".join(tab.locator("#scatter .chart").evaluate(hover, point) for point in range(5))
    assert all(item in labels for item in HOSTILE)
    assert_harmless(tab)


def test_many_rules_and_what_is_left_out(cli, visit, monkeypatch):
    groups = [[f"g{group}-{item}" for item in range(11)] for group in range(300)]
    learn(cli, groups * 5, max_length=2, min_count=5)
    monkeypatch.setattr(parts, "MOST_RULES", 30_000)
    tab = visit()
    expect(tab.locator("#rules output")).to_contain_text("12 of 300 rules")
    expect(tab.locator("#rules .left-out")).to_contain_text("30,000 of 33,000 rules, and leaves out 3,000")
    tab.set_viewport_size({"width": 390, "height": 700})
    tab.click("#rules >> text=Next")
    expect(tab.locator("#rules output")).to_contain_text("24 of 300 rules")
    expect(tab.locator("#rules tbody tr").first).to_be_in_viewport()
    tab.fill("#rules [type=search]", "g123-")
    expect(tab.locator("#rules output")).to_contain_text("1 of 1 rule")
    tab.press("#rules .fold", "Enter")
    expect(tab.locator("#rules .folded").first).to_be_visible()
    expect(tab.locator("#rules .fold")).to_be_focused()


def test_long_names_stay_apart_in_the_graph_and_two_spaces_are_found(cli, visit):
    names = [f"PAPER CHAIN KIT {style} CHRISTMAS" for style in ("50'S", "VINTAGE")]
    learn(cli, [names, ["tea"]] * 40)
    tab = visit()
    tab.fill("#rules [type=search]", '"KIT  VINTAGE"')
    expect(tab.locator("#rules")).to_have_attribute("aria-busy", "false")
    expect(cells(tab, "rules", "Count")).to_have_text(["40"])
    expect(tab.locator("#graph .annotation")).to_have_count(2)
    assert len(set(tab.locator("#graph .annotation").all_text_contents())) == 2


def test_a_model_without_rules_says_why(cli, visit):
    learn(cli, [["a", "b"]])
    tab = visit()
    expect(tab.locator("#rules")).to_contain_text("no two items together reach the minimum count of 5")
    expect(tab.locator("#changes")).to_contain_text("There is nothing to compare")
    learn(cli, [], target="c")
    expect(visit().locator("#rules")).to_contain_text(re.compile(r"(?<!/)m\.db has no .*no record has c"))


def test_results_plot_themselves_in_a_notebook(visit):
    old, new = AssociationLearner().update([HOSTILE[:2], ["tea"]] * 40 + [HOSTILE[:2], ["rum"]] * 40).split()

    def notebook(table):
        return visit(html=table.plot()._repr_html_()).frame_locator("iframe")

    expect(notebook(new.rules()).locator("#graph .annotation")).to_have_count(2)
    expect(notebook(new.itemsets(max_size=1)).locator(".ytick").last).to_have_text("rum")
    bars = notebook(new.changes(old)).locator(".chart")
    expect(bars.locator(".ytick")).to_have_text(["rum", "tea"])
    assert bars.evaluate("chart => chart.data.map(({x}) => x)") == [[0, 0.5], [0.5, 0]]


def test_class_rules_with_their_curve_and_grid(cli, visit):
    draw, target = random.Random(0).random, f"y={HOSTILE[1]}"
    rows = [{HOSTILE[2]: (x := draw()), "y": HOSTILE[1] if x + draw() / 4 > 0.8 else "no"} for _ in range(400)]
    learn(cli, rows, format="table", target=target)
    expect(visit().locator("#grid")).to_contain_text("rulestream tune m.db")
    best, *others = rulestream.open(cli.folder / "m.db").tune()
    tab = visit(width=390)
    expect(cells(tab, "rules", "Matches")).to_have_text([str(rule["matches"]) for rule in cli.json("rules", "m.db")])
    expect(tab.locator("#curve .legendtext").first).to_have_text(target)
    with Store(cli.folder / "m.db") as store:
        held_out = store.get("classes")["held_out"]
    assert plotted(tab, "curve", "x", 1) == [held_out["recall"]]
    on_curve = np.interp(held_out["recall"], plotted(tab, "curve", "x"), plotted(tab, "curve", "y"))
    assert on_curve == pytest.approx(held_out["precision"], abs=0.05)
    scores = tab.locator("#grid .chart").evaluate_all("charts => charts.flatMap(chart => chart.data[0].z.flat())")
    assert sorted(scores) == sorted(cell["score"] for cell in (best, *others))
    assert_harmless(tab)
    learn(cli, rows, "rare.db", format="table", target=target, method="rare")
    tab, rare = visit("rare.db"), rulestream.open(cli.folder / "rare.db")
    tab.click("#rules th >> text=Finds")
    risks = [f"{rule['relative_risk']:,.2f}".replace("inf", "∞") for rule in rare.rules(sort="local_support")]
    expect(cells(tab, "rules", "Relative risk")).to_have_text(risks)


def test_the_curve_has_a_point_for_each_threshold_that_finds_more():
    curve = precision_recall(np.array([0.9, 0.5, 0.5, 0.2, 0.1]), np.array([1, 1, 0, 0, 1], bool), np.ones(5))
    assert curve == {"threshold": [0.9, 0.5, 0.1], "precision": [1, 2 / 3, 3 / 5], "recall": [1 / 3, 2 / 3, 1]}


def test_facts_with_their_proofs_and_calibration(cli, visit):
    documents = list(news(100))
    for fact in (fact for document in documents for fact in document["facts"]):
        fact |= {field: HOSTILE[place] + fact[field] for place, field in enumerate(("subject", "predicate"))}
        fact["object"] = HOSTILE[0] + fact["object"]
    learn(cli, documents, format="documents")
    [rule], [fact] = cli.json("rules", "m.db", "--limit", 1), cli.json("query", "m.db", "--explain", "--limit", 1)
    with Store(cli.folder / "m.db", write=True) as store:
        store.set("calibration", [[0.15, 0.2, 50], [0.95, 0.9, 10]])
    tab = visit(width=390)
    assert [plotted(tab, "calibration", axis, 1) for axis in "xy"] == [[0.15, 0.95], [0.2, 0.9]]
    head, body = (cells(tab, "rules", side).first.inner_text() for side in ("Then", "If"))
    assert f"{head} :- {body}" == rule["rule"]
    expect(cells(tab, "inferred", "Fact").first).to_contain_text(fact["subject"] + fact["predicate"] + fact["object"])
    listed = {row["constraint"] for row in cli.json("rules", "m.db", "--constraints")}
    assert cells(tab, "constraints", "Constraint").first.inner_text() in listed
    tab.locator("summary").first.click()
    expect(tab.locator(".proof").first).to_contain_text(fact["because"][0]["rule"], use_inner_text=True)
    assert_harmless(tab)


def test_sequential_rules_keep_their_order_and_show_delays(cli, visit):
    log = [
        {"key": key, "time": time, "event": event.replace("fan warning", HOSTILE[0])}
        for key, time, event in machine_events()
    ]
    learn(cli, log, format="sequences", watch="outage")
    rules, tab = cli.json("rules", "m.db"), visit()
    expect(cells(tab, "rules", "After")).to_have_text(
        [re.compile(".*".join(map(re.escape, rule["if"]))) for rule in rules]
    )
    assert sorted(plotted(tab, "delays", "x")) == sorted(rule["delay"] for rule in rules)
    expect(cells(tab, "alerts", "Then")).to_have_text(["outage"])
    tab.get_by_label("Confidence ≥").fill("90")
    expect(cells(tab, "rules", "After")).to_have_count(sum(rule["confidence"] >= 0.9 for rule in rules))
    tab.get_by_label("Confidence ≥").fill("20")
    expect(tab.locator("#rules .notes")).to_contain_text("nothing below --min-confidence 0.4")
    assert_harmless(tab)
