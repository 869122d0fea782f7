"""The text that the fuzz tests make up, and how they hand it to the product."""

from cyclopts import CycloptsError
from hypothesis import strategies as st

from rulestream import AssociationLearner, RulestreamError
from rulestream.models.settings import Settings
from rulestream.stream.batches import Baskets

NASTY = ["", " ", "\0", "\n", "é", "٣", "²", "\udcff", "nan", "inf", "1e999", "9" * 25, "9" * 400, "-", "."]
NUMBERS = ["0", "1", "07", "12", "234", ",", ".", "e", "+", "$", "%", "(", ")", "−", "'", "\xa0"]
TIMES = [
    "2026",
    "0001",
    "9999",
    "03",
    "31",
    "12",
    "-",
    "/",
    ":",
    "T",
    "Z",
    "+",
    " ",
    "Mar",
    "pm",
    "CST",
    "-01-01",
    "+23:59",
]


def spelt(*pieces, most=8):
    """Text of a grammar's own pieces, which gets further into a parser than random letters do."""
    piece = st.sampled_from(pieces)
    return st.lists(piece | piece | piece | st.sampled_from(NASTY), max_size=most).map("".join)


def attempt(action, valid=False):
    """The result, or None for a refusal, which valid input must not get."""
    try:
        return action()
    except (RulestreamError, CycloptsError):
        if valid:
            raise
        return None


def learned(batch, learner=None):
    if isinstance(batch, Baskets):
        (learner := learner or AssociationLearner(min_count=1)).add(batch)
        assert all(row["count"] <= len(batch) for row in learner.itemsets())


def format_of(name, **options):
    keyed = {"key": ["k"], "item": "i", "time": "t"} if name in ("long", "events", "sequences") else {}
    return Settings(format=name, **keyed | options).new_format()


def written(path, text):
    path.write_bytes(text.encode(errors="surrogateescape"))
    return str(path)
