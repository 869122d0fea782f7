"""What keeps an extracted fact from being stated as it stands: a denial, a pronoun or a verdict."""

import re
from collections.abc import Collection, Iterable

from rulestream.stream.facts import DENIED, Fact, with_confidence

MOST_NOTES = 10
LEAST_DENIAL = 0.5
"""A denial of less confidence says nothing either way."""

_TRUE = "1 1.0 t true y yes ok correct right ✓ ✔"
_FALSE = "0 0.0 f false n no incorrect wrong ✗ ✘"
_TRUTHS = {"": None, "?": None} | dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_WRITTEN_BY_PROGRAMS = {"", "?", "0", "0.0", "1", "1.0", "true", "false"}
_VERDICT_NAMES = re.compile(
    r"(is.?)?(.*verdict.*|(in)?correct|true|truth|false|right|wrong|ok|valid|label|judge?ment|accept(ed)?|answer)\W*"
)
# "Us", "me" and "my" are left out, since they are more often the codes of countries.
_WORDS = """he she it they we you him her them his hers its their theirs our your himself herself itself themselves
this that these those who whom whose which"""
PRONOUNS = frozenset([*_WORDS.split(), *_WORDS.title().split(), "I"])
_ALSO_CODES = ("it", "I")
_IN_WORDS = re.compile(r"[a-z]+|\S+ .*")


def truth_of(value: object, field: str) -> bool | None:
    """A truth as people type it, or None for a blank."""
    text = "" if value is None else str(value).strip().lower()
    if text not in _TRUTHS:
        raise ValueError(f"its {field} should be yes, no or blank, not {value!r:.100}")
    return _TRUTHS[text]


def looks_like_verdicts(column: str, cells: Iterable[str]) -> bool:
    """An extractor's flag is true, false or a digit, so a column of those must also have a name such as `correct`."""
    texts = [text for cell in cells if (text := cell.strip().lower())]
    truths = [text for text in texts if text in _TRUTHS or text == "x"]
    is_meant = _VERDICT_NAMES.fullmatch(column.lower()) or not _WRITTEN_BY_PROGRAMS.issuperset(truths)
    return bool(is_meant) and len(truths) > 0.9 * len(texts)


def refuse_answer(fields: Collection[str]) -> None:
    if "probability" in fields and ("exact" in fields or "stated" in fields):
        raise ValueError("it is a model's answer, with a probability but no verdict")


def as_claimed(fact: Fact, negated: object, notes: set[str]) -> Fact:
    """The fact as a denial if it is negated, and with no confidence if it is about a pronoun."""
    if _is_pronoun(fact[0], fact[3], fact[1]) or _is_pronoun(fact[2], fact[4], fact[1]):
        notes.add("Facts about pronouns such as 'he' are left out; resolve coreference in the extractor to keep them.")
        return with_confidence(fact, 0.0)
    if negated and truth_of(negated, "negated"):
        notes.add("Facts marked as negated are not stated, and count as evidence against.")
        return with_confidence(fact, DENIED if fact[5] is None or fact[5] >= LEAST_DENIAL else 0.0)
    return fact


def note_unread(fields: Iterable[str], notes: set[str]) -> None:
    for field in fields:
        if len(notes) < MOST_NOTES:
            hint = "; name it confidence if it is one" if field.lower() in ("score", "probability", "conf") else ""
            notes.add(f"Passed over the field {field!r:.100} of facts{hint}.")


def _is_pronoun(name: str, type: str | None, predicate: str) -> bool:
    """The novel `It` has a type other than a person's, and Italy's code comes under a predicate such as `iso_code`."""
    if name not in PRONOUNS or (type and not type.lower().startswith("per")):
        return False
    return name not in _ALSO_CODES or bool(_IN_WORDS.fullmatch(predicate))
