"""Shards combine into exactly one model's rules, and Dask changes no result."""

import json
import os
import random
import signal

import pytest
from distributed import Client, LocalCluster

from rulestream.models import combining
from rulestream.models.association import state
from rulestream.models.association.tables import ItemsetTable
from rulestream.models.executors import Cluster, LocalExecutor
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk
from tests.conftest import read_lines
from tests.transactions.oracle import count_itemsets, drifting_baskets, listed, threshold


@pytest.fixture(scope="module")
def dask():
    options = {"n_workers": 3, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def learn(path, baskets, times=None, **settings):
    with Writer(path) as writer:
        writer.start(Settings(format="baskets", **settings))
        writer.commit(Chunk(Baskets.of(baskets, times), {}))
    return path


def combined(folder, paths, executor=None):
    combining.combine(folder / "whole.db", paths, executor or LocalExecutor())
    with Store(folder / "whole.db") as store:
        return ItemsetTable(state.itemsets(store))


@pytest.mark.parametrize("seed", range(12))
def test_any_split_combines_to_the_brute_force_counts(tmp_path, seed):
    rng, baskets = random.Random(seed), drifting_baskets(seed, 600)
    limits, max_length = rng.choice([{"min_count": 1}, {"min_count": 6}, {"min_support": 0.02}]), rng.choice([0, 1, 3])
    window, times = ("all", "5m")[seed % 2], [1000 * (number + rng.choice([0, -400, 20])) for number in range(600)]
    # Uneven shares, one of which may be empty or lag far behind.
    homes = [rng.choices(range(4), [5, 1, seed % 3, 3 * (number < 200)])[0] for number in range(600)]
    parts = [[row for row, home in enumerate(homes) if home == shard] for shard in range(4)]
    settings = {"window": window, "max_length": max_length, **limits}
    paths = [
        learn(tmp_path / f"{shard}.db", [baskets[row] for row in rows], [times[row] for row in rows], **settings)
        for shard, rows in enumerate(parts)
    ]
    kept = [b for b, time in zip(baskets, times, strict=True) if window == "all" or time > max(times) - 300_000]
    assert listed(combined(tmp_path, paths)) == count_itemsets(kept, threshold(kept, **limits), max_length)


@pytest.mark.parametrize("most", [30, 300])
def test_past_the_itemset_limit_the_result_is_exact_at_the_threshold_reported(tmp_path, most):
    baskets = drifting_baskets(0, 900)
    paths = [learn(tmp_path / f"{n}.db", baskets[n::3], min_count=1, max_itemsets=most) for n in range(3)]
    itemsets = combined(tmp_path, paths)
    assert 0 < len(itemsets) <= most
    assert listed(itemsets) == count_itemsets(baskets, itemsets.min_count, 3)


@pytest.mark.parametrize("learns_meanwhile", [False, True])
def test_a_worker_killed_midway_changes_nothing(tmp_path, dask, learns_meanwhile):
    baskets, late = drifting_baskets(1, 900), [["i1", "i2"]] * 9 * learns_meanwhile
    paths, killed = [learn(tmp_path / f"{n}.db", baskets[n::3], min_count=5) for n in range(3)], []

    class Unlucky(Cluster):
        rounds = 0

        def map(self, function, held, *columns):
            self.rounds += 1
            if self.rounds == 4:  # between mining and recounting
                learn(paths[0], late, min_count=5)
                holder = dask.who_has(held[:1])[held[0].key][0]
                killed.append(dask.run(os.getpid, workers=[holder])[holder])
                os.kill(killed[0], signal.SIGKILL)
            return super().map(function, held, *columns)

    dask.wait_for_workers(3)
    assert listed(combined(tmp_path, paths, Unlucky(dask))) == count_itemsets(baskets + late, 5, 3)
    assert killed


def test_three_daemons_share_a_topic_and_combine_while_they_run(cli, broker, shared, start, dask):
    lines, topic = read_lines(shared / "data/baskets/retail.dat.gz")[:20_000], broker.create_topic(4)
    daemons = [start(topic, "--format", "baskets", "--shard", f"{n}/3", model=f"{n}.db") for n in (1, 2, 3)]
    broker.produce(topic, [json.dumps(line.split()).encode() for line in lines], partitions=4)
    for daemon, records in zip(daemons, (10_000, 5000, 5000), strict=True):
        daemon.wait_for(records)
    cli("combine", "whole.db", "1.db", "2.db", "3.db", "--scheduler", dask.scheduler.address)
    cli("learn", "one.db", cli.write("all.dat", "\n".join(lines)))
    for options in ((), ("--all",)):
        assert cli.json("rules", "whole.db", *options) == cli.json("rules", "one.db", *options) != []
    assert cli.json("status", "whole.db")[0]["records"] == 20_000
    cli("report", "whole.db", "whole.html")

    daemons[0].stop()
    run = "run", "--kafka", broker.address, "--topic", topic, "--format", "baskets"
    assert "give --shard 1/3" in cli.refuses(*run, "1.db", status=2)
    assert "--window all, or a span" in cli.refuses(*run, "4.db", "--shard", "1/2", "--window", 9, status=2)
    assert "shard 3/3 is missing" in cli.refuses("combine", "whole.db", "1.db", "2.db")
    start(broker.create_topic(3), "--format", "baskets", "--shard", "3/3", model="other.db").wait_until_ready()
    assert "differ in --topic" in cli.refuses("combine", "whole.db", "1.db", "2.db", "other.db")
    assert "records of its own" in cli.refuses("combine", "1.db", "2.db", "3.db", status=2)
    assert "needs their records" in cli.refuses("learn", "whole.db", "all.dat")
    assert "needs their records" in cli.refuses("rules", "whole.db", "--negative")


def test_documents_combine_with_their_reviews_and_weights(cli, shared, dask):
    folder = shared / "data/documents"
    lines = {
        name: read_lines(folder / f"{name}.jsonl.gz")[:size]
        for name, size in (("stream", 450), ("review_input", 30), ("review_truth", 30))
    }
    for model, part in {"one": slice(None), **{n: slice(n, None, 2) for n in range(2)}}.items():
        reviews = [json.loads(line) | {"reviewed": True} for line in lines["review_truth"][part]]
        documents = [*map(json.loads, lines["stream"][part] + lines["review_input"][part]), *reviews]
        cli("learn", f"{model}.db", cli.write(f"{model}.jsonl", documents))
    cli("combine", "whole.db", "0.db", "1.db", "--scheduler", dask.scheduler.address)
    assert cli.json("rules", "whole.db", "--all") == cli.json("rules", "one.db", "--all") != []
    assert "needs their records" in cli.refuses("query", "whole.db")
    assert cli.json("infer", "whole.db", "0.jsonl") == cli.json("infer", "one.db", "0.jsonl") != []


def test_tables_are_recounted_under_shared_cut_points_and_unlike_models_are_refused(cli):
    rows = [{"age": age, "plan": "ab"[age % 2]} for age in range(200)]
    for name, part in (("young", rows[:100]), ("old", rows[100:])):
        cli("learn", f"{name}.db", cli.write(f"{name}.jsonl", part), "--format", "table")
    cli("combine", "whole.db", "young.db", "old.db")
    cuts = ",".join(map(str, cli.json("status", "whole.db")[0]["cuts"]["age"]))
    cli("learn", "one.db", "young.jsonl", "old.jsonl", "--format", "table", "--cuts", f"age={cuts}")
    assert cli.json("itemsets", "whole.db") == cli.json("itemsets", "one.db")
    assert "differ in --cuts" in cli.refuses("combine", "whole.db", "one.db", "old.db")
    cli("backup", "old.db", "copy.db")
    assert "have both read" in cli.refuses("combine", "whole.db", "copy.db", "old.db")


def test_codes_on_one_shard_are_codes_on_all_and_a_tiny_shard_sets_no_cuts(cli):
    texts = "zip,age\n01234,1\n1001,2\n", "zip,age\n" + "".join(f"{1000 + n % 10},{n}\n" for n in range(200))
    files, options = [cli.write(f"{n}.csv", text) for n, text in enumerate(texts)], ("--format", "table")
    for file in files:
        cli("learn", f"{file}.db", file, *options)
    (cli.folder / "0.csv.db").chmod(0o600)
    cli("combine", "whole.db", "0.csv.db", "1.csv.db")
    singles = listed(cli.json("itemsets", "whole.db", "--max-size", 1))
    assert singles["zip=1001",] == 21
    assert sum(count for (name,), count in singles.items() if "age<" in name or "age>" in name) == 202
    assert (cli.folder / "whole.db").stat().st_mode & 0o777 == 0o600


def test_learning_on_a_cluster_gives_the_same_model_and_resumes(cli, dask):
    # Only the second file shows that zip holds codes, and that days come first.
    days = [("01000", "2026-01-20")] * 2, [("A1", "25/01/2026"), ("007", "26/01/2026")], [("1000", "03/02/2026")] * 2
    texts = ("zip,size,day\n" + "".join(f"{zip},{n},{day}\n" for n, (zip, day) in enumerate(rows)) for rows in days)
    files = [cli.write(f"{number}.csv", text) for number, text in enumerate(texts)]
    options, spread = ("--format", "table", "--time", "day", "--min-count", 1), ("--scheduler", dask.scheduler.address)
    cli("learn", "one.db", *files, *options)
    cli("learn", "many.db", *files[:1], *options, *spread)
    assert "learned before" in cli("learn", "many.db", *files, *spread).err
    assert cli.json("itemsets", "many.db") == cli.json("itemsets", "one.db")
    assert cli.json("status", "many.db")[0]["records"] == 6
    assert "save it as a file" in cli.refuses(
        "learn", "many.db", "-", *spread, stdin="zip,day\n1,2026-01-01\n", status=2
    )


def test_tuning_on_a_cluster_gives_the_same_grid(cli, dask):
    rng = random.Random(0)
    rows = [
        {"x": (x := rng.random()), "y": rng.random(), "class": "abc"[int(2 * x + rng.random())]} for _ in range(300)
    ]
    cli("learn", "m.db", cli.write("rows.jsonl", rows), "--format", "table", "--target", "class")
    before = len(dask.cluster.scheduler.transition_log)
    assert cli.json("tune", "m.db", "--scheduler", dask.scheduler.address) == cli.json("tune", "m.db")
    assert len(dask.cluster.scheduler.transition_log) > before
