"""Alerts: the rules that raise them, finding them as events arrive, and scoring them on a log."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulestream.models.results import ListTable, Row
from rulestream.models.sequence.outcomes import OutcomeExamples, outcome_named
from rulestream.models.sequence.settings import SequenceSettings
from rulestream.models.sequence.tables import rule_table
from rulestream.models.sequence.window import Events, SequenceWindow, as_sequences
from rulestream.rules.arrays import offsets_of
from rulestream.rules.sequential.alerts import AlertFinder
from rulestream.rules.sequential.outcomes import FOREVER
from rulestream.rules.sequential.sequences import UNTIMED
from rulestream.stream.values.times import NO_TIME, format_time

MOST_RULES = 1000
"""Only the likeliest so many raise alerts."""


def alert_rules(examples: OutcomeExamples, settings: SequenceSettings) -> list[Row]:
    """The rules of the default view for the watched event that make it likely enough."""
    rules = rule_table(examples.patterns(settings), {"sort": "probability"}).head(MOST_RULES)
    likely = (rule for rule in rules if rule["probability"] >= settings.alert_probability)
    return [{name: rule[name] for name in ("if", "then", "probability", "delay", "count")} for rule in likely]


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
    within, steps = settings.reach, max(len(rule["if"]) for rule in rules)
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
        when = format_time(time) if time > UNTIMED else None
        alerts.append((key, {"key": key.replace("\x1f", ", "), "time": when, **rules[rule]}))
    return alerts


def replay(rules: Sequence[Row], later: OutcomeExamples, within: int | None) -> ListTable:
    """How the rules' alerts would have fared. An alert whose reach has not yet passed is neither right nor wrong."""
    episodes, outcome = later.sequences, later.outcome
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
        "recall": len(np.unique(found.episodes[right])) / outcomes if outcomes else None,
        "lead_time": float(np.median(leads)) / 1000 if len(leads) else None,
    }
    return ListTable([row], noun="score")
