"""Alerts: the rules that raise them, finding them as events arrive, and scoring them on a log."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from rulestream.models.results import ListTable, Row, plural
from rulestream.models.sequence.outcomes import OutcomeExamples, outcome_named
from rulestream.models.sequence.settings import SequenceSettings
from rulestream.models.sequence.tables import rule_table
from rulestream.models.sequence.window import Events, SequenceWindow, as_sequences
from rulestream.rules.arrays import offsets_of
from rulestream.rules.sequential.alerts import AlertFinder
from rulestream.rules.sequential.outcomes import FOREVER
from rulestream.rules.sequential.sequences import SECOND, UNTIMED
from rulestream.stream.values.times import NO_TIME, format_time

MOST_RULES = 1000
"""Only the likeliest so many raise alerts."""
LIKELY, LEAST_LIFT = 0.5, 1.5
NAMED_RULES = 3
FIELDS = ("if", "then", "probability", "delay", "count")
HORIZONS = (0.02, 0.04, 0.1, 0.25)
"""Each is the time within which the watched event follows this share of all events."""


def alert_rules(examples: OutcomeExamples, settings: SequenceSettings, sequences: int) -> list[Row]:
    """The rules of the default view for the watched event that make it likely enough, each with its `within`.

    Where it came more often than there are sequences, it is always likely in the end. If no `within` says how
    soon it must come, a few horizons are tried, and that whose alerts would have fared best is taken.
    """
    episodes, outcome = examples.sequences, examples.outcome
    waits = outcome.waits(episodes)[(episodes.times > UNTIMED) & (episodes.events != outcome.code)]
    waits = waits[waits < FOREVER]
    if settings.within_us or not len(waits) or np.count_nonzero(episodes.events == outcome.code) <= sequences:
        return _likely(examples, settings)

    def f1(rules: list[Row]) -> float:
        [score] = replay(rules, examples, examples)
        precision, recall = score["precision"] or 0, score["recall"] or 0
        return 2 * precision * recall / (precision + recall or 1)

    horizons = dict.fromkeys(ceil(float(f"{wait / 1000:.2g}")) for wait in np.quantile(waits, HORIZONS))
    return max((_likely(examples, replace(settings, within=f"{horizon}ms")) for horizon in horizons), key=f1)


def _likely(examples: OutcomeExamples, settings: SequenceSettings) -> list[Row]:
    rules = rule_table(examples.patterns(settings), {"sort": "probability"}).head(MOST_RULES)
    if (least := settings.alert_probability) is None:  # an alert that is little better than no news is no alert
        usual = _base_rate(examples, settings.within_us) or 0
        least = max(LIKELY, min(LEAST_LIFT * usual, (1 + usual) / 2))
    likely = (rule for rule in rules if rule["probability"] >= least)
    within = settings.within_us and settings.within_us / SECOND
    return [{name: rule[name] for name in FIELDS} | {"within": within} for rule in likely]


def _base_rate(examples: OutcomeExamples, within: int | None) -> float | None:
    """The precision of an alert at the first event of every episode."""
    episodes, outcome = examples.sequences, examples.outcome
    firsts = episodes.offsets[:-1][episodes.sizes > 0]
    waits = outcome.waits(episodes)[firsts[episodes.events[firsts] != outcome.code]]
    return float(np.mean(waits <= (within or FOREVER - 1))) if len(waits) else None


def _reach(rules: Sequence[Row]) -> int | None:
    return round(SECOND * rules[0]["within"]) if rules and rules[0]["within"] else None


def finder_of(rules: Sequence[Row], codes: Mapping[Any, int], within: int | None) -> AlertFinder:
    unknown = len(codes) + 2
    events = np.array([codes.get(name, unknown) for rule in rules for name in rule["if"]], np.int64)
    offsets = offsets_of(np.array([len(rule["if"]) for rule in rules], np.int64))
    return AlertFinder(events, offsets, np.array([rule["probability"] for rule in rules]), within)


def raised(
    window: SequenceWindow, rules: Sequence[Row] | None, settings: SequenceSettings, last: dict[str, int]
) -> list[tuple[str, Row]]:
    """The alerts of the window's last batch, by key. `last` has the time of each key's last one, and is updated."""
    if not rules or not window.grown or not settings.watched:
        return []
    within, steps = _reach(rules), max(len(rule["if"]) for rule in rules)
    runs = sorted(window.grown, key=lambda run: run.first)
    parts = [window.events_of(run) for run in runs]
    if within:  # nothing earlier can be part of a new occurrence, or of the occasion of an alert that still stands
        starts = (
            bisect_left(part.times, window.grown[run] - steps * within) for run, part in zip(runs, parts, strict=True)
        )
        parts = [Events(*(column[start:] for column in part)) for part, start in zip(parts, starts, strict=True)]
    outcome, _ = outcome_named(settings.watched, window.names.names, recurs=True)
    episodes, owners = outcome.episodes(as_sequences(parts)[0])
    earliest = np.array([window.grown[run] for run in runs])[owners]
    before = np.array([last.get(run.key, NO_TIME - 1) for run in runs])[owners]
    standing = before >= episodes.times[episodes.offsets[:-1]]
    earliest[standing] = np.maximum(earliest[standing], before[standing] + within + 1) if within else FOREVER
    found = finder_of(rules, window.names, within)(episodes, earliest)
    alerts = []
    for owner, time, rule in zip(
        *(c.tolist() for c in (owners[found.episodes], episodes.times[found.positions], found.rules)), strict=True
    ):
        key = runs[owner].key
        last[key] = max(time, last.get(key, time))
        when = format_time(time // 1000) if time > UNTIMED else None
        alerts.append((key, {"key": key.replace("\x1f", ", "), "time": when, **rules[rule]}))
    return alerts


def replay(rules: Sequence[Row], later: OutcomeExamples, baseline: OutcomeExamples) -> ListTable:
    """How the rules' alerts would have fared. An alert whose reach has not yet passed is neither right nor wrong.

    `later` has every episode that a daemon would watch, and `baseline` those in which the event could be expected.
    """
    episodes, outcome, within = later.sequences, later.outcome, _reach(rules)
    found = finder_of(rules, {name: code for code, name in enumerate(later.names)}, within)(episodes)
    waits, times = outcome.waits(episodes)[found.positions], episodes.times[found.positions]
    right = waits <= (within or FOREVER - 1)
    judged = int(np.count_nonzero(right | (later.now - times >= (within or 0))))
    outcomes, leads = int(np.count_nonzero(episodes.events == outcome.code)), waits[right & (times > UNTIMED)]
    row = {
        "event": later.names[outcome.code],
        "rules": len(rules),
        "outcomes": outcomes,
        "alerts": len(waits),
        "precision": int(right.sum()) / judged if judged else None,
        "base_rate": _base_rate(baseline, within),
        "recall": len(np.unique(found.episodes[right])) / outcomes if outcomes else None,
        "lead_time": float(np.median(leads) - outcome.lag) / SECOND if len(leads) else None,
    }
    table, raising = ListTable([row], noun="score"), Counter(found.rules.tolist())
    table.durations = ("lead_time",)
    for rule, count in raising.most_common(NAMED_RULES):
        left, probability = ", ".join(rules[rule]["if"]), rules[rule]["probability"]
        table.noting(f"{left} raised {plural(count, 'alert')}, at a probability of {probability:.2f}.")
    if not outcomes:
        table.noting(f"None of the sequences scored has {row['event']!r}.")
    return table
