"""A model that is closed and opened again goes on exactly as one that never stopped."""

import random
import sqlite3
from dataclasses import replace

import numpy as np
import pytest

from rulestream import Model
from rulestream.models import inspection
from rulestream.models.association import basket_rows, state
from rulestream.models.association.tables import ItemsetTable
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets, table_batch
from rulestream.stream.chunks import Chunk
from rulestream.stream.records import Reject
from tests.transactions.oracle import count_itemsets, drifting_baskets, listed


def learn(path, batches, **settings):
    with Writer(path) as writer:
        writer.start(writer.settings.updated(Settings(**settings), discard=True))
        for batch in batches:
            writer.commit(Chunk(batch, {}))
        writer.publish()
    return published(path)


def published(path):
    with Store(path) as store:
        status = inspection.status(store)
        return (
            listed(ItemsetTable(state.itemsets(store))),
            status["records"],
            status["window_records"],
            status["late"],
        )


def make_batches(format, seed):
    rng, baskets = random.Random(seed), drifting_baskets(seed, 600, items=10)
    for first in range(0, 600, 20):
        times = [1000 * (10**6 + first + step - rng.choice([0, 0, 30, 200])) for step in range(20)]
        if format == "table":
            yield table_batch({"x": [first + 99 * rng.random() for _ in times], "y": rng.choices("ab", k=20)}, times)
            continue
        batch = Baskets.of(baskets[first : first + 20], times)
        keys = [str(rng.randrange(15 if format == "events" else 150)) for _ in times]
        yield batch if format == "baskets" else replace(batch, keys=keys, opened=batch.times)


@pytest.mark.parametrize("window", ["all", "70", "2m"])
@pytest.mark.parametrize("format", ["baskets", "long", "events", "table"])
@pytest.mark.parametrize("row_sizes", [(0, 7), (50, 1000)])
def test_restored_equals_uninterrupted(tmp_path, monkeypatch, format, window, row_sizes):
    monkeypatch.setattr(basket_rows, "SMALL_ROW", row_sizes[0])
    monkeypatch.setattr(basket_rows, "LARGE_ROW", row_sizes[1])
    batches, settings = (
        list(make_batches(format, 0)),
        {"format": format, "window": window, "min_count": 2, "gap": "15s"},
    )
    for batch in batches:
        interrupted = learn(tmp_path / "a.db", [batch], **settings)
    assert interrupted == learn(tmp_path / "b.db", batches, **settings)
    assert len(interrupted[0]) > 5


def test_new_settings_relearn_the_stored_window(tmp_path):
    path, baskets = tmp_path / "m.db", drifting_baskets(0, 500)
    learn(path, [Baskets.of(baskets)], format="baskets", window="300", min_count=9)
    assert learn(path, [], min_support=0.01)[0] == count_itemsets(baskets[-300:], 3, 3)
    assert learn(path, [], window="all", max_length=2)[0] == count_itemsets(baskets[-300:], 3, 2)
    assert learn(path, [Baskets.of(baskets)])[0] == count_itemsets(baskets[-300:] + baskets, 8, 2)
    assert learn(path, [], window="100")[0] == count_itemsets(baskets[-100:], 1, 2)


def test_a_failed_commit_leaves_no_trace(tmp_path, monkeypatch):
    learn(tmp_path / "m.db", [Baskets.of([["a"]])], format="baskets", min_count=1)

    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with Writer(tmp_path / "m.db") as writer, monkeypatch.context() as patch:
        writer.start(writer.settings)
        patch.setattr(Store, "set_positions", fail)
        with pytest.raises(sqlite3.OperationalError):
            writer.commit(Chunk(Baskets.of([["b"]]), {"file": {"lines": 2}}, [Reject("file", 1, "why", "")]))
    assert learn(tmp_path / "m.db", []) == ({("a",): 1}, 1, 1, 0)
    with Store(tmp_path / "m.db") as store:
        assert (list(Model(store.path).rejects()), store.positions()) == ([], {})


@pytest.mark.parametrize("window", ["2000", "2000s"])
def test_the_file_levels_off_while_names_keep_changing(tmp_path, window):
    def stream(first, end):
        for start in range(first, end, 400):
            numbers = np.arange(start, start + 400) + 10**6
            yield Baskets.of([[f"a{n // 5}", f"b{n // 5}"] for n in numbers], numbers * 1000)

    learn(tmp_path / "m.db", stream(0, 20_000), format="baskets", window=window)
    early = (tmp_path / "m.db").stat().st_size
    assert learn(tmp_path / "m.db", stream(20_000, 100_000))[1:3] == (100_000, 2000)
    assert (tmp_path / "m.db").stat().st_size <= 1.1 * early
