"""Made-up customers of a phone company, a few of whom leave."""

from collections.abc import Iterator
from random import Random


def customers(count: int = 2000) -> Iterator[dict[str, str | int]]:
    random = Random(0)
    for _ in range(count):
        plan, months, calls = random.choice(["basic", "family", "trial"]), random.randint(1, 60), random.randint(0, 6)
        at_risk = (calls >= 5 and plan != "family") or (plan == "trial" and months <= 6)
        churn = "yes" if random.random() < (0.8 if at_risk else 0.02) else "no"
        yield {"plan": plan, "months": months, "support_calls": calls, "age": random.randint(18, 80), "churn": churn}
