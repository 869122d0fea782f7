"""Recommendations: their reasons against plain counts, their accuracy against EASE, and how they follow the window."""

import json
import random
from collections import Counter
from itertools import permutations

import numpy as np
import pytest

import rulestream
from rulestream import AssociationLearner
from rulestream.cli.commands.associations import recommend
from rulestream.cli.options import Listing
from rulestream.errors import UsageError
from rulestream.models.association import refitting
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.rules.association import weighting
from rulestream.service.http import replies
from rulestream.storage import store
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk


def library(readers, seed=0, titles=300):
    """Each reader takes popular titles, some of one genre of 30, and some of one series of 3."""
    rng, weights = random.Random(seed), [1 / (rank + 5) for rank in range(titles)]
    histories = []
    for _ in range(readers):
        genre, series = rng.randrange(10), rng.randrange(titles // 3)
        read = rng.choices(range(titles), weights, k=rng.choice([1, 2, 3, 20]))
        read += [*rng.sample(range(genre, titles, 10), 3), *rng.sample(range(3 * series, 3 * series + 3), 2)]
        histories.append([f"t{title}" for title in dict.fromkeys(read)])
    return histories


HISTORIES = library(2000)
QUESTIONS = [history[1:] for history in library(20, seed=1)]


@pytest.fixture(scope="module")
def learner():
    return AssociationLearner(max_length=2).update(HISTORIES)


def test_it_finds_a_hidden_item_as_often_as_ease(learner):
    def matrix(baskets):
        rows = np.zeros((len(baskets), 300))
        for row, basket in zip(rows, baskets, strict=True):
            row[[int(item[1:]) for item in basket]] = 1
        return rows

    rng, later = random.Random(0), library(1500, seed=2)
    hidden = [basket.pop(rng.randrange(len(basket))) for basket in later]
    learned, asked, hits = matrix(HISTORIES), matrix(later), []
    for penalty in (30, 300, 3000):
        inverse = np.linalg.inv(learned.T @ learned + penalty * np.eye(300))
        best = np.argsort(asked @ (inverse / inverse.diagonal()) + 1e9 * asked)[:, :10]
        hits.append(sum(int(item[1:]) in top for item, top in zip(hidden, best, strict=True)))
    ours = sum(item in learner.recommend(basket)["item"] for item, basket in zip(hidden, later, strict=True))
    assert ours >= 0.97 * max(hits) > 200


def test_each_reason_has_the_true_counts(learner):
    singles = Counter(item for basket in HISTORIES for item in basket)
    pairs = Counter(pair for basket in HISTORIES for pair in permutations(basket, 2))
    rows = [(basket, row) for basket in [*QUESTIONS, []] for row in learner.recommend(basket, 30)]
    for basket, row in rows:
        item, share = row["item"], singles[row["item"]] / 2000
        assert item not in basket
        assert {*row["if"], *row["also"]} <= set(basket)
        assert all(pairs[left, item] / singles[left] > share for left in row["if"] + row["also"])
        if row["if"]:
            both, holders = pairs[row["if"][0], item], singles[row["if"][0]]
            assert f"{row['if'][0]} → {item} ({both} of {holders} baskets" in row["because"]
            assert (row["confidence"], row["lift"]) == pytest.approx((both / holders, both / holders / share))
        else:
            assert row["because"].startswith(f"by popularity (in {singles[item]} of 2,000 baskets)")
    assert {len(row["if"]) for _, row in rows} == {0, 1}


def test_rules_that_say_the_same_count_less_than_independent_ones():
    twins, apart = [["a", "b", "x"]] * 200 + [["a", "b"]] * 200, [["c", "y"], ["c", "e"], ["d", "y"], ["d", "f"]] * 200
    others = [[f"i{n % 50}", f"j{n % 47}"] for n in range(4000)]
    scores = {
        row["item"]: row["score"] for row in AssociationLearner().update(twins + apart + others).recommend(list("abcd"))
    }
    assert scores["y"] > 1.2 * scores["x"]


def test_where_items_are_independent_it_does_as_well_as_the_best_sellers():
    rng, weights = random.Random(0), [1 / (rank + 10) for rank in range(100)]
    baskets = [rng.choices(range(100), weights, k=rng.randint(2, 5)) for _ in range(5000)]
    ours, popular = AssociationLearner().update(baskets[:2000]).evaluate(baskets[2000:])["hit_rate"]
    assert ours > 0.95 * popular


def test_a_popular_item_is_not_said_to_go_with_one_that_it_avoids():
    learner = AssociationLearner().update([["bread", "jam"]] * 600 + [["tea", "bread"]] * 100 + [["tea", "cake"]] * 300)
    assert learner.recommend("tea")["because"][:2] == [
        "tea → cake (300 of 400 baskets, lift 2.50)",
        "by popularity (in 700 of 1,000 baskets), though less often with tea (lift 0.36)",
    ]


def test_an_answer_is_never_empty(learner):
    popular = [item for item, _ in Counter(item for basket in HISTORIES for item in basket).most_common(3)]
    assert learner.recommend([], 3)["item"] == learner.recommend(["t00"], 3)["item"] == popular
    assert "did you mean 't100'" in learner.recommend(["t00"]).notes[0]
    assert len(learner.recommend(["t1"], None)) == 299
    assert AssociationLearner().update([["a"], ["b"]]).recommend("a")["item"] == ["b"]
    assert "knows no item" in AssociationLearner().recommend("a").notes[-1]


def test_an_item_below_the_minimum_count_has_rules():
    learner = AssociationLearner().update([*HISTORIES, *[["rare", "rarer"]] * 2])
    assert learner.recommend("rare")[0]["because"].startswith("rare → rarer (2 of 2 baskets")


def test_a_row_of_a_table_gets_no_second_value_for_a_column(tmp_path):
    model = rulestream.open(tmp_path / "m.db")
    model.learn([{"plan": plan, "calls": n % 9} for n, plan in enumerate(["gold", "basic"] * 40)], format="table")
    assert {item.count("calls") for item in model.recommend("plan=gold", None)["item"]} == {1}


def test_order_windows_restarts_and_shards_make_no_difference(learner, tmp_path):
    expected, shuffled = learner.recommend_batch(QUESTIONS), random.Random(0).sample(HISTORIES, 2000)
    windowed = AssociationLearner(window=2000, max_length=1).update([["gone", "t1"]] * 50)
    assert windowed.recommend("t1")["item"] == ["gone"]
    assert windowed.update(shuffled).recommend_batch(QUESTIONS) == expected
    whole, one, other, combined = (rulestream.open(tmp_path / f"{name}.db") for name in "abcd")
    for shard, part in ((one, shuffled[:700]), (other, shuffled[700:])):
        for model in (whole, shard):
            model.learn(part, max_length=2)
    combined.combine([one.path, other.path])
    assert whole.recommend_batch(QUESTIONS) == combined.recommend_batch(QUESTIONS) == expected


def test_an_open_model_sees_each_change_of_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "FINE_CLOCK_SECONDS", -1)
    model = rulestream.open(tmp_path / "m.db")
    for count in (10, 20):
        model.learn([["a", "b"], ["c", "d"]] * 10)
        assert all(f"{count} of {count}" in model.recommend("a")[0]["because"] for _ in range(2))
    model.path.unlink()
    with pytest.raises(store.NoModelError):
        model.recommend("a")


@pytest.fixture
def fits(monkeypatch):
    """The number of baskets in each fit, with every window taken for a large one."""
    sizes = []
    monkeypatch.setattr(refitting, "SMALL_WINDOW", 0)
    monkeypatch.setattr(refitting, "fit", lambda *given: sizes.append(len(given[1]) - 1) or weighting.fit(*given))
    return sizes


def test_a_large_window_is_fitted_again_only_for_a_change_that_matters(fits, tmp_path):
    model = rulestream.open(tmp_path / "m.db")
    model.learn([["secret", "t1"], *HISTORIES[:1999]], window=2000, max_length=1)
    assert "secret" in model.recommend("t1", None)["item"]
    fits.clear()
    assert "do not weigh the last 20 records yet" in str(model.learn(library(20, seed=3)).notes)
    assert len(model.recommend("t1", None)) == 299
    assert b"secret" not in model.path.read_bytes()
    assert fits == []
    model.learn()
    model.learn([["new", "t7"]] * 25)
    assert model.recommend("new")[0]["because"].startswith("new → t7 (25 of 25")
    model.learn(library(100, seed=4))
    assert fits == [2000] * 3


def test_a_learner_fits_only_when_it_is_asked(fits):
    learner = AssociationLearner(max_length=2).update(HISTORIES)
    assert len(learner.rules(all=True, min_confidence=0))
    assert fits == []
    assert learner.recommend("t1") == learner.update(library(5, seed=3)).recommend("t1")
    assert fits == [2000]


def test_the_daemon_catches_up_after_its_pause(fits, tmp_path, monkeypatch):
    now, model = [0.0], rulestream.open(tmp_path / "m.db")
    monkeypatch.setattr(refitting, "monotonic", lambda: now.append(now[-1] + 0.001) or now[-1])

    def settled():
        while writer.model.stale or any(job.running for job in writer.model.jobs):
            writer.publish(wait=False)
        return model.recommend("a")[0]["because"]

    with Writer(model.path) as writer:
        writer.start(Settings(format="baskets"))
        writer.commit(Chunk(Baskets.of([["a", "b"]] * 30 + [["c", "d"]] * 30), {}))
        assert "30 of 30" in settled()
        monkeypatch.setattr(refitting, "monotonic", lambda: now[-1])
        writer.commit(Chunk(Baskets.of([["a", "b"]]), {}))
        assert "30 of 30" in settled()
        now.append(now[-1] + refitting.LONGEST_PAUSE_SECONDS)
        assert "31 of 31" in settled()


def test_beyond_the_limit_of_pairs_the_newest_baskets_count(monkeypatch):
    monkeypatch.setattr(weighting, "MOST_PAIRS", 400)
    giant = list(map(str, range(200)))
    learner = AssociationLearner().update([["a", "old"]] * 500 + [["a", "new"], ["c", "d"]] * 50 + [giant])
    assert learner.recommend("a")[0]["because"].startswith("a → new (50 of 50")


def test_a_model_without_weights_recommends_from_its_frequent_pairs(tmp_path):
    AssociationLearner().update([["a", "b"]] * 9 + [["a", "c"]] * 5 + [["d"]] * 50).save(path := tmp_path / "m.db")
    with store.Store(path, write=True) as file, file.transaction():
        file.withdraw("weights")
    assert rulestream.open(path).recommend("a")["because"] == [
        "a → b (9 of 14 baskets, lift 4.57)",
        "a → c (5 of 14 baskets, lift 4.57)",
        "by popularity (in 50 of 64 baskets)",
    ]


@pytest.mark.parametrize("format", ["baskets", "sequences"])
def test_a_batch_is_answered_alike_by_the_command_python_and_http(format, tmp_path, capsysbinary):
    model = rulestream.open(tmp_path / "m.db")
    model.learn([["1", "2", "3"], ["4", "5"]] * 20, format=format)
    expected = [
        {"query": n, **row} for n, items in ((0, ["1"]), (2, ["x", "4"]), (3, [])) for row in model.recommend(items, 2)
    ]
    (file := tmp_path / "batch.jsonl").write_text('[1]\n\n{"items": ["x", "4"]}\n[]')
    recommend(model.path, batch=str(file), listing=Listing(output="jsonl", limit=2))
    out, err = capsysbinary.readouterr()
    assert list(map(json.loads, out.splitlines())) == model.recommend_batch([[1], None, ["x", "4"], []], 2) == expected
    assert b"passed over in 1 basket: query 2 has 'x'" in err
    assert json.loads(replies.recommend_batch(model, b'[["1"], ["4"]]', 2).body)[:2] == expected[:2]
    file.write_text('["1"]\n1,2\n')
    with pytest.raises(UsageError, match=r"query 1 is not a list of items, .* in JSON: '1,2'"):
        recommend(model.path, batch=str(file))
