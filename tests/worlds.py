"""Small worlds whose truth is known, as parts that share no entity, and what an extractor would state of them."""

from itertools import permutations, product
from random import Random


def company(random, name):
    """Everything follows from who works in which team, but for mentors and for the few who leave."""
    facts, offices = set(), [f"{name}office{n}" for n in range(3)]
    for team in (f"{name}team{n}" for n in range(random.randint(2, 4))):
        office, (boss, *others) = random.choice(offices), [f"{team}person{n}" for n in range(random.randint(3, 5))]
        facts |= {(team, "housed_in", office), (boss, "leads", team)}
        for person in [boss, *others]:
            facts |= {(person, "member_of", team), (team, "has_member", person)}
            facts.add((person, "sits_in", office if random.random() < 0.8 else random.choice(offices)))
        for person in others:
            facts.add((person, "reports_to", boss))
            if random.random() < 0.25:
                facts.add((person, "mentored_by", boss))
    return facts


def library(random, name):
    """Books have one language and publisher, but any number of authors and citations."""
    languages = [f"{name}language{n}" for n in range(3)]
    native = {f"{name}author{n}": random.choice(languages) for n in range(7)}
    house = {author: f"{name}publisher{random.randrange(3)}" for author in native}
    facts, books = {(author, "native_language", language) for author, language in native.items()}, []
    for book in (f"{name}book{n}" for n in range(random.randint(6, 12))):
        authors = random.sample(list(native), random.choice([1, 1, 2, 3]))
        facts |= {fact for author in authors for fact in ((author, "wrote", book), (book, "written_by", author))}
        facts |= {(one, "coauthor", other) for one, other in permutations(authors, 2)}
        facts.add((book, "written_in", native[authors[0]] if random.random() < 0.9 else random.choice(languages)))
        facts.add((book, "published_by", house[authors[0] if random.random() < 0.7 else random.choice(list(house))]))
        facts |= {(book, "cites", earlier) for earlier in books if random.random() < 0.15}
        books.append(book)
    return facts


def league(random, name):
    """Most predicates are matters of chance: friendship is returned three times in four, and few players are hurt."""
    city = {f"{name}club{n}": f"{name}city{n % 2}" for n in range(3)}
    club = {f"{name}player{n}": random.choice(list(city)) for n in range(10)}
    facts = {(one, "based_in", place) for one, place in city.items()}
    for player, own in club.items():
        facts |= {(player, "plays_for", own), (own, "fields", player)}
        if random.random() < 0.3:
            facts.add((player, "injured_in", city[own]))
        if random.random() < 0.4:
            facts.add((player, "supports", own if random.random() < 0.6 else random.choice(list(city))))
    for one, other in permutations(club, 2):
        if one < other and random.random() < (0.4 if club[one] == club[other] else 0.05):
            facts |= {pair for pair in ((one, "likes", other), (other, "likes", one)) if random.random() < 0.75}
    return facts


def biography(random, name):
    """Like text: most entities are mentioned once, and few facts follow from others."""
    facts, people = set(), [f"{name}person{n}" for n in range(2)]
    if random.random() < 0.6:
        facts |= {(one, "spouse", other) for one, other in permutations(people)}
    for person in people:
        town, country, school = (f"{person}{sort}" for sort in ("town", "country", "school"))
        facts |= {(person, "born_on", f"{person}day"), (person, "born_in", town), (town, "located_in", country)}
        facts |= {(person, "occupation", f"{person}job{n}") for n in range(random.randint(1, 2))}
        facts |= {(person, "won", f"{person}prize{n}") for n in range(random.randint(0, 2))}
        facts.add((person, "citizen_of", country if random.random() < 0.85 else f"{person}abroad"))
        if random.random() < 0.4:
            facts.add((person, "died_in", town if random.random() < 0.5 else f"{person}elsewhere"))
        if random.random() < 0.5:
            facts |= {(person, "studied_at", school), (school, "alumnus", person)}
            facts |= {(person, "taught_at", school)} if random.random() < 0.3 else set()
    return facts


def shop(random, name):
    """No rule always holds, and there is nothing that every shopper or product has."""
    facts = set()
    for shopper, item in product(range(10), range(12)):
        interest = random.random()
        for predicate, below, chance in (("viewed", 0.2, 0.9), ("bought", 0.1, 0.8), ("reviewed", 0.05, 1)):
            if interest < below and random.random() < chance:
                facts.add((f"{name}shopper{shopper}", predicate, f"{name}item{item}"))
    return facts


def clan(random, name):
    """A small, dense graph. Each pair of people has one term of kinship, which mostly follows from their sections."""
    term = {pair: random.randrange(12) for pair in product(range(6), repeat=2)}
    return {
        (f"{name}{a}", f"term{term[a % 6, b % 6] if random.random() < 0.9 else random.randrange(12)}", f"{name}{b}")
        for a, b in permutations(range(48), 2)
    }


def extracted(world, parts, hidden, wrong=0.0, seed=0):
    """The true facts and the stated ones of each part. A wrong fact has the object of another of its predicate."""
    random, truth, stated = Random(seed), [], []
    for number in range(parts):
        truth.append(facts := sorted(world(random, f"part{number}_")))
        errors = {
            (subject, predicate, random.choice([fact[2] for fact in facts if fact[1] == predicate]))
            for subject, predicate, _ in facts
            if random.random() < wrong
        }
        errors = {fact for fact in errors - set(facts) if fact[0] != fact[2]}
        stated.append(sorted(errors.union(fact for fact in facts if random.random() >= hidden)))
    return truth, stated


def skill(probabilities, truth, stated):
    """The squared error saved over silence, as a share of the most possible; with nothing missing, per stated fact."""
    truth, stated = ({fact for part in parts for fact in part} for parts in (truth, stated))
    saved = sum((fact in truth) - (p - (fact in truth)) ** 2 for fact, p in probabilities.items() if fact not in stated)
    return saved / len(truth - stated or stated)
