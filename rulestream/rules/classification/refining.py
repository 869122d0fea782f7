"""Improving one rule: each step sets the condition on one column to the best that there is, given the others.

Every row has a gain, which is how much its log-likelihood rises if the rule matches it. The rule seeks the greatest sum
of gains, less the price of its conditions. So ranges move, sets of values grow, and conditions come and go.
"""

from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.jit import borrowing_kernel

MISSING, OTHER, FIRST_VALUE = range(3)
"""The first bins of a column of text. In a column of numbers, the ranges follow `MISSING` in order."""
BINS = 256
MOST_LISTED = 10
"""The most values in a set."""
MOST_STEPS = 12


class Layout(NamedTuple):
    """An entry for each feature."""

    bins: Any
    is_text: Any
    excludable: Any
    """For text, the bins below this hold values that a rule may exclude by name."""
    has_gaps: Any
    """Whether a rule may ask for a missing value."""
    narrowest: Any
    """The fewest bins in a range with two ends."""
    price: Any
    """The log-likelihood that a rule pays for each end of a range, or for each value that it names."""


@borrowing_kernel
def improve(
    codes: Any, layout: Layout, fees: Any, gains: Any, most: int, allowed: Any, paid: Any, matches: Any, work: Any
) -> int:
    """Change a rule in place, and mark the rows that it matches. Returns the number of changes.

    `allowed` has the bins that pass, by feature, and `paid` each condition's price, or 0 for a feature that is not
    tested. A feature's fee is paid once for testing it at all.
    """
    sums, tested, offer, best_offer = work
    for step in range(MOST_STEPS + 1):
        length = 0
        for feature in range(len(paid)):
            if paid[feature]:
                tested[length] = feature
                length += 1
        total = _sum_by_bin(codes, layout, gains, allowed, tested[:length], sums, matches)
        best, best_rise, best_price = -1, 1e-6, 0.0
        for feature in range(len(paid)):
            if not paid[feature] and length >= most:
                continue
            own, bins = sums[feature], layout.bins[feature]
            if layout.is_text[feature]:
                value, price = _best_set(own, layout, feature, offer)
            else:
                value, price = _best_range(own, layout, feature, offer)
            value -= fees[feature]
            if paid[feature] and own[:bins].sum() >= value:
                value, price = own[:bins].sum(), 0.0
            rise = value - total + (paid[feature] + fees[feature] if paid[feature] else 0)
            if rise > best_rise:
                best, best_rise, best_price = feature, rise, price
                for place in range(bins):
                    best_offer[place] = offer[place] or not price
        if best < 0 or step == MOST_STEPS:
            break
        paid[best] = best_price
        for place in range(layout.bins[best]):
            allowed[best, place] = best_offer[place]
    return step


@borrowing_kernel
def _sum_by_bin(codes: Any, layout: Layout, gains: Any, allowed: Any, tested: Any, sums: Any, matches: Any) -> float:
    """For each feature, sum the gains of the rows that pass the conditions on all others. Returns the rule's sum."""
    for feature in range(len(sums)):
        for place in range(layout.bins[feature]):
            sums[feature, place] = 0.0
    total = 0.0
    for row in range(len(codes)):
        failures, failed = 0, 0
        for feature in tested:
            fails = 1 - allowed[feature, codes[row, feature]]
            failures, failed = failures + fails, failed + fails * feature
        matches[row], gain = failures == 0, gains[row]
        if failures == 0:
            total += gain
            for feature in range(codes.shape[1]):
                sums[feature, codes[row, feature]] += gain
        elif failures == 1:
            sums[failed, codes[row, failed]] += gain
    return total


@borrowing_kernel
def _best_range(sums: Any, layout: Layout, feature: int, offer: Any) -> tuple[float, float]:
    """Write the best range into `offer`, by Kadane's algorithm. Returns its net gain, and its price."""
    bins, price, has_gaps = layout.bins[feature], layout.price[feature], layout.has_gaps[feature]
    best, first, last = -np.inf, 1, 0
    running, passed, before, start = 0.0, 0.0, 0.0, 1  # `before` is the least that a start forgoes, with its price
    opening = 1
    for place in range(1, bins):
        while opening < (place if place == bins - 1 else place + 1 - layout.narrowest[feature]):
            passed, opening = passed + sums[opening], opening + 1
            if passed + price < before:
                before, start = passed + price, opening
        running += sums[place]
        value = running - before - (price if place < bins - 1 else 0)
        if value > best and (start > 1 or place < bins - 1):
            best, first, last = value, start, place
    paid = price * ((first > 1) + (last < bins - 1))
    for place in range(bins):
        offer[place] = first <= place <= last
    return _with_gaps(sums[:bins], has_gaps, price, best, paid, offer)


@borrowing_kernel
def _best_set(sums: Any, layout: Layout, feature: int, offer: Any) -> tuple[float, float]:
    """Write the best set into `offer`: some values, or all but some. Returns its net gain, and its price."""
    bins, price = layout.bins[feature], layout.price[feature]
    included = _listed(sums[:bins], 1, price, offer)[0]
    excluded, count = _listed(sums[: layout.excludable[feature]], -1, price, offer)
    value = sums[OTHER:bins].sum() + excluded
    if value > included:
        for place in range(bins):
            offer[place] = place != MISSING and (place >= layout.excludable[feature] or not offer[place])
    else:
        value, count = _listed(sums[:bins], 1, price, offer)
    return _with_gaps(sums[:bins], layout.has_gaps[feature], price, value, price * count, offer)


@borrowing_kernel
def _listed(sums: Any, sign: int, price: float, listed: Any) -> tuple[float, int]:
    """Mark the best value, and others that are worth their price. Returns their gain after it, and their number."""
    for place in range(len(sums)):
        listed[place] = False
    total, count = 0.0, 0
    while count < MOST_LISTED:
        best, best_gain = -1, 0.0 if count else -np.inf
        for place in range(FIRST_VALUE, len(sums)):
            if not listed[place] and sign * sums[place] - price > best_gain:
                best, best_gain = place, sign * sums[place] - price
        if best < 0:
            break
        listed[best] = True
        total, count = total + best_gain, count + 1
    return total if count else -np.inf, count


@borrowing_kernel
def _with_gaps(sums: Any, has_gaps: bool, price: float, value: float, paid: float, offer: Any) -> tuple[float, float]:
    """Let the offer pass missing values too, or only those, or all but those, if any of these is better."""
    if not has_gaps:
        return value, paid
    if sums[MISSING] > price:
        offer[MISSING], value, paid = True, value + sums[MISSING] - price, paid + price
    known = sums[1:].sum()
    if max(known, sums[MISSING]) - price >= value:
        for place in range(len(sums)):
            offer[place] = (place == MISSING) == (sums[MISSING] > known)
        return max(known, sums[MISSING]) - price, price
    return value, paid
