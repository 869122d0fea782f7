"""The facts half of the commands that serve both kinds of model."""

import sys
from typing import Any

import numpy as np

from rulestream.cli.fact_output import say_no_rules
from rulestream.cli.options import Dialect, Listing
from rulestream.cli.output import plural, say, say_shown, show
from rulestream.errors import RulestreamError, UsageError
from rulestream.models.documents.review import scores
from rulestream.models.facts import state as fact_reading
from rulestream.models.facts.reader import choose_rules
from rulestream.models.facts.table import FactRuleTable, measure_named
from rulestream.models.settings import Settings
from rulestream.rules.relational.syntax import anyburl_lines, problog_lines
from rulestream.storage.store import Store


def show_rules(store: Store, listing: Listing, *, sort: str | None, measures: list[str], **filters: Any) -> None:
    chosen = choose_rules(store, **filters)
    store.release()
    for remark in chosen.remarks:
        say(remark)
    table = FactRuleTable(chosen.rules, sort or "weight")
    columns = dict.fromkeys(["rule", "count", "confidence", "wordnet", "weight", *map(measure_named, measures)])
    columns |= dict.fromkeys(["sampled"] * bool(chosen.rules.sampled.any()))
    say_shown(show(table.head(listing.most), table.columns, listing, list(columns)), len(table), "rule")
    if chosen.hidden:
        say(f"Hid {plural(chosen.total - len(table), 'rule')}: {'; '.join(chosen.hidden)}.")
    if not chosen.total:
        say_no_rules(store)


def evaluate(store: Store, files: list[str], listing: Listing, dialect: Dialect) -> None:
    result = (_score_graph if fact_reading.is_graph(store) else _score_documents)(store, files, dialect)
    show([result], list(result), listing)


def _score_graph(store: Store, files: list[str], dialect: Dialect) -> dict[str, Any]:
    from rulestream.cli.fact_input import DocumentFiles
    from rulestream.models.graph.scores import filtered_scores
    from rulestream.models.graph.state import reasoner

    if not files:
        raise UsageError(
            "name a file of triples to score, then any of other true triples, which are not held against it"
        )
    graph = reasoner(store)
    store.release()
    read = (DocumentFiles(paths, Settings.stored(store), dialect) for paths in (files[:1], files[1:]))
    test, known = ([fact for part in parts for fact in part.facts] for parts in read)
    return filtered_scores(graph, test, known)


def _score_documents(store: Store, files: list[str], dialect: Dialect) -> dict[str, Any]:
    from rulestream.cli.fact_input import DocumentFiles

    if len(files) != 2:
        raise UsageError("a facts model is scored on two files: documents as extracted, then the same ones complete")
    reasoner, settings = fact_reading.reasoner(store), Settings.stored(store)
    store.release()
    before, after = ({d.id: d for d in DocumentFiles([path], settings, dialect)} for path in files)
    result = scores(reasoner, list(before.values()), list(after.values()))
    if not result["missing"]:
        raise RulestreamError(f"{files[1]} adds no fact to a document of {files[0]}; the complete versions come second")
    return result


def export(store: Store, to: str) -> None:
    program = fact_reading.program(store)
    used = program.rules[program.rules.weight > 0]
    rules = [used.rule(row) for row in np.argsort(-used.weight, kind="stable")]
    room = program.cardinality | store.get("graph", {}).get("room", {})
    store.release()
    lines = problog_lines(rules, program.depth, room) if to == "problog" else anyburl_lines(rules)
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    if to == "anyburl" and program.depth > 1:
        say(f"AnyBURL's syntax has no place for the depth; import these with --depth {program.depth}.")
    if to == "anyburl" and room:
        say("AnyBURL's syntax has no place for the factors of --room; --to problog keeps them for `import`.")
    if not len(program.rules):
        say_no_rules(store)
