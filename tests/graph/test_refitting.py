"""A few more triples cost neither a fit nor the readers' index."""

import pytest

from rulestream import Model
from rulestream.models.graph import refitting
from rulestream.models.writer import Writer
from tests.facts.test_store import commit, learn, settings_for
from tests.graph.oracle import people


def message(subject, predicate="born_in", object="town3", **more):
    return {"subject": subject, "predicate": predicate, "object": object, **more}


GRAPH = [message(*triple) for triple in people(0, 60)[0]]


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr(refitting, "SMALL_GRAPH", 100)
    learn(tmp_path / "m.db", settings_for("triples", window=str(len(GRAPH) + 30)), GRAPH)
    return Model(tmp_path / "m.db")


def test_a_small_gain_is_answered_from_and_fitted_on_request(model):
    assert "do not count the last 1 record" in " ".join(model.learn([message("Ama")]).notes)
    assert model.status()["pending"] == 1
    assert model.query(subject="Ama", predicate="citizen_of")[0].object == "land3"
    assert "do not count" not in " ".join(model.learn().notes)
    assert model.status()["pending"] == 0


@pytest.mark.parametrize(
    "batches",
    [
        [[message(f"new{n}") for n in range(7)]] * 2,
        [[message("Ama", "died_in")]],
        [[message("Ama", verdict=False)]],
        [[GRAPH[0] | {"retracted": True}]],
        [[message(f"new{n}") for n in range(30)], [message("one who pushes another out")]],
    ],
)
def test_any_other_change_is_fitted(model, batches):
    for batch in batches:
        model.learn(batch)
    assert model.status()["pending"] == 0


def test_a_retraction_is_fitted_even_if_its_writer_was_killed(model):
    learn(
        model.path,
        settings_for("triples", window=str(len(GRAPH) + 30)),
        [GRAPH[0] | {"retracted": True}],
        publish=False,
    )
    model.learn([message("Ama")])
    assert model.status()["pending"] == 0


def test_the_daemon_rests_and_shows_a_trickle_now_and_then(tmp_path, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(refitting, "monotonic", lambda: now[0])
    with Writer(tmp_path / "m.db") as writer:
        writer.start(settings_for("triples"))
        commit(writer, GRAPH)
        writer.publish()
        writer.model._refitting.timed(lambda: now.append(now.pop() + 10))()  # a fit of ten seconds
        publications = set()
        for second in range(10):
            commit(writer, [message(f"new{second}")])
            writer.publish(wait=False)
            publications.add(str(writer.store.publication))
            now[0] += 1
        assert len(publications) == 2
        assert writer.model.stale
        assert writer.publish(wait=False)["window_records"] == len(GRAPH) + 10
        assert not writer.model.stale
        assert not writer.model.jobs[0].running
        now[0] += 30
        assert writer.model.stale
        writer.publish(wait=False)
        assert writer.model.jobs[0].running
        assert writer.publish()["records"] == len(GRAPH) + 10
