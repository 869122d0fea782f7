"""Predicates in free text: which are the same but for inflection, and which WordNet takes for synonyms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations

from rulestream.ontology import wordnet
from rulestream.ontology.words import content_words

_PHRASE = re.compile(r"[^\W\d_]+(?:[ '’-]+[^\W_]+)*")
_ARTICLES = ("a", "an", "the")
_FORMS = {"be": "am is are was were been", "have": "has had", "do": "does did"}
_AUXILIARIES = {form: verb for verb, forms in _FORMS.items() for form in (verb, *forms.split())}
_SENSES = 2
"""Only a word's commonest senses count: through the rare ones, nearly any two verbs are synonyms."""


def is_free_text(predicates: Iterable[str]) -> bool:
    return any(" " in name and _PHRASE.fullmatch(name) for name in predicates)


def lemma(predicate: str) -> str:
    """With one article for all, and its leading verbs in their base forms; but "is eating" stays apart from "is eaten".

    An identifier, such as born_in or bornIn, is its own lemma.
    """
    if not _PHRASE.fullmatch(predicate) or not (" " in predicate or predicate.islower()):
        return predicate
    words = ["a" if word in _ARTICLES else word for word in predicate.lower().split()]
    words[0] = _base_form(words[0])
    first, *rest = ["be", *words[2:]] if words[:2] == ["have", "been"] else words
    if first in _FORMS and rest and not rest[0].endswith("ing"):
        rest[0] = _base_form(rest[0])
    return " ".join([first, *rest])


@lru_cache(maxsize=100_000)
def _base_form(verb: str) -> str:
    return _AUXILIARIES.get(verb) or (wordnet.is_set_up() and wordnet.reader().morphy(verb, "v")) or verb


def synonyms(predicates: Iterable[str]) -> set[tuple[str, str]]:
    """The pairs that differ in one word, where the two words share a common sense."""
    alike = defaultdict(set)
    for predicate in predicates:
        for reading in _readings(predicate):
            alike[reading].add(predicate)
    return {pair for group in alike.values() for pair in combinations(sorted(group), 2)}


def _readings(predicate: str) -> Iterator[tuple[str, ...]]:
    """Its lemma, with a sense in place of one word."""
    words = lemma(predicate).replace("_", " ").split()
    for place, word in enumerate(words):
        if place == 0 or word.endswith("ing"):
            parts_of_speech = "v"
        else:
            parts_of_speech = "av" if place == 1 and words[0] in _FORMS else "na"
        ending = "ing" if place > 0 and word.endswith("ing") else ""
        for part in parts_of_speech if content_words(word) else "":
            for sense in wordnet.reader().synsets(word, part)[:_SENSES]:
                yield (*words[:place], sense.name() + ending, *words[place + 1 :])
