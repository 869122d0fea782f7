"""The limits of a graph act on the record, and below them no predicate crowds out ordinary rules."""

from random import Random

import pytest

from rulestream import GraphLearner
from rulestream.errors import UsageError
from rulestream.models.graph import quota as graph_quota
from rulestream.rules.relational.graph import counts
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Clock
from tests.graph.oracle import Facts, learned, people, random_triples, rules_of, short_counts


def statement(subject, predicate, object, type=None, time=NO_TIME, retracted=False):
    return (subject, predicate, object, type, None, None), time, retracted


def refused(learner, statements, size):
    places = []
    for start in range(0, len(statements), size):
        refusals = graph_quota.refusals(learner.records, batch := statements[start : start + size])
        learner.apply([one for place, one in enumerate(batch) if place not in refusals])
        places += [start + place for place in refusals]
    return places


def test_the_predicate_past_the_limit_is_rejected_and_its_neighbours_learned(cli):
    rows = [f"hub\tp{n}\tn{n % 50_000}\n" for n in range(250_100)] + ["a\tp7\tb\n"]
    options = "--format", "triples", "--weights", "confidence", "--min-count", 5
    cli("learn", "m.db", cli.write("t.tsv", "".join(rows)), *options, status=3)
    [status], rejects = cli.json("status", "m.db"), cli.json("rejects", "m.db", "--limit", 0)
    assert (status["records"], status["predicates"]) == (250_001, 250_000)
    assert sorted(reject["position"] for reject in rejects) == list(range(250_001, 250_101))
    assert "a graph may have 250,000" in rejects[0]["reason"]


@pytest.mark.parametrize("window", [None, 30, "30s"])
@pytest.mark.parametrize("limit", [("entities", 26), ("predicates", 11), ("types", 8), ("characters of names", 130)])
def test_refusals_follow_the_window_whatever_the_batches(window, limit, monkeypatch):
    monkeypatch.setitem(graph_quota.LIMITS, *limit)
    random, stream, held, expected, arrived, clock = Random(0), [], [], [], 0, Clock(30_000)
    for place in range(300):
        names = [f"{kind}{random.randrange(size)}" for kind, size in zip("epet", (40, 15, 40, 10), strict=True)]
        if place % 7 == 6:
            gone = random.choice(held)[0][:3] if place % 2 else names[:3]
            stream.append(statement(*gone, retracted=True))
            held = [one for one in held if one[0][:3] != gone]
            continue
        stream.append(statement(*names, time=place * 1000))
        facts = [names, *(fact for fact, _ in held)]
        used = [{fact[n] for fact in facts for n in places} for places in ((0, 2), (1,), (3,))]
        totals = dict(zip(graph_quota.LIMITS, [*map(len, used), sum(len("".join(u)) for u in used)], strict=True))
        if totals[limit[0]] > limit[1]:
            expected.append(place)
            continue
        arrived += 1
        key, cutoff = (arrived, arrived - 29) if window == 30 else (place * 1000, clock.advance([place * 1000]))
        held = [one for one in [*held, (names, key)] if not window or one[1] >= cutoff]
    assert len(expected) > 5
    monkeypatch.setattr(graph_quota, "limit_with_reserve", lambda limit, *_: limit)
    for size in (1, 23, 300):
        learner = GraphLearner(window=window)
        assert (refused(learner, stream, size), len(learner)) == (expected, len(held))


def test_a_full_window_of_time_moves_on_when_every_name_is_new(monkeypatch):
    monkeypatch.setitem(graph_quota.LIMITS, "predicates", 1000)
    stream = [statement("a", f"p{n}", "b", time=n * 1000) for n in range(3500)]
    learner = GraphLearner(window="2000s")
    assert refused(learner, stream, 500) == list(range(1000, 3000))
    assert len(learner) == 500


def test_python_learns_none_of_a_batch_past_a_limit(monkeypatch):
    monkeypatch.setitem(graph_quota.LIMITS, "entities", 5)
    with pytest.raises(UsageError, match=r"triple \d+: it would make . entities in the window, and a graph may have 5"):
        (learner := GraphLearner()).update(random_triples(0, 30))
    assert not len(learner)


def test_names_that_are_only_retracted_never_outgrow_their_numbers():
    learner = learned([("a", "p", "b"), ("a", "q", "b")], min_count=1)
    expected = short_counts(learner)
    learner.apply([statement("a", f"r{n}", "b", retracted=True) for n in range(300_000)])
    assert short_counts(learner) == expected


def test_predicates_that_crowd_a_graph_are_left_out_and_the_rest_counted_exactly(monkeypatch):
    monkeypatch.setattr(counts, "MAX_COUNTS", 4000)
    ordinary = people(0, 40)[0]
    crowd = [(f"a{pair}", f"p{n}", f"b{pair}") for n in range(300) for pair in range(2)]
    whole, streamed = learned(ordinary + crowd), GraphLearner(budget=0.05)
    uncounted = set(whole.fitter.uncounted())
    assert 250 < len(uncounted) < 300
    assert uncounted <= {predicate for _, predicate, _ in crowd}
    exact = learned([triple for triple in ordinary + crowd if triple[1] not in uncounted])
    assert short_counts(whole) == short_counts(exact)
    for start in range(0, len(crowd + ordinary), 20):
        streamed.update((crowd + ordinary)[start : start + 20])
        streamed.counts()
    assert rules_of(streamed.rules()) == rules_of(whole.rules())
    assert whole.query(subject="a0", predicate=min(uncounted), stated=True)


def test_the_limit_on_counts_does_not_depend_on_how_they_were_made(monkeypatch):
    triples = random_triples(0, 90)
    size = len(learned(triples).counts().keys)
    monkeypatch.setattr(counts, "_WORTH_UPDATING", 1e9)
    for limit in (size, size - 1):
        monkeypatch.setattr(counts, "MAX_COUNTS", limit)
        learner = learned(triples[:20], min_count=1)
        learner.counts()
        learner.update(triples[20:])
        assert bool(learner.fitter.uncounted()) == (limit < size)
        assert (short_counts(learner) == Facts(triples).short_counts()) == (limit == size)
