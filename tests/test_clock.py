"""The clock of event time follows the stream, and no stray."""

import json

import numpy as np
import pytest

from rulestream import AssociationLearner
from rulestream.stream.windows import QUORUM, VOTERS, Clock, is_recent

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
START = 1_700_000_000_000


def nows(times, span=HOUR):
    return Clock(span).advance(times) + span - 1


@pytest.mark.parametrize("pause", [SECOND, MINUTE, 5 * MINUTE])
@pytest.mark.parametrize("ahead", [50 * MINUTE, 2 * HOUR, 23 * HOUR, 365 * DAY])
@pytest.mark.parametrize(("place", "strays"), [(0, 1), (0, 4), (1, 1), (3, 2), (150, 1), (150, 10), (200, 1)])
def test_strays_do_not_move_it(pause, ahead, place, strays):
    times = START + pause * np.arange(200)
    mixed = np.insert(times, place, np.full(strays, START + pause * place + ahead))
    real = np.maximum.accumulate(np.insert(times, place, np.full(strays, START)))
    assert (nows(mixed) <= real + 4 * pause).all()
    assert nows(mixed)[-1] == times[-1]


@pytest.mark.parametrize("late_share", [0.5, 0.7, 1])
@pytest.mark.parametrize("strays", [1, 10])
def test_nor_do_they_among_late_records(late_share, strays):
    for seed in range(20):
        random, times = np.random.default_rng(seed), START + SECOND * np.arange(500)
        times[400:] -= random.integers(2 * HOUR, 365 * DAY, 100) * (random.random(100) < late_share)
        assert nows(np.append(times, [START + 23 * HOUR] * strays))[-1] == times.max()


def test_a_producer_whose_clock_is_always_ahead_does_not_move_it():
    times = START + SECOND * np.arange(5000)
    wrong = np.random.default_rng(0).random(5000) < 0.1
    assert nows(times + 2 * HOUR * wrong)[-1] == times[~wrong][-1]


@pytest.mark.parametrize(("pause", "needed"), [(SECOND, VOTERS // 2 + 1), (HOUR, QUORUM)])
def test_a_real_jump_moves_it(pause, needed):
    times = START + pause * np.arange(200) + 30 * DAY * (np.arange(200) >= 100)
    assert (nows(times) == times)[99 + needed :].all()


@pytest.mark.parametrize("pause", [1, SECOND, MINUTE, HOUR, 9 * DAY])
def test_a_stream_in_order_has_the_newest_time(pause):
    even = START + pause * np.arange(2000)
    assert (nows(even) == even)[QUORUM - 1 :].all()
    random = START + np.cumsum(np.random.default_rng(pause).exponential(pause, 2000)).astype(int)
    assert (nows(random) == random).mean() > 0.95


@pytest.mark.parametrize("daily", [1, 3, 10, 100])
def test_dates_have_the_newest_time(daily):
    times = START + DAY * np.repeat(np.arange(60), daily)
    assert (nows(times, 7 * DAY) == times)[10 * daily :].all()


@pytest.mark.parametrize("seed", range(5))
def test_a_shuffled_history_ends_at_its_newest_time(seed):
    times = START + np.random.default_rng(seed).integers(0, 100 * DAY, 1000)
    assert nows(times)[-1] == times.max()


@pytest.mark.parametrize("seed", range(10))
def test_batches_and_restarts_change_nothing(seed):
    random = np.random.default_rng(seed)
    pauses = random.choice([0, SECOND, MINUTE, 3 * HOUR], 3000, p=[0.3, 0.697, 0.002, 0.001])
    times = START + np.cumsum(pauses) + random.integers(-DAY, DAY, 3000) * (random.random(3000) < 0.002)
    whole, clock, cutoffs = Clock(HOUR), Clock(HOUR), []
    for part in np.split(times, np.sort(random.integers(0, 3000, 60))):
        clock = Clock(HOUR, **json.loads(json.dumps(clock.state())))
        cutoffs += clock.advance(part).tolist()
    assert cutoffs == whole.advance(times).tolist()
    assert clock == whole


def test_shards_merge_into_the_clock_of_the_whole():
    busy, quiet = Clock(HOUR), Clock(HOUR)
    busy.advance(START + MINUTE * np.arange(100))
    quiet.advance([START + DAY, START + 100 * MINUTE])
    assert Clock.merge([quiet, busy]).now == START + 100 * MINUTE


def test_a_stray_leaves_the_learners_window_and_since_alone():
    times = START + 10 * SECOND * np.arange(1000)
    times[500] += 23 * HOUR
    learner = AssociationLearner(window="1h").update([["tea"]] * 1000, time=times.tolist())
    assert (learner.counts.records, learner.late) == (361, 0)
    assert is_recent(times, "10m").sum() == 61
