"""The default view finds what was planted, and nothing else."""

import numpy as np
import pandas
import pytest

from rulestream import RulestreamError, SequenceLearner
from tests.sequences import logs
from tests.sequences.logs import CONFIDENCE, DELAY, START

SIGN = ["warning", "overheat"]


@pytest.mark.parametrize(
    "settings", [{}, {"target": "outage"}, {"within": "20m"}, {"within": "20m", "target": "outage"}]
)
@pytest.mark.parametrize("where", ["anywhere", "first", "last"])
def test_a_planted_warning_sign_leads_the_rules_for_its_outcome(where, settings):
    rules = list(SequenceLearner(**settings).update(logs.planted(0, 800, where)).rules(then="outage"))
    [sign] = [rule for rule in rules[:3] if rule["if"] == SIGN]
    assert sign["confidence"] == pytest.approx(CONFIDENCE, abs=0.07)
    assert sign["delay"] == pytest.approx(DELAY, abs=20)
    assert all(set(rule["if"]) <= set(SIGN) and rule["if"] != SIGN[::-1] for rule in rules)


@pytest.mark.parametrize(
    ("log", "settings"),
    [
        ({"outcome": "bundled"}, {}),
        ({"tick": 900}, {}),
        ({"outcome": "bundled"}, {"within": "10m"}),
        ({}, {"target": "outage"}),
        ({"outcome": "last"}, {"target": "outage"}),
        ({"outcome": "last"}, {"target": "not outage", "within": "10m"}),
    ],
)
def test_with_no_order_the_view_is_empty(log, settings):
    views = [SequenceLearner(**settings).update(logs.noise(seed, 300, **log)).rules() for seed in range(20)]
    assert all(view.hidden.total() > 10 for view in views)
    assert sum(map(bool, views)) <= 1


def events(*stories):
    """Each story is a number of keys, the second at which they start, and their events by the second after that."""
    rows = [
        (f"{story}.{key}", START + start + second, event)
        for story, (keys, start, timeline) in enumerate(stories)
        for key in range(keys)
        for second, event in timeline.items()
    ]
    return pandas.DataFrame(rows, columns=["key", "time", "event"])


def test_a_probability_allows_for_sequences_too_young_to_have_failed():
    old = (80, 0, {0: "warning", 600: "outage"}), (20, 0, {0: "warning"}), (200, 0, {0: "ping"})
    [rule] = SequenceLearner(target="outage").update(events(*old, (100, 9000, {0: "warning"}))).rules()
    assert (rule["confidence"], rule["delay"]) == (0.4, 600)
    assert rule["probability"] == pytest.approx(0.8)


def test_an_absence_is_learned_from_sequences_that_have_ended():
    paid, left = {0: "cart", 60: "payment", 70: "error"}, {0: "cart", 30: "error"}
    log = events((60, 0, paid), (40, 0, left), (10, 0, {0: "cart", 30: "error", 90: "payment"}), (50, 9000, left))
    log = pandas.concat(
        [log, events((100, 0, {0: "cart", 30: "coupon", 60: "payment"})).assign(key=lambda f: "c" + f.key)]
    )
    rules = SequenceLearner(target="not payment", gap="30m").update(log).rules()
    assert [(rule["if"], rule["then"], rule["count"], rule["confidence"]) for rule in rules] == [
        (["error"], ["not payment"], 40, 0.8)
    ]
    assert rules[0]["delay"] == 0


def test_events_at_the_time_of_an_outcome_do_not_foretell_it():
    log = events((30, 0, {0: "alarm"}), (30, 0, {0: "ping"}))
    log = pandas.concat([log, log[:30].assign(event="outage")])
    assert not SequenceLearner(target="outage").update(log).rules(all=True)


def test_alerts_are_scored_on_a_later_log():
    learner = SequenceLearner(watch="outage").update(logs.planted(0))
    later = logs.planted(1)
    [score] = learner.evaluate(later)
    stories = later[later.event.isin([*SIGN, "outage"])].groupby("key").event.agg(tuple)
    warned, right = (sum(story[: len(start)] == start for story in stories) for start in [(*SIGN,), (*SIGN, "outage")])
    assert (score["alerts"], score["precision"]) == (warned, right / warned)
    assert score["recall"] == right / (later.event == "outage").sum()
    assert score["lead_time"] == pytest.approx(DELAY, abs=20)


def test_templates_and_changes_keep_the_order():
    learner = SequenceLearner().update([["a", "b", "c"]] * 100 + [["b", "a", "c"]] * 100)
    shaped = learner.rules(all=True, templates="first{2} -> c", groups={"first": ["a", "b"]})
    assert shaped["if"] == [["a", "b"], ["b", "a"]]
    earlier, later = learner.split()
    changes = {(row["change"], *row["if"], *row["then"]) for row in later.changes(earlier)}
    assert changes == {("faded", "a", "b"), ("emerged", "b", "a")}
    with pytest.raises(RulestreamError, match="not updated"):
        later.update([["a"]])


def test_the_next_event_depends_on_the_history_and_follows_a_change():
    learner = SequenceLearner().update([["a", "x", "b"], ["c", "x", "d"]] * 500)
    assert [learner.recommend([first, "x"])[0]["item"] for first in "ac"] == ["b", "d"]
    learner.update([["a", "x", "e"], ["c", "x", "d"]] * 150)
    assert learner.recommend(["a", "x"])[0]["item"] == "e"
    assert "ends here with a probability of 1.00" in learner.recommend(["c", "x", "d"]).notes[0]


def test_the_next_event_does_not_depend_on_the_rows_of_one_time():
    story = [(0, "login"), (1, "scan"), (1, "copy"), (1, "scan"), (2, "logout")]
    answers = []
    for rows in (story, story[::-1]):
        events = [{"key": key, "time": 10**9 + time, "event": event} for key in range(30) for time, event in rows]
        learner = SequenceLearner().update(table := pandas.DataFrame(events))
        answers.append([list(learner.recommend([event])) for event in ("login", "scan", "copy")])
        assert learner.evaluate(table)[0]["accuracy"] == 1
    assert answers[0] == answers[1]
    after_login, after_scan, after_copy = answers[0]
    assert [row["score"] for row in after_login[:2]] == pytest.approx([0.5, 0.5], abs=0.02)
    assert after_login[0]["because"] == "at the start, login → copy (next 30 of 30 times)"
    assert after_scan[0]["item"] == after_copy[0]["item"] == "logout"


@pytest.mark.parametrize(("name", "least"), [("helpdesk", 0.76), ("bpi12w", 0.775)])
def test_the_next_event_in_public_logs(name, least, shared):
    log = pandas.read_csv(shared / "data/sequences" / f"{name}.csv.gz")
    keys = log.key.unique()
    learned = np.isin(log.key, keys[: len(keys) * 2 // 3])
    scores = SequenceLearner().update(log[learned]).evaluate(log[~learned])
    assert scores[0]["accuracy"] >= least


def test_keys_that_fail_again_and_again_get_a_horizon():
    def log(seed):
        random, rows = np.random.default_rng(seed), []
        for key in range(30):
            times = START + 60 * np.arange(1000)
            names = random.choice([*SIGN, *"abcdefghijklmnopqr"], len(times)).astype(object)
            for at in random.choice(990, 10):
                names[at : at + 2], names[at + 4] = SIGN, "outage"
            rows += zip([key] * len(times), times, names, strict=True)
        return pandas.DataFrame(rows, columns=["key", "time", "event"])

    [score] = SequenceLearner(watch="outage").update(log(0)).evaluate(log(1))
    assert score["recall"] > 0.9
    assert score["precision"] > 0.5
    assert score["lead_time"] == 180


def test_the_steps_of_a_process_foretell_its_outcome_though_they_also_make_it_long():
    paid, sent, fined = ["fine", "pay"], ["fine", "send", "pay"], ["fine", "send", "notify", "penalty", "collect"]
    log = ([paid] * 5 + [sent] * 4 + [fined] * 7 + [[*fined[:-1], "pay"]] * 4) * 5
    assert SequenceLearner(target="penalty").update(log).rules()["if"] == [["notify"], ["send"]]
    assert ["penalty"] in SequenceLearner(target="collect").update(log).rules()["if"]
    [score] = SequenceLearner(watch="penalty").update(log).evaluate(log)
    assert (score["precision"], score["base_rate"], score["recall"]) == (1, 0.55, 1)


def test_an_ending_does_not_follow_from_what_makes_it_rarer():
    log = [["ask", "review", "accept"]] * 55 + [["ask", "review", "reject"]] * 45 + [["ask", "reject"]] * 30
    assert SequenceLearner().update(log).rules(if_="review")["then"] == [["accept"]]
