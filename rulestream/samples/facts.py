"""Made-up news, as an extractor would report it: what goes without saying is often left out."""

from collections.abc import Iterator
from random import Random
from typing import Any

_PLACES = {"Lisbon": "Portugal", "Nairobi": "Kenya", "Lima": "Peru", "Oslo": "Norway", "Hanoi": "Vietnam"}
_PEOPLE = ["Ana Reis", "Ben Okoro", "Carla Vega", "Dag Lund", "Emi Tran", "Femi Cole", "Gita Rao", "Hugo Paz"]
_COMPANIES = ["Brightwater", "Northwind Rail", "Kestrel Air", "Solano Foods"]
_TYPES = {
    "led_by": ("nation", "person"),
    "citizen_of": ("person", "nation"),
    "born_in": ("person", "city"),
    "located_in": ("city", "nation"),
    "chief_of": ("person", "company"),
    "employs": ("company", "person"),
}


def _fact(subject: str, predicate: str, object: str) -> dict[str, str]:
    subject_type, object_type = _TYPES[predicate]
    triple = {"subject": subject, "predicate": predicate, "object": object}
    return triple | {"subject_type": subject_type, "object_type": object_type}


def news(count: int = 300) -> Iterator[dict[str, Any]]:
    random = Random(0)
    for number in range(count):
        leader, chief, worker = random.sample(_PEOPLE, 3)
        (city, nation), company = random.choice(list(_PLACES.items())), random.choice(_COMPANIES)
        home = random.choice(list(_PLACES.values()))
        # Each story has what it is about, and then what it states only some of the time.
        about, implied, chance = random.choice(
            [
                ([(nation, "led_by", leader)], (leader, "citizen_of", nation), 0.6),
                ([(worker, "born_in", city), (city, "located_in", nation)], (worker, "citizen_of", nation), 0.5),
                ([(chief, "chief_of", company)], (company, "employs", chief), 0.6),
                ([(worker, "citizen_of", nation)], (city, "located_in", nation), 0.9),
                ([(worker, "born_in", city), (company, "employs", worker)], (worker, "citizen_of", home), 0.9),
            ]
        )
        facts = [*about, implied] if random.random() < chance else about
        yield {"id": f"story-{number}", "facts": [_fact(*fact) for fact in facts]}


TODAY = {
    "id": "today",
    "facts": [
        _fact("Ghana", "led_by", "Ama Mensah"),
        _fact("Ivo Novak", "born_in", "Split") | {"confidence": 0.9},
        _fact("Split", "located_in", "Croatia"),
    ],
}
