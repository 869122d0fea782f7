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


def lexicon_for(settings: FactSettings, labels: Mapping[str, str] | None) -> Lexicon:
    if settings.weights in SCHEMES and not wordnet.is_set_up():
        raise RulestreamError(f"`weights={settings.weights}` needs WordNet; {wordnet.REMEDY}")
    return Lexicon({clean(name, ignore_case=True): label for name, label in (labels or {}).items()})


def with_similarity(rules: HornRules, settings: FactSettings, lexicon: Lexicon) -> HornRules:
    scheme = cast(Scheme, settings.weights) if settings.weights in SCHEMES else "wup-avg"
    return replace(rules, wordnet=lexicon.similarity(rules, scheme))


def unfitted(rules: HornRules, settings: FactSettings) -> HornRules:
    """The rules with the weights that the settings name. They come with smoothed confidence, where a fit starts."""
    if settings.weights in ("fitted", "confidence"):
        return rules
    weight = rules.wordnet if settings.weights in SCHEMES else np.full(len(rules), float(settings.weights))
    return replace(rules, weight=np.nan_to_num(weight))


def score_meaning(settings: FactSettings) -> str:
    return f"a score from the weights {settings.weights}, for ranking only"
