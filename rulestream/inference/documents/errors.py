"""Which stated facts are extraction errors, by noise-contrastive estimation (Gutmann and Hyvärinen, 2010).

An error is taken to swap one end of a true fact for that of another fact with the same predicate and document. A
classifier learns to tell the stated facts from such swaps. Even the least plausible swaps are stated now and then,
and how often gives the rate of errors.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from rulestream.inference.documents.cases import matrix_of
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
_USUAL_LOG_ERROR_ODDS = -4.0


def with_error_model(program: Program, network: Network) -> Program:
    """The program with a model of errors, fitted to the stated facts of a network from `leave_one_out`."""
    stated = np.flatnonzero((network.first_round == 0) & network.untruncated)[:MOST_FACTS]
    facts, swaps = network.facts.including(*_swapped(network.facts.where(stated)))
    swaps = swaps[(facts.confidence[swaps] == 0) & (facts.subject[swaps] != facts.object[swaps])]
    candidates = np.append(stated, swaps)
    features = Plausibility(program, replace(network, facts=facts)).features(candidates)
    keys = np.unique(features.key)
    matrix, is_stated = matrix_of(features, len(candidates), keys), facts.confidence[candidates] > 0
    share = np.where(is_stated, 1, 1 / (SUBJECT_SWAPS + OBJECT_SWAPS))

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
    return replace(program, errors=ErrorModel(effects, round(found.item(-1), 3)))


def _swapped(facts: Graph) -> tuple[Ints, Ints, Ints]:
    _, group = distinct(facts.document[facts.subject], facts.predicate)
    alike, random = Index(group, 0), np.random.default_rng(0)
    own = np.tile(np.arange(len(facts)), SUBJECT_SWAPS + OBJECT_SWAPS)
    other = alike.order[alike.offsets[group[own]] + random.integers(alike.sizes[group[own]])]
    swaps_subject = np.arange(len(own)) < SUBJECT_SWAPS * len(facts)
    subject, object = np.where(swaps_subject, (other, own), (own, other))
    return facts.subject[subject], facts.predicate[own], facts.object[object]
