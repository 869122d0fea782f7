"""Fitting and tuning stay off the ingest path."""

import time
from threading import Event

from rulestream.models.classification.learner import ClassLearner
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk


def test_records_are_learned_and_published_during_an_endless_tuning(tmp_path, monkeypatch):
    started = Event()

    def endless(self, lesson, current, advance):
        started.set()
        while True:
            advance(0)
            time.sleep(0.01)

    monkeypatch.setattr(ClassLearner, "retune", endless)
    chunk = Chunk(Baskets.of([["gin", "tonic"], ["rum"], ["rum"]] * 100), {})
    with Writer(tmp_path / "m.db") as writer:
        writer.start(Settings(format="baskets", target="tonic"))
        while not started.wait(0.1):
            writer.commit(chunk)
            writer.publish(wait=False)
        writer.commit(chunk)
        while writer.publish(wait=False)["records"] < writer.totals["records"]:
            time.sleep(0.01)
        stopped = writer.publish(wait=True)
    assert (stopped["tuned"], stopped["held_out"]["f1"]) == (None, 1)


def test_tuning_goes_on_after_the_window_is_changed(tmp_path):
    def learn_until_tuned(runs, baskets):
        writer.commit(Chunk(Baskets.of([["gin", "tonic"], ["rum"], ["rum"]] * (baskets // 3)), {}))
        while (writer.publish(wait=False)["tuning"] or {}).get("runs") != runs:
            time.sleep(0.02)

    with Writer(tmp_path / "m.db") as writer:
        writer.start(Settings(format="baskets", target="tonic", window="300", tune_every="300"))
        learn_until_tuned(1, 30_000)
        writer.start(writer.settings.updated(Settings(window="600")))
        learn_until_tuned(2, 300)
        assert writer.publish()["window_records"] == 600
