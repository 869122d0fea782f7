"""A model of documents: its calibration, its limit on names, and its tuning."""

import pytest

from rulestream import FactLearner
from rulestream.errors import UsageError
from rulestream.models.facts import state
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.rules.classification.tuning import Resources
from rulestream.samples.facts import news
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from tests.facts.oracle import document


def test_calibration_is_of_a_third_of_the_reviews(cli):
    extracted = [document(n, "a p b", "a q b") if n >= 30 else document(n, "a p b") for n in range(60)]
    cli("learn", "m.db", cli.write("1.jsonl", extracted))
    cli("learn", "m.db", cli.write("2.jsonl", [document(n, "a p b", "a q b") for n in range(30)]), "--reviewed")
    with Store(cli.folder / "m.db") as store:
        [tenth] = state.calibration(store)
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
    batch, tuned = list(map(settings.new_format().from_value, news())), []
    with Writer(tmp_path / "m.db") as writer:
        writer.start(settings)
        for part in (batch[:150], batch[150:]):
            writer.commit(Chunk(part, {}))
            writer.publish(wait=False)
            tuned.append(writer.publish()["tuned"])
    learner = FactLearner()
    learner.update(news())
    assert tuned == [None, learner.tune(Resources())[0].parameters._asdict()]
