"""Made-up shops in which the only items that go together are those of the planted bundles."""

import numpy as np

SIZES = {
    "lognormal": lambda rng, n: np.ceil(rng.lognormal(1.5, 1, n)),
    "pareto": lambda rng, n: np.ceil(2 * (1 + rng.pareto(1.2, n))),
    "geometric": lambda rng, n: rng.geometric(0.2, n),
    "two kinds of trip": lambda rng, n: np.where(rng.random(n) < 0.8, 2, 30),
    "one to three": lambda rng, n: rng.integers(1, 4, n),
    "all of five": lambda rng, n: np.full(n, 5),
}


def shop(seed, sizes="lognormal", baskets=20_000, items=500, skew=0.9, bundles=0, rate=0.008, lengths=(2, 3, 4, 5)):
    """The baskets and the bundles. Popularity follows Zipf's law, and some items are bought mainly on large trips."""
    rng = np.random.default_rng(seed)
    wanted = np.minimum(SIZES[sizes](rng, baskets), items // 2).astype(int)
    popularity, liking_for_large = -skew * np.log(np.arange(1, items + 1)), rng.normal(0, 0.3, items)
    weights = popularity + np.log(wanted)[:, None] * liking_for_large
    drawn = np.argsort(rng.gumbel(size=(baskets, items)) + weights)[:, ::-1]  # draws without replacement
    contents = [row[:size].tolist() for row, size in zip(drawn, wanted, strict=True)]
    pool, planted = iter(rng.permutation(items).tolist()), []
    for number in range(bundles):
        planted.append(bundle := [next(pool) for _ in range(lengths[number % len(lengths)])])
        for basket in np.flatnonzero(rng.random(baskets) < rate * rng.uniform(0.5, 1.5)):
            contents[basket] = bundle + contents[basket][len(bundle) :]
    return [[f"i{item}" for item in basket] for basket in contents], [{f"i{i}" for i in items} for items in planted]


def rows_of(rules, bundles):
    """For each row, the number of the bundle that holds all its items, or None."""
    items = [{*rule["if"], *rule["then"]} for rule in rules]
    return [next((number for number, bundle in enumerate(bundles) if row <= bundle), None) for row in items]
