"""Which stated facts are extraction errors, by noise-contrastive estimation (Gutmann and Hyvärinen, 2010).

An error is taken to be a true fact with one end changed. Either it stands beside the true one, with the end of another
fact of its predicate, or it replaces it, with an entity of any document. A classifier learns to tell the stated facts
from such errors. Even the least plausible of them are stated now and then, and how often gives the rate of errors.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from rulestream.inference.documents.cases import leave_one_out, matrix_of
from rulestream.inference.documents.corroboration import Corroboration
from rulestream.inference.documents.noisy_or import Prior, most_probable, prior_of_effects
from rulestream.inference.documents.plausibility import Plausibility
from rulestream.inference.features import Effects
from rulestream.inference.network import Network
from rulestream.inference.program import ErrorModel, Program
from rulestream.rules.arrays import Floats, Index, Ints
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.keys import distinct

SUBJECT_SWAPS, OBJECT_SWAPS = 1, 2
"""For each stated fact."""
MOST_FACTS = 15_000
_LEAST_LOG_ERROR_ODDS = -4.0
"""No lower rate is believed, or a clean stream would vouch for any fact, however odd."""
_REPLACED, _REPLACEMENTS_SHARE = 0.15, 0.4
"""The share of facts that are replaced in a copy of the documents, and what they count for beside the stated ones."""
_OF_DOCUMENT, _OF_PREDICATE, _OF_ANY = _ORIGINS = range(3)


def with_error_model(program: Program, network: Network) -> Program:
    """The program with a model of errors, fitted to the stated facts of a network from `leave_one_out`."""
    ids = range(network.facts.document.max(initial=0) + 1)
    elsewhere = partial(Corroboration(network.facts.where(network.first_round == 0), ids).of, ids=ids)
    stated = np.flatnonzero((network.first_round == 0) & network.untruncated)[:MOST_FACTS]
    facts, swaps = network.facts.including(*_swapped(network.facts.where(stated)))
    swaps = swaps[(facts.confidence[swaps] == 0) & (facts.subject[swaps] != facts.object[swaps])]
    candidates = np.append(stated, swaps)
    features = Plausibility(program, replace(network, facts=facts), elsewhere).features(candidates)

    altered, replacements, source = _with_replacements(network.facts.where(stated))
    altered_network = leave_one_out(replace(program, rules=network.rules), altered)
    of_altered = Plausibility(program, altered_network, partial(elsewhere, source=source)).features(replacements)
    features = features.followed_by(of_altered, len(candidates))

    sizes = len(stated), len(swaps), len(replacements)
    is_stated = np.repeat([True, False, False], sizes)
    share = np.repeat([1, 1 / (SUBJECT_SWAPS + OBJECT_SWAPS), _REPLACEMENTS_SHARE / _REPLACED], sizes)
    keys = np.unique(features.key)
    matrix = matrix_of(features, len(share), keys)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        # A candidate's odds of being stated are those of a true fact plus those of an error.
        if_true, if_error = matrix @ parameters[:-1], np.logaddexp(_LEAST_LOG_ERROR_ODDS, parameters[-1])
        log_odds = np.logaddexp(if_true, if_error)
        slope, true = share * (expit(log_odds) - is_stated), expit(if_true - if_error)
        gradient = np.append((slope * true) @ matrix, slope @ (1 - true) * np.exp(parameters[-1] - if_error))
        return share @ (np.logaddexp(0, log_odds) - is_stated * log_odds), gradient

    prior = prior_of_effects(keys, np.zeros(len(keys))).joined(Prior.around(_LEAST_LOG_ERROR_ODDS))
    found = most_probable(prior, np.append(share @ matrix**2, 0), loss)
    effects = Effects(facts.schema, keys, found[:-1]).rounded()
    log_odds = np.logaddexp(_LEAST_LOG_ERROR_ODDS, found[-1]).round(3).item()
    return replace(program, errors=ErrorModel(effects, log_odds))


def _with_replacements(facts: Graph) -> tuple[Graph, Ints, Ints]:
    """The facts with the objects of some changed, the places of those, and the document that each entity came from.

    A new object is another entity of the document, the object of a fact of the same predicate, or that of any fact.
    """
    random, entities = np.random.default_rng(0), len(facts.type)
    chosen = np.flatnonzero(random.random(len(facts)) < _REPLACED)
    old, origin = facts.object[chosen], random.integers(len(_ORIGINS), size=len(chosen))
    of_document = _another(facts.document, old, random)
    of_predicate = _another(facts.predicate, chosen, random)
    copied = facts.object[np.where(origin == _OF_PREDICATE, of_predicate, random.choice(len(facts), len(chosen)))]
    grown = replace(
        facts,
        name=[*facts.name, *map(facts.name.__getitem__, copied.tolist())],
        type=np.append(facts.type, facts.type[old]),
        document=np.append(facts.document, facts.document[old]),
    )
    object = facts.object.copy()
    object[chosen] = np.where(origin == _OF_DOCUMENT, of_document, entities + np.arange(len(chosen)))
    name = np.array(grown.name, dtype=np.object_)
    is_new = ~replace(grown, object=object).among(grown) & (object != facts.subject)
    is_new &= name[object] != name[facts.object]
    object = np.where(is_new, object, facts.object)
    once, _ = distinct(facts.subject, facts.predicate, object)
    source = np.append(facts.document, facts.document[copied])
    return replace(grown, object=object).where(once), np.flatnonzero(is_new[once]), source


def _swapped(facts: Graph) -> tuple[Ints, Ints, Ints]:
    _, group = distinct(facts.document[facts.subject], facts.predicate)
    own = np.tile(np.arange(len(facts)), SUBJECT_SWAPS + OBJECT_SWAPS)
    other = _another(group, own, np.random.default_rng(0))
    swaps_subject = np.arange(len(own)) < SUBJECT_SWAPS * len(facts)
    subject, object = np.where(swaps_subject, (other, own), (own, other))
    return facts.subject[subject], facts.predicate[own], facts.object[object]


def _another(group: Ints, rows: Ints, random: np.random.Generator) -> Ints:
    """For each of these rows, a random one of its group."""
    members = Index(group, 0)
    return np.asarray(members.order[members.offsets[group[rows]] + random.integers(members.sizes[group[rows]])])
