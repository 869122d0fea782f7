"""The weights that need no fit: WordNet's similarities, and constants."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.models.facts.settings import FactSettings
from rulestream.ontology import wordnet
from rulestream.ontology.similarity import SCHEMES, Lexicon, Scheme
from rulestream.rules.relational.rules import HornRules
from rulestream.stream.values.names import clean


def lexicon_for(options: FactSettings, labels: Mapping[str, str] | None) -> Lexicon:
    if options.weights in SCHEMES and not wordnet.is_set_up():
        raise RulestreamError(f"`weights={options.weights}` needs WordNet; {wordnet.REMEDY}")
    return Lexicon({clean(name, ignore_case=True): label for name, label in (labels or {}).items()})


def with_similarity(rules: HornRules, options: FactSettings, lexicon: Lexicon) -> HornRules:
    scheme = cast(Scheme, options.weights) if options.weights in SCHEMES else "wup-avg"
    return replace(rules, wordnet=lexicon.similarity(rules, scheme))


def unfitted(rules: HornRules, options: FactSettings) -> HornRules:
    """The rules with the weights that the options name. They come with smoothed confidence, where a fit starts."""
    if options.weights in ("fitted", "confidence"):
        return rules
    weight = rules.wordnet if options.weights in SCHEMES else np.full(len(rules), float(options.weights))
    return replace(rules, weight=np.nan_to_num(weight))


def score_meaning(options: FactSettings) -> str:
    return f"a score from the weights {options.weights}, for ranking only"
