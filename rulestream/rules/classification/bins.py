"""A table as small whole numbers, in which a condition is the set of bins that pass."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.classification.bitmaps import COMMON_SHARE, commonest, cut_points, cuts_between
from rulestream.rules.classification.conditions import Condition, kind_of
from rulestream.rules.classification.examples import Examples, TextColumn
from rulestream.rules.classification.refining import BINS, FIRST_VALUE, MISSING, OTHER, Layout
from rulestream.rules.classification.screening import is_open

CUTS = 128
LEAST_ROWS = 5
"""A value on fewer rows is never named, and a column with fewer gaps has not shown what a gap means."""
OPEN_SHARE = 0.005
"""Among ever new values, such as names, only one in this share of the rows is named."""
PRICE = 1.0
"""The log-likelihood that a bound or a value must gain. The more there are to choose among, the more it must."""
PRICE_PER_LOG_CUTS, PRICE_PER_LOG_VALUES = 0.5, 1.0
SUM_PRICE = 3.0
"""A sum is harder to read than a column, so its bounds cost this much more."""
DATE_PRICE, SHORTEST_PERIOD = 5.0, 0.1
"""The past will not come again, so a date costs more, and a period must span about this share of the rows."""
ROUNDING_LOSS = 1.0
"""The log-likelihood that a bound may give up for being a rounder number."""
ABSENT, HELD = 1, 2
"""The bins of an item."""


class Feature(NamedTuple):
    subject: Condition
    """What is tested: a column's numbers or its labels, a sum of two columns, or an item."""
    cuts: Sequence[float] = ()
    values: Sequence[str] = ()
    """The values of the bins from `FIRST_VALUE` on, the commonest first."""

    @property
    def bins(self) -> int:
        return 2 + len(self.cuts) + len(self.values)


class BinnedTable:
    def __init__(
        self, examples: Examples, classes: Ints, items: Iterable[str] = (), sums: Iterable[Condition] = ()
    ) -> None:
        self._examples = examples
        numbers = [*(Condition(column, kind_of(column, examples)) for column in examples.numbers), *sums]
        columns = [
            *(_binned_numbers(subject, examples, classes) for subject in numbers),
            *(_binned_labels(column, labels) for column, labels in examples.labels.items()),
            *(
                (Feature(Condition(item, "item"), [0]), ABSENT + examples.holding(item).view(np.uint8))
                for item in items
            ),
        ]
        self.features = [feature for feature, _ in columns]
        self.by_feature = np.array([codes for _, codes in columns], np.uint8).reshape(len(columns), examples.size)
        self.by_row = np.ascontiguousarray(self.by_feature.T)
        self._counts = np.array([np.bincount(codes, minlength=BINS) for codes in self.by_feature]).reshape(-1, BINS)
        self._places = {feature.subject: place for place, feature in enumerate(self.features)}
        self.layout = self._layout()

    def _layout(self) -> Layout:
        subjects = [feature.subject for feature in self.features]
        bins = np.array([feature.bins for feature in self.features], np.int64)
        is_text = np.array([subject.kind == "text" for subject in subjects], np.bool_)
        is_odd = np.array(list(map(self._is_odd_label, subjects)), np.bool_)
        common = (self._counts[:, FIRST_VALUE:] >= COMMON_SHARE * self._examples.size).sum(axis=1)
        choices = np.maximum(bins - 2 - (is_text & (bins == FIRST_VALUE + 2)), 1)
        price = PRICE + np.where(is_text, PRICE_PER_LOG_VALUES, PRICE_PER_LOG_CUTS) * np.log(choices)
        price += [SUM_PRICE * (subject.other is not None) for subject in subjects]
        has_gaps = (self._counts[:, MISSING] >= LEAST_ROWS) & ~is_odd
        is_date = np.array([subject.kind == "date" for subject in subjects], np.bool_)
        narrowest = np.where(is_date, np.ceil(SHORTEST_PERIOD * (bins - 1)), 1).astype(np.int64)
        return Layout(bins, is_text, FIRST_VALUE + common * ~is_odd, has_gaps, narrowest, price + DATE_PRICE * is_date)

    def _is_odd_label(self, subject: Condition) -> bool:
        """Among numbers, a label such as `unknown` can be asked for, but its absence is no gap."""
        return subject.kind == "text" and subject.column in self._examples.numbers

    def encode(self, conditions: Iterable[Condition]) -> tuple[Any, Floats]:
        """The bins that pass each feature's conditions, as nearly as the bins allow, and what those conditions cost."""
        allowed, paid = np.ones((len(self.features), BINS), np.uint8), np.zeros(len(self.features))
        for condition in conditions:
            place = self._places[Condition(condition.column, condition.kind)]
            feature, inside = self.features[place], np.zeros(BINS, np.bool_)
            if condition.kind == "text":
                inside[FIRST_VALUE : feature.bins] = [value in condition.values for value in feature.values]
            elif condition.kind == "item":
                inside[HELD] = True
            else:
                first = 1 if condition.low is None else 2 + np.searchsorted(feature.cuts, condition.low)
                last = BINS if condition.high is None else 1 + np.searchsorted(feature.cuts, condition.high)
                inside[first : last + 1] = True
            inside ^= condition.negated
            inside[MISSING] = condition.gap == 1
            allowed[place] &= inside
            paid[place] += self.layout.price[place]
        return allowed, paid

    def passing(self, allowed: Any, places: Iterable[int]) -> Bools:
        matches = np.ones(self._examples.size, np.bool_)
        for place in places:
            matches &= allowed[place].view(np.bool_).take(self.by_feature[place])
        return matches

    def opposite(self, allowed: Any, paid: Floats) -> Any:
        """The bins that a rule of one condition fails, if those make as simple a condition; else None."""
        place, *others = np.flatnonzero(paid)
        passes = allowed[place, 1 : self.layout.bins[place]]
        if self.layout.is_text[place]:
            is_simple = passes[0] or (len(passes) == 3 and not self._counts[place, OTHER])
        else:
            is_simple = passes[0] != passes[-1]
        return 1 - allowed if is_simple and not others and not self._counts[place, MISSING] else None

    def decode(self, allowed: Any, paid: Floats, gains: Floats) -> Iterator[Condition]:
        """A rule's conditions, without any that the others imply. `gains` are the rows' own, for placing the bounds."""
        passing = {place: self.passing(allowed, [place]) for place in np.flatnonzero(paid).tolist()}
        for place in list(passing):
            own = passing.pop(place)
            others = np.logical_and.reduce([np.ones_like(own), *passing.values()])
            if (others & ~own).any():
                condition = self._condition(place, allowed[place].view(np.bool_), own & others, others, gains)
                passing[place] = condition.passing(self._examples)
                yield condition

    def _condition(self, place: int, passes: Bools, matches: Bools, others: Bools, gains: Floats) -> Condition:
        feature, subject = self.features[place], self.features[place].subject
        if subject.kind == "item":
            return subject._replace(negated=bool(passes[ABSENT]))
        if not self.by_feature[place][matches].any():
            return subject.missing()
        if self.layout.has_gaps[place] or self._is_odd_label(subject):
            subject = subject._replace(gap=float(passes[MISSING]))
        else:
            subject = subject._replace(gap=float(np.count_nonzero(matches) / np.count_nonzero(others)))
        if subject.kind == "text":
            return _set(subject, feature.values, passes, is_closed=not self._counts[place, OTHER])
        values = subject.numbers(self._examples)
        rows = np.flatnonzero(others & np.isfinite(values))
        return _range(subject, values[rows], gains[rows], matches[rows])


def _binned_numbers(subject: Condition, examples: Examples, classes: Ints) -> tuple[Feature, Any]:
    values = subject.numbers(examples)
    cuts, known = cut_points(values, classes == np.bincount(classes).argmin(), CUTS, subject.kind), np.isfinite(values)
    # A cut at each end of each class makes a sharp boundary exact, however many values there are.
    distinct, spans = (
        np.unique(values[known]),
        [values[known & (classes == number)] for number in range(classes.max() + 1)],
    )
    ends = np.array([np.searchsorted(distinct, [span.min(), span.max()]) - [1, 0] for span in spans if len(span)], int)
    places = ends[(ends >= 0) & (ends < len(distinct) - 1)]
    cuts = sorted({*cuts, *cuts_between(distinct[places], distinct[places + 1], subject.kind).tolist()})[: BINS - 2]
    return Feature(subject, cuts), np.where(np.isnan(values), MISSING, 1 + np.searchsorted(cuts, values)).astype(
        np.uint8
    )


def _binned_labels(column: str, labels: TextColumn) -> tuple[Feature, Any]:
    counts = labels.counts()
    least = max(LEAST_ROWS, int(OPEN_SHARE * counts.sum())) if is_open(counts) else LEAST_ROWS
    named = commonest(counts, labels.values, least)
    bins = np.full(len(labels.values) + 1, OTHER, np.uint8)
    bins[named], bins[-1] = FIRST_VALUE + np.arange(len(named)), MISSING
    return Feature(Condition(column, "text"), values=[labels.values[code] for code in named]), bins[labels.codes]


def _set(subject: Condition, values: Sequence[str], passes: Bools, is_closed: bool) -> Condition:
    """The values that pass, or those that do not. There is a choice only where every value has a name."""
    inside = {value for value, passed in zip(values, passes[FIRST_VALUE:], strict=False) if passed}
    outside = set(values) - inside
    negated = bool(passes[OTHER]) and not (is_closed and len(inside) <= len(outside))
    return subject._replace(values=tuple(sorted(outside if negated else inside)), negated=negated)


def _range(subject: Condition, values: Floats, gains: Floats, inside: Bools) -> Condition:
    """The range of the values that are `inside`. An end with no value beyond it is open."""
    least, greatest = values[inside].min(initial=np.inf), values[inside].max(initial=-np.inf)
    up_to, low, high = values <= greatest, None, None
    if inside.any() and (values < least).any():
        low = _bound(subject, values[up_to], -gains[up_to], int((values < least).sum()))
    onward = values > (-np.inf if low is None else low)
    if inside.any() and not up_to.all():
        high = _bound(subject, values[onward], gains[onward], int((onward & up_to).sum()))
    return subject._replace(low=low, high=high)


def _bound(subject: Condition, values: Floats, gains: Floats, rank: int) -> float:
    """The roundest cut near this rank that is about as good as the best there. A row gains by lying below it."""
    reach = LEAST_ROWS + len(values) // CUTS
    ends = [max(rank - 1 - reach, 0), min(rank + reach, len(values) - 1)]
    first, last = np.partition(values, ends)[ends]
    near = (values >= first) & (values <= last)
    distinct, groups = np.unique(values[near], return_inverse=True)
    totals = np.bincount(groups, gains[near]).cumsum()[:-1]
    best = int(totals.argmax())
    poor = np.flatnonzero(totals < totals[best] - ROUNDING_LOSS)
    start, end = poor[poor < best].max(initial=-1) + 1, poor[poor > best].min(initial=len(totals))
    return float(cuts_between(distinct[[start]], distinct[[end]], subject.kind)[0])
