"""Predicates that are one relation under several spellings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.results import plural
from rulestream.ontology import wordnet
from rulestream.ontology.phrases import is_free_text, synonyms, variant_key
from rulestream.rules.relational.facts import Graph
from rulestream.stream.values.names import clean


def pairs_in(joins: Iterable[str], ignore_case: bool) -> list[tuple[str, str]]:
    pairs = []
    for join in (join for join in joins if join != "none"):
        one, _, other = (clean(part, ignore_case) for part in join.partition("="))
        if not (one and other):
            raise UsageError(f"`join` takes two predicates, as in 'purchase=buy', not {join!r}")
        pairs.append((one, other))
    return pairs


def joined(uses: Mapping[str, int], pairs: list[tuple[str, str]], by_variant: bool) -> dict[str, str]:
    """A map from spellings to a predicate: the right side of a join, or its commonest and shortest spelling."""
    key = variant_key if by_variant and is_free_text(uses) else str
    keys = {spelling: key(spelling) for spelling in [*uses, *(side for pair in pairs for side in pair)]}
    names: dict[str, str] = {}
    for spelling in sorted(keys, key=lambda spelling: (-uses.get(spelling, 0), len(spelling), spelling.swapcase())):
        names.setdefault(keys[spelling], spelling)
    for one, other in pairs:
        merged = names[keys[one]], names[keys[other]]
        names |= {shared: other for shared, name in names.items() if name in merged}
    return {spelling: names[shared] for spelling, shared in keys.items() if spelling != names[shared]}


def join_remarks(joins: Mapping[str, str], spellings: Iterable[str]) -> list[str]:
    if not (used := [name for name in spellings if name in joins]):
        return []
    return [
        f"Joined {plural(len(used), 'spelling')} of predicates to others, such as {used[0]!r} to {joins[used[0]]!r}."
    ]


def worth_joining(graph: Graph) -> list[dict[str, Any]]:
    """WordNet's synonyms among the predicates; first those that link the same pairs of entities."""
    if not wordnet.is_set_up():
        raise RulestreamError(f"synonyms need WordNet; {wordnet.REMEDY}")
    links: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for subject, predicate, object in zip(*graph.names(), strict=True):
        links[predicate].add((subject, object))
    rows = []
    for pair in sorted(synonyms(links)):
        rarer, commoner = sorted(pair, key=lambda name: len(links[name]))
        shared, facts = len(links[rarer] & links[commoner]), len(links[rarer])
        join = f"{rarer}={commoner}"
        rows.append({"join": join, "shared_pairs": shared, "facts": facts, "other_facts": len(links[commoner])})
    return sorted(rows, key=lambda row: (row["shared_pairs"], row["facts"]), reverse=True)
