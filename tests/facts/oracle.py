"""Small documents, and their counts by brute force."""

from collections import Counter
from itertools import permutations, product
from random import Random

from rulestream import FactLearner
from rulestream.rules.relational.rules import Role, Step
from rulestream.stream.formats.documents import DocumentFormat
from rulestream.stream.settings import InputSettings


def fact(text, confidence=None, **types):
    """From "subject predicate object"."""
    triple = dict(zip(("subject", "predicate", "object"), text.split(), strict=True))
    return triple | types | ({} if confidence is None else {"confidence": confidence})


def document(id, *facts, **fields):
    return {"id": id, "facts": [fact(text) if isinstance(text, str) else text for text in facts], **fields}


def random_documents(seed, count=12, predicates="pqr", entities="abcde"):
    random = Random(seed)
    for number in range(count):
        types = {entity: random.choice(["T", "U", None]) for entity in entities}
        ends = [random.choices(entities, k=2) for _ in range(random.randrange(9))]
        facts = [
            fact(f"{s} {random.choice(predicates)} {o}", subject_type=types[s], object_type=types[o]) for s, o in ends
        ]
        yield document(f"d{number}", *facts)


def learned(documents, **options):
    learner = FactLearner(**options)
    learner.update(documents)
    return learner


def with_rules(text, **options):
    learner = FactLearner(**options)
    learner.import_rules(text)
    return learner


def probabilities(answers):
    return {f"{a.subject} {a.predicate} {a.object}": a.probability for a in answers}


def counted(learner):
    rules = learner.program.rules
    return {rule[:4]: rule.counts for rule in map(rules.rule, range(len(rules)))}


def brute_force(documents, predicates="pqr"):
    bodies, rules = Counter(), Counter()
    steps = [Step(*step) for step in product(predicates, (False, True))]
    for facts in (document["facts"] for document in documents):
        stated = {(f["subject"], f["predicate"], f["object"]) for f in facts}
        types = {f[end]: f.get(f"{end}_type") for f in facts for end in ("subject", "object")}

        def leads(start, step, end, stated=stated):
            return ((end, step.predicate, start) if step.backwards else (start, step.predicate, end)) in stated

        for (x, y), head in product(permutations(types, 2), predicates):
            others = types.keys() - {x, y}
            paths = [(step,) for step in steps if leads(x, step, y) and step != Step(head)]
            paths += [
                (a, b) for a, b in product(steps, steps) if any(leads(x, a, z) and leads(z, b, y) for z in others)
            ]
            for path in paths:
                untyped = (None,) * (len(path) + 1)
                forms = [(untyped, ())]
                if types[x] and types[y]:
                    forms.append(((types[x], *untyped[2:], types[y]), ()))
                for entity, role in ((x, Role(Step(head), False)), (y, Role(Step(head, True), True))):
                    if any(leads(entity, role.step, other) for other in others):
                        forms.append((untyped, (role,)))
                for form in forms:
                    bodies[head, path, *form] += 1
                    rules[head, path, *form] += (x, head, y) in stated
    return {rule: (count, bodies[rule]) for rule, count in rules.items() if count}


def changes(messages, window=None):
    return list(map(DocumentFormat(InputSettings(window=str(window or "all"))).from_value, messages))
