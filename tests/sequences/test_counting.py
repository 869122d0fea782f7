"""Counts, delays and tests of order equal those of the definitions, however the sequences came."""

import gzip
import json
import pickle
import random
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pandas
import pytest

import rulestream
from rulestream import SequenceLearner
from rulestream.models.sequence import window as windows
from rulestream.rules.sequential import order
from rulestream.rules.sequential.sequences import Sequences
from rulestream.rules.sequential.trie import PatternTrie
from rulestream.stream.windows import Clock
from tests.sequences import oracle

START = 1_700_000_000


def found(source):
    delays = {(*rule["if"], *rule["then"]): rule["delay"] for rule in source.rules(all=True, min_confidence=0)}
    return {tuple(row["items"]): (row["count"], delays.get(tuple(row["items"]))) for row in source.itemsets()}


def frame(events):
    return pandas.DataFrame(events, columns=["key", "time", "event"])


def stream(chance, count):
    """Keys come and go, times tie and come late, and the common events drift."""
    for number in range(count):
        late = chance.choice([0, 0, 0, 1, 4, 30, 400])
        event = "abcdefghij"[(int(chance.expovariate(0.6)) + number // 300) % 10]
        yield f"k{number // 5 + chance.randrange(4)}", START + number // 2 - late, event


def test_the_public_cases_are_exact(shared):
    for case in json.loads((shared / "data/sequences" / "expected.json").read_text()):
        path, within = shared / "data/sequences" / case["file"], case["within_seconds"] and f"{case['within_seconds']}s"
        learner = SequenceLearner(min_count=case["min_count"], max_length=case["max_length"], within=within)
        if ".dat" in path.name:
            learner.update(
                [list(map(int, line.split())) for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
            )
        else:
            learner.update(pandas.read_csv(path, keep_default_na=False))
        counts = learner.itemsets()["count"]
        assert (len(counts), counts.sum()) == (case["patterns"], case["sum_of_counts"])


@pytest.mark.parametrize("seed", range(12))
def test_every_batch_leaves_what_brute_force_finds(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "FIRST_COMPACTION", 300)
    chance = random.Random(seed)
    records, span = [(None, None), (70, None), (None, 150)][seed % 3]
    gap, within, length = chance.choice([None, 3, 6]), chance.choice([None, 2, 5]), chance.choice([0, 2, 3, 4])
    settings = {"min_count": chance.choice([1, 3, 6]), "max_length": length}
    spans = {
        "window": records or (f"{span}s" if span else "all"),
        "gap": gap and f"{gap}s",
        "within": within and f"{within}s",
    }
    learner, model = SequenceLearner(**settings, **spans), rulestream.open(tmp_path / "m.db")
    truth, clock, events, unsaved = (
        oracle.Window(gap, records),
        Clock(span and span * 1000),
        list(stream(chance, 700)),
        [],
    )
    updates = 0
    while events:
        size = chance.choice([1, 4, 10, 25, 60])
        batch, events = events[:size], events[size:]
        for key, time, event in batch:
            clock.tick(time * 1000)
            truth.add(key, time, event, clock.cutoff / 1000)
        learner.add(replace(learner._batch(frame(batch)), whole=False))  # as a stream, not sorted like a table
        expected, mines = oracle.mine(truth.sequences, *settings.values(), within), learner.analysis.counter.mines
        assert found(learner) == expected
        updates += learner.analysis.counter.mines == mines
        fresh = learner.copy_with(learner.contents.take(np.arange(len(learner.contents))))
        tested = [list(one.rules(all=True, min_confidence=0)["p_value"]) for one in (learner, fresh)]
        assert tested[0] == tested[1]
        unsaved += frame(batch).to_dict("records")
        if chance.random() < 0.15 or not events:
            model.learn(unsaved, format="sequences", **settings, **spans)
            assert found(model) == expected
            learner, unsaved = pickle.loads(pickle.dumps(learner)), []
    assert updates


@pytest.mark.parametrize("seed", range(2))
def test_a_sliding_window_of_lists_is_updated_and_not_mined(seed):
    chance, held = random.Random(seed), []
    learner = SequenceLearner(0.01, window=1500)
    for step in range(25):
        names = [str(int(chance.paretovariate(0.5)) + step // 3) for _ in range(9000)]
        batch = [chance.sample(names, chance.randint(1, 6)) for _ in range(40 if step else 1400)]
        held = (held + batch)[-1500:]
        expected = oracle.mine([list(enumerate(events)) for events in held], -(-len(held) // 100), 3)
        assert found(learner.update(batch)) == {pattern: (count, None) for pattern, (count, _) in expected.items()}
    assert learner.analysis.counter.mines <= 3


def test_medians_stay_exact_as_they_drift_out_of_their_bands():
    chance, learner, delays = random.Random(0), SequenceLearner(window=2000), []
    for step in range(40):
        new = [chance.randint(1, 500 + 40 * step) for _ in range(100 if step else 2000)]
        keys = [f"{step}.{number}" for number in range(len(new))]
        learner.update(
            frame([e for k, d in zip(keys, new, strict=True) for e in [(k, START, "a"), (k, START + d, "b")]])
        )
        delays += new
        assert learner.rules()[0]["delay"] == np.median(delays[-2000:])


@pytest.mark.parametrize("limit", [1, 7, 50, 400])
def test_too_many_patterns_raise_the_threshold_no_further_than_they_must(limit):
    chance = random.Random(limit)
    lists = [chance.choices("abcdef", k=chance.randint(1, 9)) for _ in range(80)]
    every = oracle.mine([list(enumerate(events)) for events in lists], 1, 0)
    least = sorted((count for count, _ in every.values()), reverse=True)[limit] + 1
    learner = SequenceLearner(min_count=1, max_length=0, max_itemsets=limit)
    for part in (lists[:76], lists[76:78], lists[78:]):
        learner.update(part).itemsets()
    assert found(learner) == {pattern: (count, None) for pattern, (count, _) in every.items() if count >= least}
    assert learner.patterns.limited


@pytest.mark.parametrize("within", [None, 2])
def test_the_chance_of_a_pattern_is_that_of_every_way_to_move_an_event(within):
    chance, checked = random.Random(0), 0
    for _ in range(150):
        events, pattern = chance.choices(range(4), k=chance.randint(5, 8)), chance.choice(list(permutations(range(3))))
        sequences = Sequences(np.array(events, np.int32), np.arange(len(events)), np.array([0, len(events)]))
        sums = order.OrderEvidence(PatternTrie(within))._sum(sequences, np.array(pattern, np.int32), np.array([0, 3]))
        for moved, (trials, held, mean, _) in zip(pattern, sums[:, order.ANYWHERE], strict=True):
            free = [at for at, event in enumerate(events) if not within or event == moved or event not in pattern]
            holds = []
            for places in combinations(free, events.count(moved)):
                others = iter(events[at] for at in free if events[at] != moved)
                shuffled = [
                    e if at not in free else moved if at in places else next(others) for at, e in enumerate(events)
                ]
                holds.append(pattern in oracle.occurrences(list(enumerate(shuffled)), 3, within))
            assert trials == (0 < np.mean(holds) < 1)
            if trials:
                checked += 1
                assert mean / order.UNIT == pytest.approx(np.mean(holds))
                assert held == (pattern in oracle.occurrences(list(enumerate(events)), 3, within))
    assert checked > 50


@pytest.mark.parametrize("odd", [-7, 2**70, 1.5, True, None])
def test_many_integers_are_named_as_few_are(odd):
    lists = [[3, odd, 1]] * 1000
    many, few = (SequenceLearner(min_count=1).update(some).itemsets()["items"] for some in (lists, lists[:1]))
    assert many == few
