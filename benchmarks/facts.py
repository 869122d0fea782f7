"""First-order rules: learning beside AMIE's stated time, inference beside ProbLog, and queries as a model grows."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.fact_accuracy import learned, load
from benchmarks.timing import COMMAND, best, header, measured, ms, process, row, timed, times
from rulestream import FactLearner
from rulestream.rules.relational.rules import Rule
from rulestream.rules.relational.syntax import problog_lines

AMIE_SECONDS = 17
"""AMIE 3.5 on ten copies, as a whole process, on two cores. It was measured apart and is not run here."""
PROBLOG_DOCUMENTS = 100


def write_copies(path, copies):
    with path.open("w") as file:
        for copy in range(copies):
            for document in load("stream"):
                facts = [f | {end: f"{f[end]} #{copy}" for end in ("subject", "object")} for f in document["facts"]]
                print(json.dumps({"id": f"{document['id']} #{copy}", "facts": facts}), file=file)


def growth():
    header("Documents", "`learn`", "Peak memory", "`query --subject`", "AMIE, as stated", "Ratio")
    for copies in (1, 10, 100):
        with TemporaryDirectory() as folder:
            model, file = Path(folder, "m.db"), Path(folder, "documents.jsonl")
            write_copies(file, copies)
            seconds, _, gigabytes = measured("learn", model, file)
            asking, found = best(process, COMMAND, "query", model, "--subject", "Manila #0", "--output", "jsonl")
        assert found
        amie = (f"{AMIE_SECONDS} s", times(AMIE_SECONDS / seconds)) if copies == 10 else ("", "")
        row(f"{copies * len(load('stream')):,}", f"{seconds:.1f} s", f"{1024 * gigabytes:,.0f} MB", ms(asking), *amie)


def by_problog(rules, documents):
    """Heads get predicates of their own, which holds ProbLog to one round. The rules are compiled once."""
    from problog import get_evaluatable
    from problog.engine import DefaultEngine
    from problog.logic import Term
    from problog.program import PrologString

    renamed = [rule._replace(head=f"inferred_{rule.head}") for rule in rules]
    queries = [f"query({head}(_, _))." for head in {rule.head for rule in renamed}]
    engine = DefaultEngine()
    database = engine.prepare(PrologString("\n".join([*problog_lines(renamed, 1), *queries])))
    found = {}
    for document in documents:
        extended, names = database.extend(), {}
        for fact in document["facts"]:
            ends = (names.setdefault(fact[end], Term(f"e{len(names)}")) for end in ("subject", "object"))
            extended += Term(fact["predicate"], *ends)
        name = {term: text for text, term in names.items()}
        marginals = get_evaluatable("sdd").create_from(engine.ground_all(extended)).evaluate()
        for atom, chance in ((atom, chance) for atom, chance in marginals.items() if chance):
            found[document["id"], name[atom.args[0]], atom.functor.removeprefix("inferred_"), name[atom.args[1]]] = (
                chance
            )
    return found


def inference():
    known = learned(load("stream"), weights="confidence").program.rules
    plain: list[Rule] = [known.rule(place) for place in np.argsort(-known.count * known.weight)]
    rules = [rule for rule in plain if not rule.roles and not any(rule.types)][:100]
    reader, documents = FactLearner(each_grounding=True), load("test_input")
    reader.import_rules("\n".join(problog_lines(rules, 1)))

    peer, expected = timed(by_problog, rules, documents[:PROBLOG_DOCUMENTS])
    answers = reader.infer(documents[:PROBLOG_DOCUMENTS], min_probability=0)
    assert answers
    assert all(abs(expected[answer[:4]] - answer.probability) < 1e-9 for answer in answers)
    header("100 rules at depth 1", "Documents a second", "Ratio")
    row("ProbLog with PySDD", f"{(rate := PROBLOG_DOCUMENTS / peer):,.0f}", "")
    for name, infer in (("all at once", reader.infer), ("one at a time", lambda some: list(map(reader.infer, some)))):
        own = len(documents) / best(infer, documents, repeats=20)[0]
        row(f"`FactLearner.infer`, {name}", f"{own:,.0f}", times(own / rate))


def main():
    inference()
    print()
    growth()
