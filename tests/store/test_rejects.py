"""A reject's text stays no longer than a record's would."""

import json
from types import SimpleNamespace

import pytest

from rulestream import Model
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from rulestream.stream.decoders.json import JSON
from tests.service.streams import START, fact


def send(path, settings, *batches):
    """Each record is a value, or a key and a value. Returns the rejects and the bytes of the file."""

    def message(record):
        key, value = record if isinstance(record, tuple) else (None, record)
        value = value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
        return SimpleNamespace(key=key, value=value, timestamp=None, offset=7)

    with Writer(path) as writer:
        writer.start(settings)
        for batch in batches:
            messages = list(map(message, batch))
            decoded = settings.new_format().from_messages(messages, JSON)
            writer.commit(Chunk.of_messages(messages, decoded, lambda _: "topic"))
        writer.publish()
    with Store(path) as store:
        return list(Model(store.path).rejects()), path.read_bytes()


@pytest.mark.parametrize("before", [0, 10])
@pytest.mark.parametrize("window", ["50", "50s"])
def test_a_rejects_text_and_reason_leave_with_the_window(tmp_path, window, before):
    path, settings = tmp_path / "m.db", Settings(format="baskets", window=window)
    baskets = [[{"items": ["tea"], "time": START + 1000 * second}] for second in range(70)]
    bad = [{"items": ["tea"], "time": "secret"}]
    [reject], _ = send(path, settings, *baskets[:before], bad, *baskets[before : before + 49])
    assert "secret" in reject["raw"]
    assert "secret" in reject["reason"]
    [reject], stored = send(path, settings, *baskets[before + 49 : before + 55])
    assert (reject["position"], b"secret" in stored) == (7, False)


def test_a_retraction_erases_the_rejects_of_its_document(tmp_path):
    path, settings = tmp_path / "m.db", Settings(format="documents", weights="confidence")
    bad = [{"subject": "secret"}]
    theirs = [
        {"id": "Zoë", "facts": bad},
        {"facts": bad * 1000, "title": " Zoë"},
        {"id": 5, "facts": bad},
        (b"5", {"facts": bad}),
        b'{"facts": [{"subject": "secret',
    ]
    assert b"secret" in send(path, settings, [*theirs, {"id": "other", "facts": "kept"}])[1]
    rejects, stored = send(path, settings, [{"id": "Zoë", "retracted": True}, (b"5", None)])
    assert ([bool(reject["raw"]) for reject in rejects], b"secret" in stored) == ([False] * 5 + [True], False)


def test_so_does_one_by_a_compound_key(tmp_path):
    settings = Settings(format="documents", key=["site", "page"], weights="confidence")
    bad = [{"site": site, "page": 1, "facts": "bad"} for site in ("a/b", "c")]
    rejects, _ = send(tmp_path / "m.db", settings, bad, [{"site": "a/b", "page": 1, "retracted": True}])
    assert [bool(reject["raw"]) for reject in rejects] == [False, True]


def test_so_does_the_retraction_of_a_triple(tmp_path):
    bad = [fact(name, "knows", "b") | {"confidence": 7} for name in ("secret", "other")]
    retraction = fact("secret", "knows", "b") | {"retracted": True}
    rejects, stored = send(tmp_path / "m.db", Settings(format="triples", weights="confidence"), bad, [retraction])
    assert ([bool(reject["raw"]) for reject in rejects], b"secret" in stored) == ([False, True], False)
