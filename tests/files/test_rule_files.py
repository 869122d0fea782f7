"""Rules as AnyBURL applies them, and as AMIE writes them."""

import pytest

from rulestream.rules.relational.parsing import parse
from rulestream.rules.relational.syntax import anyburl_lines, rule_text

HEADER = (
    "Rule\tHead Coverage\tStandard Confidence\tPca Confidence\tSupport\tBody Size\tPca Body Size\tFunctional Variable\n"
)
CITIZEN = "citizen_of(X, Y) :- born_in(X, Z), in(Z, Y)"


def test_anyburl_gets_names_as_they_are_and_counts_that_give_our_weights():
    """It takes correct / (predicted + 5), and a tenth of that for a body that ends in a free variable."""
    text = """0.9::'http://e.org/p%20q'(X, Y) :- q(X, Z), r(Y, Z).
        0.5::p(X, 'http://e.org/Paris_(Texas),_US') :- q(X, 'a:b').
        0.3::p(c1, Y) :- q(Y, Z).
        0.2::p(X, Y) :- q(X, Y), person(X)."""
    rules = parse(text, shared=True).rules
    *applied, typed = lines = list(anyburl_lines(rules))
    cells = [line.split("\t") for line in applied]
    assert [rule for *_, rule in cells] == [
        "http://e.org/p%20q(X,Y) <= q(X,A), r(Y,A)",
        "p(X,http://e.org/Paris_(Texas),_US) <= q(X,a:b)",
        "p(c1,Y) <= q(Y,A)",
    ]
    assert [int(correct) / (int(predicted) + 5) for predicted, correct, *_ in cells] == [0.9, 0.5, 3.0]
    assert typed.startswith("#")
    assert parse("\n".join(lines), shared=True).rules == rules


@pytest.mark.parametrize(
    ("text", "rule", "weight", "counts"),
    [
        ("Rule\tPCA Confidence\n?a  born_in  ?f  ?f  in  ?b   => ?a  citizen_of  ?b\t1\n", CITIZEN, 1, (0, 0)),
        (
            f"Using HeadCoverage\n{HEADER}"
            "?f <in> ?b  ?a <born_in> ?f => ?a <citizen_of> ?b\t1\t0,7\t0,875\t7\t10\t8\t?a\nMining done",
            CITIZEN,
            0.875,
            (7, 10),
        ),
        ("born_in(?a,?f) in(?f,?b) => citizen_of(?a,?b)\t0.5\t0.25\t-1.0\t1\t4\n", CITIZEN, 0.25, (1, 4)),
        (
            "?a  lives in  New York   => ?a  speaks  <English>\t1\t1\t0.5\n",
            "speaks(X, 'English') :- 'lives in'(X, 'New York')",
            0.5,
            (0, 0),
        ),
    ],
)
def test_amies_rules_import(text, rule, weight, counts):
    parsed = parse(text, shared=True)
    assert ([(rule_text(one), one.weight, one.counts) for one in parsed.rules], parsed.problems) == (
        [(rule, weight, counts)],
        {},
    )


def test_an_amie_rule_that_is_no_path_is_left_out_with_its_line():
    parsed = parse(f"{HEADER}?a  p  ?b  ?a  q  ?b   => ?a  r  ?b\t1\t1\t1\n?b  p  ?a   => ?a  r  ?b\t1\t1\t1\n")
    assert (len(parsed.rules), list(parsed.problems)) == (1, [2])
