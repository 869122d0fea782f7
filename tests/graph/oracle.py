"""Rules on a small graph, worked out by trying every binding."""

import random
from collections import defaultdict
from itertools import product
from math import log2, prod

from rulestream import GraphLearner


def random_triples(seed, count, entities=12, predicates="pqr"):
    draw = random.Random(seed)
    return [
        (f"e{draw.randrange(entities)}", draw.choice(predicates), f"e{draw.randrange(entities)}") for _ in range(count)
    ]


def people(seed, count=400):
    """People who mostly speak the language of the country that they were born in. Some triples are kept back."""
    draw, stated, missing = random.Random(seed), [], []
    stated += [(f"town{town}", "in", f"land{town % 5}") for town in range(20)]
    for person in (f"person{n}" for n in range(count)):
        town = draw.randrange(20)
        stated += [(person, "born_in", f"town{town}"), (person, "knows", f"person{draw.randrange(count)}")]
        for predicate, kind in (("citizen_of", "land"), ("speaks", "tongue")):
            fact = person, predicate, f"{kind}{town % 5 if draw.random() < 0.9 else draw.randrange(5)}"
            (stated if draw.random() < 0.85 else missing).append(fact)
    return stated, missing


def learned(triples, **options):
    learner = GraphLearner(**{"budget": 0.05} | options)
    learner.update(triples)
    return learner


class Facts:
    def __init__(self, triples):
        self.all = {triple[:3] for triple in triples}
        self.entities = sorted({name for triple in self.all for name in triple[::2]})
        self.leads = defaultdict(list)
        for fact in self.all:
            if fact[0] != fact[2]:
                self.leads[fact[0], (fact[1], False)].append((fact[2], fact))
                self.leads[fact[2], (fact[1], True)].append((fact[0], fact))

    def paths(self, steps):
        """The entities and the facts of each path that visits no entity twice."""
        paths = [([entity], []) for entity in self.entities]
        for step in steps:
            paths = [
                ([*visited, end], [*facts, fact])
                for visited, facts in paths
                for end, fact in self.leads[visited[-1], tuple(step)]
                if end not in visited
            ]
        return paths

    def bodies(self, rule):
        """For each head that the rule gives, its groundings."""
        found, (subject, object, end) = defaultdict(list), rule.constants
        for visited, facts in self.paths(rule.steps):
            head = (visited[0], rule.head, visited[-1])
            if subject or object:
                head = (subject or visited[0], rule.head, object or visited[0])
            if head[0] != head[2] and head not in facts and end in (None, visited[-1]):
                found[head].append(facts)
        return found

    def counts(self, rule):
        bodies = self.bodies(rule)
        return len(bodies.keys() & self.all), len(bodies)

    def short_counts(self):
        """By head and steps, for every path of one or two facts that holds with a head."""
        steps, counts = sorted({step for _, step in self.leads}), {}
        for body in [*product(steps), *product(steps, repeat=2)]:
            pairs = {(visited[0], visited[-1]) for visited, _ in self.paths(body)}
            for head in {predicate for predicate, _ in steps}:
                if body != ((head, False),) and (both := sum((x, head, y) in self.all for x, y in pairs)):
                    counts[head, body] = both, len(pairs)
        return counts

    def probabilities(self, rules, room):
        """Of each unstated fact, where every stated one is certain."""
        misses = defaultdict(list)
        for rule in rules:
            for head in self.bodies(rule).keys() - self.all:
                misses[head].append((1 - rule.weight) ** self._room(head, room))
        return {head: 1 - prod(chances) for head, chances in misses.items()}

    def _room(self, fact, room):
        subject, predicate, object = fact
        held = len(self.leads[subject, (predicate, False)]), len(self.leads[object, (predicate, True)])
        return prod(side[int(2 * log2(n + 1))] for side, n in zip(room.get(predicate, ()), held, strict=False))


def rules_of(table):
    return [table.rules.rule(row) for row in range(len(table))]


def short_counts(learner):
    return {(rule.head, tuple(map(tuple, rule.steps))): rule.counts for rule in rules_of(learner.short_rules())}
