"""How alike the words of a rule's body and head are, after Raghavan and Mooney (2013)."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from typing import Literal, get_args

import numpy as np

from rulestream.ontology import wordnet
from rulestream.ontology.words import content_words
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import NONE, Schema
from rulestream.rules.relational.keys import distinct
from rulestream.rules.relational.rules import HornRules

Scheme = Literal["wup-avg", "wup-max", "wup-max-rel"]
SCHEMES = get_args(Scheme)
MOST_LOOKED_UP = 10_000
"""Words, from the names in the most rules. The others count as unknown to WordNet."""
MOST_COMPARISONS = 5_000_000
"""Of one word with another, from the pairs of names in the most rules."""
_MOST_PREFETCHED, _MOST_NAMES = 500, 50_000


def wu_palmer(one: wordnet.Ancestors, other: wordnet.Ancestors) -> float:
    """At the best pair of senses: twice the depth of a common ancestor, over the depths of the two senses below it.

    It takes the best common ancestor. NLTK's own function may take a higher one where a synset has two parents.
    """
    common = ((*one[synset], other[synset][1]) for synset in one.keys() & other.keys())
    return max((2 * depth / (2 * depth + up + other_up) for depth, up, other_up in common), default=0.0)


@dataclass
class Lexicon:
    """`words` keeps what WordNet said of each word, so a model that stores it seldom loads WordNet again."""

    labels: Mapping[str, str] = field(default_factory=dict)
    """Words for opaque names, by the name in lower case."""
    words: dict[str, wordnet.Ancestors] = field(default_factory=dict)

    _prefetched: Future[dict[str, wordnet.Ancestors]] | None = None

    def prefetch(self, names: Iterable[str]) -> None:
        """Start looking up the words of these names on another core, as loading WordNet takes over a second."""
        if self._prefetched and self._prefetched.done():
            self.words, self._prefetched = self._prefetched.result() | self.words, None
        words = {word for name in islice(names, _MOST_PREFETCHED) for word in self._words_of(name)} - self.words.keys()
        if len(self.words) > MOST_LOOKED_UP:
            return
        if words and wordnet.is_set_up() and not self._prefetched:
            self._prefetched = ThreadPoolExecutor(1).submit(wordnet.ancestors_in_subprocess, sorted(words))

    def similarity(self, rules: HornRules, scheme: Scheme) -> Floats:
        """NaN for a rule whose head or body has no word that WordNet knows."""
        if prefetched := self._prefetched:
            self.words = prefetched.result() | self.words
        predicates = len(rules.schema.predicates)
        body = rules.steps // 2
        if scheme != "wup-max-rel":
            body = np.hstack([body, np.where(rules.types == NONE, NONE, rules.types.astype(int) + predicates)])
        uses = np.bincount(np.append(rules.head, body[body != NONE]), minlength=predicates + len(rules.schema.types))
        names = self._known_words([*rules.schema.predicates, *rules.schema.types], uses)
        words = self.words
        between = lru_cache(500_000)(lambda one, other: wu_palmer(words[one], words[other]))

        def summary(head: int, name: int) -> tuple[float, int, float]:
            values = [between(one, other) for one in names[head] for other in names[name]]
            return sum(values), len(values), max(values)

        head, name = np.repeat(rules.head, body.shape[1]), body.ravel()
        example, pair = distinct(head, name)
        head, name, sizes = head[example], name[example], np.array([*map(len, names), 0])
        order, cost = np.argsort(-np.bincount(pair), kind="stable"), sizes[head] * sizes[name]
        chosen = order[(np.cumsum(cost[order]) <= MOST_COMPARISONS) & (cost[order] > 0)]
        summaries = np.zeros((len(example), 3))
        summaries[chosen] = np.fromiter(map(summary, head[chosen], name[chosen]), (float, 3), len(chosen))
        total, number, best = summaries[pair].T.reshape(3, *body.shape)
        compared = number.sum(axis=1)
        similarity = total.sum(axis=1) / np.maximum(compared, 1) if scheme == "wup-avg" else best.max(axis=1)
        return np.where(compared > 0, similarity, np.nan)

    def keep_only(self, schema: Schema) -> None:
        """Forget the words of all other names."""
        used = self.words.keys() & chain.from_iterable(map(self._words_of, (*schema.predicates, *schema.types)))
        self.words, self._prefetched = {word: self.words[word] for word in sorted(used)}, None

    def _words_of(self, name: str) -> list[str]:
        return content_words(self.labels.get(name.lower(), name))

    def _known_words(self, names: list[str], uses: Ints) -> list[list[str]]:
        order = np.argsort(-uses, kind="stable")[: min(np.count_nonzero(uses), _MOST_NAMES)].tolist()
        words = {number: self._words_of(names[number]) for number in order}
        wanted = set(islice(dict.fromkeys(chain.from_iterable(words.values())), MOST_LOOKED_UP))
        if wordnet.is_set_up():
            self.words = self.words | {word: wordnet.ancestors(word) for word in wanted if word not in self.words}
        known = {word for word in wanted if self.words.get(word)}
        return [[word for word in words.get(number, ()) if word in known] for number in range(len(names))]
