"""The facts half of the commands that serve both kinds of model."""

import sys
from pathlib import Path

import numpy as np

from rulestream.cli.fact_output import say_no_rules
from rulestream.cli.options import Dialect, Listing
from rulestream.cli.output import plural, say, say_shown, show
from rulestream.errors import RulestreamError, UsageError
from rulestream.learners.fact_review import scores
from rulestream.learners.fact_spelling import nearest, unknown
from rulestream.learners.fact_table import FactRuleTable, measure_named
from rulestream.model import fact_reading, reading
from rulestream.model.settings import Settings
from rulestream.model.store import Store
from rulestream.rules.arrays import Bools
from rulestream.rules.measures import at_least
from rulestream.rules.relational.rules import Rules
from rulestream.rules.relational.syntax import anyburl_lines, problog_lines
from rulestream.stream.names import clean

WORTH_READING = 0.1


def show_rules(
    store: Store,
    listing: Listing,
    *,
    all: bool,
    if_: list[str],
    then: list[str],
    min_confidence: float | None,
    min_count: int | None,
    sort: str | None,
    measures: list[str],
    heads: str | None,
    top_per_head: int | None,
) -> None:
    rules, stated = fact_reading.rules(store), fact_reading.stated(store)
    predicates, total, ignore_case = rules.schema.predicates, len(rules), bool(Settings.stored(store).ignore_case)

    def numbers(names: list[str]) -> list[int]:
        wanted = [clean(name, ignore_case) for name in names]
        for name in (name for name in wanted if name not in predicates):
            say(unknown("predicate", name, nearest(name, predicates)))
        return [predicates.index(name) if name in predicates else len(predicates) for name in wanted]

    hidden: list[str] = []

    def keep(chosen: Rules | Bools, why: str) -> None:
        nonlocal rules
        before, rules = len(rules), chosen if isinstance(chosen, Rules) else rules[chosen]
        if len(rules) < before:
            hidden.append(f"{before - len(rules):,} {why}")

    counts = np.array([stated.get(name, 0) for name in predicates], int)
    keep(rules.oriented(counts, heads, top_per_head), "by --heads or --top-per-head")
    for number in numbers(if_):
        keep(np.asarray((rules.steps // 2 == number).any(axis=1)), "by --if")
    keep(np.isin(rules.head, numbers(then)) | (not then), "by --then")
    keep(rules.count >= (min_count or 0), f"below --min-count {min_count}")
    keep(at_least(rules.count, rules.body_count, min_confidence or 0), f"below --min-confidence {min_confidence}")
    keep((rules.weight >= WORTH_READING) | all, f"with a weight below {WORTH_READING}, which --all shows")

    table = FactRuleTable(rules, sort or "weight")
    columns = dict.fromkeys(["rule", "count", "confidence", "wordnet", "weight", *map(measure_named, measures)])
    say_shown(show(table.head(listing.most), table.columns, listing, list(columns)), len(table), "rule")
    if hidden:
        say(f"Hid {plural(total - len(rules), 'rule')}: {'; '.join(hidden)}.")
    if not total:
        say_no_rules(store)


def evaluate(model: Path, files: list[str], listing: Listing, dialect: Dialect) -> None:
    from rulestream.cli.fact_input import DocumentFiles

    if len(files) != 2:
        raise UsageError("a facts model is scored on two files: documents as extracted, then the same ones complete")
    with reading.read(model, "facts") as store:
        reasoner, settings = fact_reading.reasoner(store), Settings.stored(store)
    before, after = ({d.id: d for d in DocumentFiles([path], settings, dialect)} for path in files)
    result = scores(reasoner, list(before.values()), list(after.values()))
    if not result["missing"]:
        raise RulestreamError(f"{files[1]} adds no fact to a document of {files[0]}; the complete versions come second")
    show([result], list(result), listing)


def export(store: Store, to: str) -> None:
    program = fact_reading.reasoner(store).program
    used = program.rules[program.rules.weight > 0]
    rules = [used.rule(row) for row in np.argsort(-used.weight, kind="stable")]
    lines = problog_lines(rules, program.depth) if to == "problog" else anyburl_lines(rules)
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    if to == "anyburl" and program.depth > 1:
        say(f"AnyBURL's syntax has no place for the depth; import these with --depth {program.depth}.")
    if not len(program.rules):
        say_no_rules(store)
