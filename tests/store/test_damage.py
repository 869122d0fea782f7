"""A damaged or mixed-up file never passes for a good model, and a backup puts it right."""

import random
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from rulestream import RulestreamError
from rulestream.cli.commands.demo import write_samples
from rulestream.models.inspection import verify
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.storage import store as storage
from rulestream.storage import upkeep, wal
from rulestream.storage.blobs import pack, unpack
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk


def records(cli, model="m.db"):
    return cli.json("status", model)[0]["records"]


def learn(writer, baskets):
    writer.commit(Chunk(Baskets.of([["tea", "jam"]] * baskets), {}))
    writer.publish()


def as_if_killed(model, to):
    for suffix in ("", "-wal"):
        shutil.copy(f"{model}{suffix}", f"{to}{suffix}")


TYPES = st.sampled_from(["?", "i1", "u2", "i8", ">f8", [("fact", "i8"), ("types", "i4", 2)]]).map(np.dtype)


@given(st.dictionaries(st.text(), arrays.arrays(TYPES, arrays.array_shapes(min_side=0, max_side=3)), max_size=3))
def test_arrays_come_back_as_they_were_stored(values):
    found = unpack(pack({"plain\n": ["\n", None]} | {f"-{name}": array.T for name, array in values.items()}))
    assert found.pop("plain\n") == ["\n", None]
    assert [(a.dtype, a.shape, a.tobytes()) for a in found.values()] == [
        (a.dtype, a.T.shape, a.T.tobytes()) for a in values.values()
    ]


def test_a_value_past_sqlites_limit_is_stored_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "PART_BYTES", 9000)
    with Writer(tmp_path / "m.db") as writer:
        writer.start(Settings(format="baskets"))
        writer.store.sql.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 10_000)
        for size in (200_000, 50_000, 0):
            with writer.transaction():
                writer.store.publish("counts", {"numbers": np.arange(size)})
            assert writer.store.published("counts")["numbers"].tolist() == list(range(size))
            verify(writer.store)


def test_one_flipped_bit_in_a_stored_batch_is_found(cli):
    cli("learn", "m.db", cli.write("b.jsonl", [["tea", "jam"], ["tea", "rum"]] * 50))
    with closing(sqlite3.connect(cli.folder / "m.db")) as sql, sql:
        (blob,) = sql.execute("SELECT arrays FROM baskets").fetchone()
        sql.execute("UPDATE baskets SET arrays = ?", [blob.replace(b"jam", b"jal")])
    for command in (["verify", "m.db"], ["learn", "m.db"], ["changes", "m.db"], ["backup", "m.db", "copy.db"]):
        assert "damaged: a stored value does not match its checksum" in cli.refuses(*command)
    assert not (cli.folder / "copy.db").exists()


def everything(path):
    """All that bears on a model's answers. Rejects and the log's counters do not."""
    with closing(sqlite3.connect(path)) as sql:
        tables = {name for (name,) in sql.execute("SELECT lower(name) FROM sqlite_master WHERE type = 'table'")}
        return [list(sql.execute(f"SELECT * FROM {table}")) for table in sorted(tables - {"last_commit", "rejects"})]


@pytest.mark.parametrize("sample", ["baskets.csv", "news.jsonl", "triples.jsonl"])
def test_verify_finds_any_flipped_bit_that_changes_what_a_model_holds(cli, sample):
    write_samples(cli.folder)
    cli.write(
        "triples.jsonl", [{"subject": f"e{n}", "predicate": "pq"[n % 2], "object": f"e{n // 2}"} for n in range(99)]
    )
    cli("learn", "m.db", sample)
    sound, expected, rng = (cli.folder / "m.db").read_bytes(), everything(cli.folder / "m.db"), random.Random(0)
    # Each page is hit alike, so that the small tables get their share.
    pages = [np.flatnonzero(page) + n * 16384 for n, page in enumerate(np.frombuffer(sound, "u1").reshape(-1, 16384))]
    found = 0
    for attempt in range(300):
        damaged = bytearray(sound)
        damaged[place := rng.choice(rng.choice([page for page in pages if len(page)]))] ^= 1 << rng.randrange(8)
        path = cli.folder / cli.write(f"{attempt}.db", bytes(damaged))
        try:
            with Store(path) as store:
                verify(store)
        except (sqlite3.Error, RulestreamError):
            found += 1
        else:
            assert everything(path) == expected, place
    assert found > 150


@pytest.mark.parametrize("copied_by", ["backup", "cp"])
def test_a_copy_put_over_a_killed_model_is_refused_and_restore_does_it_safely(cli, monkeypatch, copied_by):
    monkeypatch.setattr(wal, "EMPTY_SECONDS", 0)
    live, model, copy = (cli.folder / name for name in ("live.db", "m.db", "copy.db"))
    with Writer(live) as writer:
        writer.start(Settings(format="baskets"))
        learn(writer, 100)
    cli("backup", live, copy) if copied_by == "backup" else shutil.copy(live, copy)
    with Writer(live) as writer:
        writer.start(writer.settings)
        learn(writer, 1000)
        monkeypatch.setattr(wal.WriteAheadLog, "empty_if_due", lambda _: None)
        learn(writer, 10)
        for killed in (model, cli.folder / "other.db"):
            as_if_killed(live, killed)

    shutil.copy(copy, model)
    for command in ("status", "verify", "learn", "status"):
        assert "another model's -wal" in cli.refuses(command, "m.db")
    for target in ("m.db", "other.db", "new.db"):
        cli("restore", "copy.db", target)
        assert records(cli, target) == 100
    assert records(cli, "other-replaced-1.db") == 1110


def test_so_is_a_copy_from_just_before_the_killed_writers_first_commit(cli):
    with Writer(live := cli.folder / "live.db") as writer:
        writer.start(Settings(format="baskets"))
        learn(writer, 100)
    shutil.copy(live, cli.folder / "m.db")
    with Writer(live) as writer:
        writer.start(writer.settings.updated(Settings(window="50"), discard=True))
        writer.commit(Chunk(Baskets.of([["rum"]]), {}))
        shutil.copy(f"{live}-wal", cli.folder / "m.db-wal")
    assert "another model's -wal" in cli.refuses("status", "m.db")


def test_no_room_to_erase_is_a_trouble_that_holds_up_no_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "VACUUM_SECONDS", 0)
    monkeypatch.setattr(upkeep, "VACUUM_BYTES_A_SECOND", float("inf"))
    with Writer(tmp_path / "m.db") as writer:
        writer.start(Settings(format="baskets", window="10"))
        writer.store.sql.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # VACUUM attaches its copy, and so fails
        with pytest.raises(RulestreamError, match="all records are stored, but those that have left cannot be erased"):
            learn(writer, 100)
        writer.commit(Chunk(Baskets.of([["rum"]]), {}))
        assert (writer.totals["records"], bool(writer.upkeep.trouble)) == (101, True)
        writer.store.sql.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 10)
        writer.upkeep.run()
        assert writer.upkeep.trouble is None


def test_a_killed_model_is_never_taken_for_a_mixed_one(tmp_path, monkeypatch):
    monkeypatch.setattr(wal, "EMPTY_SECONDS", 0)
    with Writer(tmp_path / "live.db") as writer:
        writer.start(Settings(format="baskets"))
        for turn in range(1, 6):
            learn(writer, 1)
            as_if_killed(tmp_path / "live.db", tmp_path / f"{turn}.db")
            with Store(tmp_path / f"{turn}.db") as store:
                assert store.get("totals")["records"] == turn


def test_restore_changes_nothing_unless_the_backup_is_sound_and_the_model_free(cli):
    cli("learn", "m.db", cli.write("b.jsonl", [["tea", "jam"]] * 50))
    cli("backup", "m.db", "copy.db")
    cli.write("damaged.db", (cli.folder / "copy.db").read_bytes().replace(b"jam", b"ham"))
    cli.write("cut.db", (cli.folder / "copy.db").read_bytes()[:40_000])
    before = (cli.folder / "m.db").read_bytes()
    for backup in ("damaged.db", "cut.db"):
        assert f"{backup} cannot be restored" in cli.refuses("restore", backup, "m.db")
        assert "damaged" in cli.refuses("verify", backup)
    assert "not a rulestream model" in cli.refuses("restore", "b.jsonl", "m.db")
    assert "backup first" in cli.refuses("restore", "m.db", "m.db", status=2)
    with Writer(cli.folder / "m.db"):
        assert "another process is writing" in cli.refuses("restore", "copy.db", "m.db")
    assert (cli.folder / "m.db").read_bytes() == before
    assert not list(cli.folder.glob("*replaced*"))
