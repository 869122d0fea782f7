"""Predicates in free text: which are one relation under several spellings, and which WordNet takes for synonyms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations

from rulestream.ontology import wordnet
from rulestream.ontology.words import content_words

_PHRASE = re.compile(r"[^\W\d_]+(?:[ '’-]+[^\W_]+)*")
_ARTICLES = ("a", "an", "the")
_IDLE_WORDS = (*_ARTICLES, "also")
_AGREEMENT = {"am": "is", "are": "is", "were": "was", "have": "has", "do": "does"}
_FORMS = {"be": "am is are was were been", "have": "has had", "do": "does did"}
_AUXILIARIES = {form: verb for verb, forms in _FORMS.items() for form in (verb, *forms.split())}
_SENSES = 2
"""Only a word's commonest senses count: through the rare ones, nearly any two verbs are synonyms."""


def is_free_text(predicates: Iterable[str]) -> bool:
    return any(" " in name and _PHRASE.fullmatch(name) for name in predicates)


@lru_cache(maxsize=2**18)
def variant_key(predicate: str) -> str:
    """What the spellings of one relation share. They may differ in case, articles, person and number, but not in tense.

    An identifier, such as born_in or bornIn, is its own key.

    >>> [variant_key(phrase) for phrase in ("are also members of", "were the capital of", "has founded")]
    ['is members of', 'was capital of', 'founded']
    """
    if not _is_phrase(predicate):
        return predicate
    *leading, last = predicate.lower().split()
    first, *rest = [*(word for word in leading if word not in _IDLE_WORDS), "a" if last in _ARTICLES else last]
    if first in ("has", "have") and rest and rest[0].endswith("ed"):
        return " ".join(rest)
    if first.endswith("s") and first not in _AUXILIARIES:
        base = _base_form(first)
        # Alone, a noun may be the converse of its verb, as "host" is of "hosts".
        first = base if rest or base == first or not wordnet.reader().synsets(base, "n") else first
    return " ".join([_AGREEMENT.get(first, first), *rest])


def lemma(predicate: str) -> str:
    """With its leading verbs in their base forms, as in ReVerb. "is eating" stays apart from "is eaten"."""
    if not _is_phrase(predicate):
        return predicate
    words = ["a" if word in _ARTICLES else word for word in predicate.lower().split()]
    words[0] = _base_form(words[0])
    first, *rest = ["be", *words[2:]] if words[:2] == ["have", "been"] else words
    if first in _FORMS and rest and not rest[0].endswith("ing"):
        rest[0] = _base_form(rest[0])
    return " ".join([first, *rest])


def _is_phrase(predicate: str) -> bool:
    return bool(_PHRASE.fullmatch(predicate)) and (" " in predicate or predicate.islower())


@lru_cache(maxsize=100_000)
def _base_form(verb: str) -> str:
    """A base that is also a form of another verb is not taken: "founded" is not "found", which is a form of "find"."""
    if verb in _AUXILIARIES or not wordnet.is_set_up():
        return _AUXILIARIES.get(verb, verb)
    base: str = wordnet.reader().morphy(verb, "v") or verb
    is_ambiguous = any(other != base for other in wordnet.reader()._morphy(base, "v") if not base.startswith(other))
    return verb if is_ambiguous else base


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
