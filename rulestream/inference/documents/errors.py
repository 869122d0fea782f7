"""Which stated facts are extraction errors, by noise-contrastive estimation (Gutmann and Hyvärinen, 2010).

A classifier learns to tell the stated facts from made-up errors. Even the least plausible of those are stated now and
then, and how often gives the rate of errors.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from rulestream.inference.documents.cases import leave_one_out, matrix_of
from rulestream.inference.documents.corroboration import OtherDocuments
from rulestream.inference.documents.corruption import OBJECT_SWAPS, REPLACED, SUBJECT_SWAPS, swapped, with_replacements
from rulestream.inference.documents.noisy_or import Prior, most_probable, prior_of_effects
from rulestream.inference.documents.plausibility import Plausibility, expected_effects
from rulestream.inference.features import Effects
from rulestream.inference.network import Network
from rulestream.inference.program import ErrorModel, Program
from rulestream.rules.arrays import Floats

MOST_FACTS = 15_000
_LEAST_LOG_ERROR_ODDS = -4.0
"""No lower rate is believed, or a clean stream would vouch for any fact, however odd."""
_REPLACEMENTS_SHARE = 1.0
"""What the errors that replace a fact count for together, beside the stated facts."""
_MOST_COPIES = 5
"""A small sample is corrupted several times."""


def with_error_model(program: Program, network: Network, elsewhere: Callable[..., OtherDocuments]) -> Program:
    """The program with a model of errors, fitted to the stated facts of a network from `leave_one_out`."""
    random, counted = np.random.default_rng(0), replace(program, rules=network.rules)
    stated = np.flatnonzero((network.first_round == 0) & network.untruncated)[:MOST_FACTS]
    facts, swaps = network.facts.including(*swapped(network.facts.where(stated), random))
    swaps = swaps[(facts.confidence[swaps] == 0) & (facts.subject[swaps] != facts.object[swaps])]
    features = Plausibility(program, replace(network, facts=facts), elsewhere).features(np.append(stated, swaps))
    share = np.repeat([1, 1 / (SUBJECT_SWAPS + OBJECT_SWAPS)], [len(stated), len(swaps)])

    copies = min(MOST_FACTS // max(len(stated), 1), _MOST_COPIES)
    for _ in range(copies):
        altered, errors, source = with_replacements(network.facts.where(stated), random)
        plausibility = Plausibility(program, leave_one_out(counted, altered), partial(elsewhere, source=source))
        features = features.followed_by(plausibility.features(errors), len(share))
        share = np.append(share, np.full(len(errors), _REPLACEMENTS_SHARE / REPLACED / copies))
    is_stated = np.arange(len(share)) < len(stated)
    keys = np.unique(features.key)
    matrix = matrix_of(features, len(share), keys)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        # A candidate's odds of being stated are those of a true fact plus those of an error.
        if_true, if_error = matrix @ parameters[:-1], np.logaddexp(_LEAST_LOG_ERROR_ODDS, parameters[-1])
        log_odds = np.logaddexp(if_true, if_error)
        slope, true = share * (expit(log_odds) - is_stated), expit(if_true - if_error)
        gradient = np.append((slope * true) @ matrix, slope @ (1 - true) * np.exp(parameters[-1] - if_error))
        return share @ (np.logaddexp(0, log_odds) - is_stated * log_odds), gradient

    prior = prior_of_effects(keys, expected_effects(keys)).joined(Prior.around(_LEAST_LOG_ERROR_ODDS))
    found = most_probable(prior, np.append(share @ matrix**2, 0), loss)
    effects = Effects(facts.schema, keys, found[:-1]).rounded()
    log_odds = np.logaddexp(_LEAST_LOG_ERROR_ODDS, found[-1]).round(3).item()
    return replace(program, errors=ErrorModel(effects, log_odds))
