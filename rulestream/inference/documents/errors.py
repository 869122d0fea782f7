"""Which stated facts are extraction errors, by noise-contrastive estimation (Gutmann and Hyvärinen, 2010).

An error is taken to be a true fact with one end changed. Either it stands beside the true one, with the end of another
fact of its predicate, or it replaces it, with any entity or a new one. A classifier learns to tell the stated facts
from such errors. Even the least plausible of them are stated now and then, and how often gives the rate of errors.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from rulestream.inference.documents.cases import leave_one_out, matrix_of
from rulestream.inference.documents.noisy_or import Prior, most_probable, prior_of_effects
from rulestream.inference.documents.plausibility import Plausibility
from rulestream.inference.features import Effects, Features
from rulestream.inference.network import Network
from rulestream.inference.program import ErrorModel, Program
from rulestream.rules.arrays import Floats, Index, Ints
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.keys import distinct

SUBJECT_SWAPS, OBJECT_SWAPS = 1, 2
"""For each stated fact."""
MOST_FACTS = 15_000
_USUAL_LOG_ERROR_ODDS = -4.0
"""No lower rate is believed, or a clean stream would vouch for any fact, however odd."""
_REPLACED, _REPLACEMENTS_SHARE = 0.15, 0.4
"""The share of facts that are replaced in a copy of the documents, and what they count for beside the stated ones."""


def with_error_model(program: Program, network: Network) -> Program:
    """The program with a model of errors, fitted to the stated facts of a network from `leave_one_out`."""
    stated = np.flatnonzero((network.first_round == 0) & network.untruncated)[:MOST_FACTS]
    facts, swaps = network.facts.including(*_swapped(network.facts.where(stated)))
    swaps = swaps[(facts.confidence[swaps] == 0) & (facts.subject[swaps] != facts.object[swaps])]
    candidates = np.append(stated, swaps)
    features = Plausibility(program, replace(network, facts=facts)).features(candidates)
    is_stated = facts.confidence[candidates] > 0
    share = np.where(is_stated, 1, 1 / (SUBJECT_SWAPS + OBJECT_SWAPS))

    altered, replacements = _with_replacements(network.facts.where(stated))
    of_altered = Plausibility(program, leave_one_out(replace(program, rules=network.rules), altered)).features(
        replacements
    )
    features = Features.joined(features, of_altered._replace(candidate=of_altered.candidate + len(candidates)))
    is_stated = np.append(is_stated, np.zeros(len(replacements), bool))
    share = np.append(share, np.full(len(replacements), _REPLACEMENTS_SHARE / _REPLACED))
    keys = np.unique(features.key)
    matrix = matrix_of(features, len(share), keys)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        # A candidate's odds of being stated are those of a true fact plus those of an error.
        if_true, if_error = matrix @ parameters[:-1], parameters[-1]
        log_odds = np.logaddexp(if_true, if_error)
        slope, true = share * (expit(log_odds) - is_stated), expit(if_true - if_error)
        gradient = np.append((slope * true) @ matrix, slope @ (1 - true))
        return share @ (np.logaddexp(0, log_odds) - is_stated * log_odds), gradient

    prior = prior_of_effects(keys, np.zeros(len(keys))).joined(Prior.around(_USUAL_LOG_ERROR_ODDS))
    found = most_probable(prior, np.append(share @ matrix**2, 0), loss)
    effects = Effects(facts.schema, keys, found[:-1]).rounded()
    return replace(program, errors=ErrorModel(effects, max(round(found.item(-1), 3), _USUAL_LOG_ERROR_ODDS)))


def _with_replacements(facts: Graph) -> tuple[Graph, Ints]:
    """The facts with the objects of some changed, half of them to new entities; and the places of those."""
    random, entities = np.random.default_rng(0), len(facts.type)
    chosen = np.flatnonzero(random.random(len(facts)) < _REPLACED)
    old, of_document = facts.object[chosen], Index(facts.document, 0)
    document = facts.document[old]
    other = of_document.order[of_document.offsets[document] + random.integers(of_document.sizes[document])]
    object = facts.object.copy()
    object[chosen] = np.where(random.random(len(chosen)) < 0.5, other, entities + np.arange(len(chosen)))
    grown = replace(facts, type=np.append(facts.type, facts.type[old]), document=np.append(facts.document, document))
    is_new = ~replace(grown, object=object).among(grown) & (object != facts.subject)
    once, _ = distinct(facts.subject, facts.predicate, np.where(is_new, object, facts.object))
    altered = replace(grown, object=np.where(is_new, object, facts.object)).where(once)
    return altered, np.flatnonzero(is_new[once])


def _swapped(facts: Graph) -> tuple[Ints, Ints, Ints]:
    _, group = distinct(facts.document[facts.subject], facts.predicate)
    alike, random = Index(group, 0), np.random.default_rng(0)
    own = np.tile(np.arange(len(facts)), SUBJECT_SWAPS + OBJECT_SWAPS)
    other = alike.order[alike.offsets[group[own]] + random.integers(alike.sizes[group[own]])]
    swaps_subject = np.arange(len(own)) < SUBJECT_SWAPS * len(facts)
    subject, object = np.where(swaps_subject, (other, own), (own, other))
    return facts.subject[subject], facts.predicate[own], facts.object[object]
