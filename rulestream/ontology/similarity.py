"""How alike the words of a rule's body and head are, after Raghavan and Mooney (2013)."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, get_args

import numpy as np

from rulestream.ontology import wordnet
from rulestream.ontology.words import content_words
from rulestream.rules.arrays import Floats
from rulestream.rules.relational.graph import NONE
from rulestream.rules.relational.keys import distinct
from rulestream.rules.relational.rules import Rules

Scheme = Literal["wup-avg", "wup-max", "wup-max-rel"]
SCHEMES = get_args(Scheme)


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

    _coming: Future[dict[str, wordnet.Ancestors]] | None = None

    def look_ahead(self, names: Iterable[str]) -> None:
        """Start looking up the words of these names on another core, as loading WordNet takes over a second."""
        if self._coming and self._coming.done():
            self.words, self._coming = self._coming.result() | self.words, None
        words = {word for name in names for word in self._words_of(name)} - self.words.keys()
        if words and wordnet.is_set_up() and not self._coming:
            self._coming = ThreadPoolExecutor(1).submit(wordnet.ancestors_apart, sorted(words))

    def similarity(self, rules: Rules, scheme: Scheme) -> Floats:
        """NaN for a rule whose head or body has no word that WordNet knows."""
        if coming := self._coming:
            self.words = coming.result() | self.words
        predicates = len(rules.schema.predicates)
        names = [self._known_words(name) for name in (*rules.schema.predicates, *rules.schema.types)]
        body = rules.steps // 2
        if scheme != "wup-max-rel":
            body = np.hstack([body, np.where(rules.types == NONE, NONE, rules.types.astype(int) + predicates)])
        between = cache(lambda one, other: wu_palmer(self.words[one], self.words[other]))

        def summary(head: int, name: int) -> tuple[float, int, float]:
            values = [between(one, other) for one in names[head] for other in names[name]] if name != NONE else []
            return sum(values), len(values), max(values, default=0.0)

        head, name = np.repeat(rules.head, body.shape[1]), body.ravel()
        example, pair = distinct(head, name)
        summaries = np.array(list(map(summary, head[example].tolist(), name[example].tolist()))).reshape(-1, 3)
        total, number, best = summaries[pair].T.reshape(3, *body.shape)
        number = np.where(number.sum(axis=1), number.sum(axis=1), np.nan)
        return np.asarray(total.sum(axis=1) / number if scheme == "wup-avg" else best.max(axis=1) + 0 * number)

    def _words_of(self, name: str) -> list[str]:
        return content_words(self.labels.get(name.lower(), name))

    def _known_words(self, name: str) -> list[str]:
        words = self._words_of(name)
        if wordnet.is_set_up():
            self.words |= {word: wordnet.ancestors(word) for word in words if word not in self.words}
        return [word for word in words if self.words.get(word)]
