"""Targets and watched events by name: the examples that they leave, and the rules that foretell them."""

from typing import NamedTuple

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.sequence.settings import SequenceSettings
from rulestream.models.sequence.window import WindowSnapshot
from rulestream.rules.arrays import Bools
from rulestream.rules.association.naming import find_items
from rulestream.rules.sequential.analysis import outcome_rules
from rulestream.rules.sequential.outcomes import FOREVER, Outcome
from rulestream.rules.sequential.patterns import Patterns
from rulestream.rules.sequential.sequences import UNTIMED, Sequences
from rulestream.stream.values.names import clean
from rulestream.stream.values.times import NO_TIME

NOT = "not "
RECURRING = 0.1
"""An event recurs if it has so many repeats for each first time."""


class OutcomeExamples(NamedTuple):
    sequences: Sequences
    names: list[str]
    outcome: Outcome
    now: int
    """Until when the sequences were followed."""

    def patterns(self, settings: SequenceSettings) -> Patterns:
        return outcome_rules(self.sequences, self.names, self.outcome, self.now, settings.limits, settings.within_us)


def outcome_named(text: str, names: list[str], recurs: bool) -> tuple[Outcome, list[str]]:
    """An event in any letter case, or `not` and an event. Returns the names too, with any that it adds."""
    text, known = clean(text), {name: code for code, name in enumerate(names)}
    is_absence = text.lower().startswith(NOT) and not find_items(text, known, patterns=False)
    if not (typed := clean(text[len(NOT) :]) if is_absence else text):
        raise UsageError("name the event, as in `target=outage` or `target='not payment'`")
    name = min(find_items(typed, known, patterns=False), default=typed)
    event = known.setdefault(name, len(known))
    code = known.setdefault(NOT + name, len(known)) if is_absence else event
    return Outcome(event, code, recurs), list(known)


def examples_of(contents: WindowSnapshot, text: str, gap: int | None, recurs: bool = False) -> OutcomeExamples:
    outcome, names = outcome_named(text, contents.names[:], recurs)
    sequences, now = contents.sequences, int(contents.times.max(initial=NO_TIME))
    examples = outcome.examples(sequences, _ended(sequences, now, gap))
    return OutcomeExamples(examples, names, outcome, FOREVER if outcome.is_absence or now < UNTIMED else now)


def episodes_of(contents: WindowSnapshot, text: str, gap: int | None) -> OutcomeExamples:
    """What follows a watched event is a new episode only if it does recur. Else those would thin out its usual rate."""
    once, again = (examples_of(contents, text, gap, recurs) for recurs in (False, True))
    firsts, every = (np.count_nonzero(some.sequences.events == some.outcome.code) for some in (once, again))
    return again if every > (1 + RECURRING) * firsts else once


def _ended(sequences: Sequences, now: int, gap: int | None) -> Bools:
    """With no gap to tell, each is taken as it stands."""
    lasts = sequences.times[sequences.offsets[1:] - 1]
    return np.asarray((lasts < UNTIMED) | (now - lasts > (gap or -1)))
