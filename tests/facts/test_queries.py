"""The functions that read a facts model give what the commands print."""

import pytest

from rulestream import FactLearner
from rulestream.errors import UsageError
from rulestream.models.facts import reader as fact_queries
from rulestream.models.facts.table import FactRuleTable
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.samples.facts import TODAY, news
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from rulestream.stream.facts import Retraction
from rulestream.stream.formats.documents import DocumentFormat
from rulestream.stream.settings import InputSettings
from tests.facts.oracle import document


def test_they_equal_the_commands(cli):
    cli("learn", "m.db", cli.write("news.jsonl", [*news(), TODAY]))
    batch = [Retraction("gone"), DocumentFormat(InputSettings()).from_value(TODAY)]
    with Store(cli.folder / "m.db") as store:
        rules = list(FactRuleTable(fact_queries.choose_rules(store, then=["citizen_of"], all=True).rules).head(3))
        answers = fact_queries.query(store, document="today", explain=True)
        assert fact_queries.infer(store, batch, explain=True) == answers
        assert fact_queries.calibration(store) == []
    assert len(rules) == 3
    assert rules == cli.json("rules", "m.db", "--then", "citizen_of", "--all", "--limit", 3)
    assert answers
    assert answers == cli.json("query", "m.db", "--document", "today", "--explain")


def test_calibration_is_of_a_third_of_the_reviews(cli):
    extracted = [document(n, "a p b", "a q b") if n >= 30 else document(n, "a p b") for n in range(60)]
    cli("learn", "m.db", cli.write("1.jsonl", extracted))
    cli("learn", "m.db", cli.write("2.jsonl", [document(n, "a p b", "a q b") for n in range(30)]), "--reviewed")
    with Store(cli.folder / "m.db") as store:
        [tenth] = fact_queries.calibration(store)
    assert (tenth["observed"], tenth["count"]) == (1, 10)
    assert tenth["probability"] > 0.8


def test_a_long_name_is_refused(cli):
    with pytest.raises(UsageError, match="at most 10000 characters"):
        FactLearner().update(document(0, f"a p {'b' * 10_001}"))
    cli.write("rows.csv", f"document,subject,predicate,object\n1,a,p,b\n1,a,p,{'b' * 10_001}\n")
    cli("learn", "m.db", "rows.csv", status=3)
    assert "10,000 characters" in cli.json("rejects", "m.db")[0]["reason"]


def test_background_fits_retune_when_a_period_has_passed(tmp_path):
    settings = Settings(format="documents", tune_every="200")
    batch, tuned = list(map(DocumentFormat(settings).from_value, news())), []
    with Writer(tmp_path / "m.db") as writer:
        writer.start(settings)
        for part in (batch[:150], batch[150:]):
            writer.commit(Chunk(part, {}))
            writer.publish(wait=False)
            tuned.append(writer.publish()["tuned"])
    learner = FactLearner()
    learner.update(news())
    assert tuned == [None, learner.tune()[0].parameters._asdict()]
