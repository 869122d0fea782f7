"""The counts equal a brute-force miner's, however the baskets arrive."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulestream import AssociationLearner
from rulestream.models.association.tables import ItemsetTable
from rulestream.rules.association import mining, replica, updating
from rulestream.rules.association.counter import ItemsetCounter
from rulestream.stream.windows import VOTERS
from tests.conftest import read_lines
from tests.transactions.oracle import count_itemsets, drifting_baskets, listed, threshold


@pytest.fixture(params=["by cost", "always updating"])
def strategy(request, monkeypatch):
    if request.param == "always updating":
        monkeypatch.setattr(ItemsetCounter, "_worth_updating", lambda _: True)
        monkeypatch.setattr(updating.Updater, "_budget", property(lambda _: 2**60, lambda *_: None), raising=False)
    return request.param


def in_window(baskets, times, window):
    if window == "all":
        return baskets
    if isinstance(window, int):
        return baskets[-window:]
    return [basket for basket, time in zip(baskets, times, strict=False) if time > max(times[: len(baskets)]) - 300]


@pytest.mark.parametrize("window", ["all", 300, "5m"])
@pytest.mark.parametrize("seed", range(8))
def test_every_batch_leaves_exact_counts_under_drift(window, seed, strategy):
    rng = random.Random(seed)
    limits = rng.choice([{"min_count": 2}, {"min_count": 6}, {"min_support": 0.015}, {"min_support": 0.04}])
    max_length = rng.choice([0, 0, 1, 2, 3])
    baskets = drifting_baskets(seed, 1200, items=rng.choice([10, 40, 150]))
    times = [1000 + number + rng.choice([0, 0, 0, -5, -100, -400, 20]) for number in range(len(baskets))]
    learner, done, steps = AssociationLearner(**limits, max_length=max_length, window=window), 0, 0
    while done < len(baskets):
        step = rng.choice([1, 2, 7, 20, 20, 45]) if rng.random() < 0.98 else 350
        step = max(step, VOTERS - done)  # any of the first few times might be a stray
        learner.update(baskets[done : done + step], time=times[done : done + step])
        done, steps = done + step, steps + 1
        kept = in_window(baskets[:done], times, window)
        assert listed(learner.itemsets()) == count_itemsets(kept, threshold(kept, **limits), max_length)
        assert learner.counts.records == len(kept)
    if strategy == "always updating" and window != "5m":
        assert learner.baskets.counter.mines < steps / 4


@pytest.mark.parametrize("window", ["all", 300, "5m"])
@pytest.mark.parametrize("seed", range(3))
def test_a_later_job_gives_the_counts_of_the_moment_it_was_taken(window, seed, strategy, monkeypatch):
    monkeypatch.setattr(replica, "SHORT_BACKLOG", 0)
    rng, baskets = random.Random(seed), drifting_baskets(seed, 3000)
    times = [1000 + number + rng.choice([0, 0, -5, -400, 20]) for number in range(len(baskets))]
    learner, done, job = AssociationLearner(min_count=4, window=window), 0, None
    while done < len(baskets):
        step = rng.choice([1, 7, 20, 45, 45, 400])
        learner.update(baskets[done : done + step], time=times[done : done + step])
        done += step
        if rng.random() < 0.5:
            if job:
                assert listed(ItemsetTable(job[0]())) == count_itemsets(job[1], 4, 3)
            job = learner.baskets.itemsets_later(), in_window(baskets[:done], times, window)


@pytest.mark.parametrize("seed", range(3))
def test_folded_rows_stay_exact_when_a_rare_item_surges(seed, strategy):
    rng = random.Random(seed)

    def basket(surging):
        items = [f"i{rng.randrange(400)}" for _ in range(4)]
        return [*items, "fad", f"i{rng.randrange(5)}"] if surging and rng.random() < 0.5 else items

    baskets = [basket(surging=4000 < number < 7000) for number in range(11_000)]
    learner = AssociationLearner(min_count=20, window=4000, max_length=0).update(baskets[:4000])
    for end in range(4000, len(baskets), 250):
        assert listed(learner.itemsets()) == count_itemsets(baskets[end - 4000 : end], 20)
        learner.update(baskets[end : end + 50]).update(baskets[end + 50 : end + 250])


@given(
    batches=st.lists(st.lists(st.lists(st.sampled_from("abcdefg"), max_size=8), max_size=6), max_size=10),
    window=st.integers(1, 20),
    min_count=st.integers(1, 3),
    limit=st.sampled_from([1, 5, 20, 1000]),
)
def test_the_itemset_limit_gives_the_lowest_threshold_that_fits(batches, window, min_count, limit):
    learner, seen = AssociationLearner(min_count=min_count, max_length=0, window=window, max_itemsets=limit), []
    for batch in batches:
        seen += batch
        fitting = next(t for t in range(min_count, 99) if len(count_itemsets(seen[-window:], t)) <= limit)
        assert listed(learner.update(batch).itemsets()) == count_itemsets(seen[-window:], fitting)
        assert (learner.counts.min_count, learner.counts.limited) == (fitting, fitting > min_count)


@pytest.mark.parametrize(("module", "limit"), [(mining, "MOST_CELLS"), (updating, "MOST_ALARMS")])
def test_running_out_of_room_falls_back_to_mining(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 3)
    baskets, learner = drifting_baskets(0, 600), AssociationLearner(min_count=3, window=300)
    for end in range(30, 601, 30):
        learner.update(baskets[end - 30 : end])
        assert listed(learner.itemsets()) == count_itemsets(baskets[max(0, end - 300) : end], 3, 3)
    assert learner.baskets.counter.mines > 10


def test_small_steps_do_not_mine_again_and_large_ones_do():
    baskets = drifting_baskets(0, 42_000, pace=0.0005)
    learner = AssociationLearner(0.002, window=20_000).update(baskets[:20_000])
    for end in range(20_000, 22_000, 100):
        learner.rules()
        learner.update(baskets[end : end + 100])
    assert learner.baskets.counter.mines == 1
    learner.update(baskets[22_000:]).rules()
    assert learner.baskets.counter.mines == 2


def test_new_items_take_memory_in_proportion_to_their_occurrences():
    learner = AssociationLearner(min_count=1).update([[f"item {number}"] for number in range(300_000)])
    assert len(learner.itemsets()) == 300_000
    assert learner.baskets.counter.nbytes < 300_000 * 128


def test_names_that_leave_the_window_are_freed():
    learner, sizes = AssociationLearner(min_count=2, window=1000), []
    for first in range(0, 200_000, 500):
        learner.update([[f"a{number // 2}", f"b{number // 2}"] for number in range(first, first + 500)])
        assert len(learner.itemsets()) == 3 * min(first + 500, 1000) // 2
        log = learner.baskets.log
        sizes.append([len(learner.baskets.names), len(log.rows.items), len(log.alive), learner.baskets.counter.nbytes])
    assert (np.max(sizes[200:], axis=0) <= 1.1 * np.max(sizes[:100], axis=0)).all()


@pytest.mark.parametrize("batches", [1, 23])
@pytest.mark.parametrize("number", range(16))
def test_public_sets_give_the_counts_that_other_miners_agree_on(shared, number, batches):
    case = json.loads((shared / "data/baskets/expected.json").read_text())[number]
    lines = read_lines(shared / "data/baskets" / case["file"])
    baskets = [line.split("," if case["file"].endswith(".csv") else None) for line in lines]
    learner = AssociationLearner(float(case["min_support"]), max_length=case["max_length"])
    # Small steps at the end are the ones that update the trie instead of mining.
    ends = [
        len(baskets) - 37 * step for step in reversed(range(batches if case["itemsets"] < 10**6 else min(batches, 3)))
    ]
    for first, end in zip([0, *ends], ends, strict=False):
        itemsets = learner.update(baskets[first:end]).itemsets()
    assert (learner.records, itemsets.min_count, len(itemsets)) == (
        case["transactions"],
        case["min_count"],
        case["itemsets"],
    )
    assert learner.counts.counts[1:].sum() == case["sum_of_counts"]
    assert len(learner.rules(all=True, min_confidence=0.4)) == case["rules"]
