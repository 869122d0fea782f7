"""A made-up corner shop. People shop for occasions, which gives the baskets their rules."""

from collections.abc import Iterator
from random import Random

# How often each occasion comes up, and the chance that it brings each item.
OCCASIONS = [
    (0.20, {"pasta": 0.9, "tomato sauce": 0.8, "parmesan": 0.45}),
    (0.25, {"bread": 0.85, "butter": 0.6, "jam": 0.35}),
    (0.10, {"tortilla chips": 0.9, "salsa": 0.75, "beer": 0.4}),
    (0.06, {"nappies": 0.95, "baby wipes": 0.7}),
    (1.00, {"milk": 0.5, "bananas": 0.25, "coffee": 0.15, "eggs": 0.2, "beer": 0.08, "bread": 0.1}),
]


def baskets(count: int = 2000) -> Iterator[list[str]]:
    chance = Random(0).random
    for _ in range(count):
        occasions = (items for share, items in OCCASIONS if chance() < share)
        yield sorted({item for items in occasions for item, share in items.items() if chance() < share}) or ["milk"]
