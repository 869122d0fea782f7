"""Verdicts, denials, pronouns, aliases, joins and labels, in both kinds of model."""

import random

import pytest

from rulestream import FactLearner, GraphLearner, Model
from rulestream.cli import build_app
from rulestream.errors import RulestreamError
from rulestream.ontology.phrases import variant_key

CITIZEN = "citizen_of(X, Y) :- born_in(X, Z), in(Z, Y)"


def fact(text, **more):
    return dict(zip(("subject", "predicate", "object"), text.split("|" if "|" in text else None), strict=True)) | more


def person(name, *, is_citizen=True):
    facts = [f"{name}|born_in|town {name}", f"town {name}|in|land {name}", f"{name}|citizen_of|land {name}"]
    return [fact(text) for text in facts[: 2 + is_citizen]]


PEOPLE = {f"p{n}": person(f"p{n}") for n in range(12)} | {"ada": person("ada", is_citizen=False)}
ADA = ("ada", "citizen_of", "land ada")


class Kind:
    """A model of documents or of one graph, that learns the same facts."""

    def __init__(self, format, folder):
        self.format, self.folder, self.model = format, folder, Model(folder / "m.db")
        self.is_graph = format == "triples"

    def records(self, documents):
        if self.is_graph:
            return [fact for facts in documents.values() for fact in facts]
        return [{"id": id, "facts": facts} for id, facts in documents.items()]

    def learn(self, documents, **settings):
        quick = {"weights": "confidence", "format": self.format} | ({"budget": 0.05} if self.is_graph else {})
        return self.model.learn(self.records(documents), **quick | settings)

    def judge(self, id, text, verdict):
        return self.model.learn([fact(text, verdict=verdict) | ({} if self.is_graph else {"document": id})])

    def found(self, **question):
        return {answer[1:4]: answer.probability for answer in self.model.query(**question)}

    def counts(self, rule=CITIZEN):
        [row] = [row for row in self.model.rules(all=True) if row["rule"] == rule]
        return row["count"], row["body_count"]

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return str(self.folder / name)


@pytest.fixture(params=["documents", "triples"])
def kind(request, tmp_path):
    return Kind(request.param, tmp_path)


def test_a_false_verdict_removes_a_stated_fact_and_what_follows_from_it(kind):
    kind.learn(PEOPLE)
    assert ADA in kind.found(subject="ada")
    kind.judge("ada", "ada|born_in|town ada", False)
    kind.learn({"ada": PEOPLE["ada"]})  # the extractor repeats its error
    assert not kind.found(subject="ada", stated=True)
    assert kind.counts() == (12, 12)
    kind.judge("ada", "ada|born_in|town ada", True)
    assert ADA in kind.found(subject="ada")
    assert kind.counts() == (12, 13)


def test_a_verdict_on_an_inferred_fact_settles_it(kind):
    kind.learn(PEOPLE)
    kind.judge("ada", "|".join(ADA), False)
    assert ADA not in kind.found(subject="ada") | kind.found(object="land ada")
    kind.judge("ada", "|".join(ADA), True)
    assert kind.found(subject="ada", stated=True)[ADA] == 1


def test_a_verdict_column_holds_verdicts_as_people_type_them(kind):
    kind.learn(PEOPLE)
    typed = {"p0": "FALSE", "p1": "no", "p2": "0", "p3": "", "p4": "yes", "p5": " Y ", "p6": "TRUE", "p7": "x"}
    rows = [["document", "subject", "predicate", "object", "verdict"]]
    rows += [[name, name, "born_in", f"town {name}", verdict] for name, verdict in typed.items()]
    sheet = "".join(",".join(row[kind.is_graph :]) + "\n" for row in rows)
    summary = kind.model.learn(kind.write("verdicts.csv", sheet))
    assert (summary.records, summary.rejected) == (6, 1)
    assert "1 row with nothing to learn from" in " ".join(summary.notes)
    assert kind.counts() == (9, 10)
    assert len(kind.found(stated=True, predicate="in")) == 13, "no document is replaced"
    kind.model.learn(kind.write("verdicts.csv", sheet.replace("FALSE", "y")))  # the same file, filled in further
    assert kind.counts() == (10, 11)


def test_answers_and_verdicts_under_another_heading_are_not_learned_as_facts(kind, capsys):
    kind.learn(PEOPLE)
    before, path = kind.found(stated=True), kind.model.path
    names, row = (
        ",".join(cells[kind.is_graph :]) for cells in (["document", "subject", "predicate", "object"], ["ada", *ADA])
    )
    sheets = [f"{names},{column}\n{row},{cell}\n" for column, cell in (("correct", 0), ("Ana's view", "no"))]
    sheets += [run(capsys, command, path, "--output", "csv") for command in ("query", "check")]
    sheets.append(run(capsys, "review", path, "--facts", "--output", "csv").replace("verdict", "correct"))
    for sheet in sheets:
        with pytest.raises(RulestreamError, match="no column 'verdict'"):
            kind.model.learn(file := kind.write("sheet.csv", sheet))
        assert kind.model.check(file)
    with pytest.raises(RulestreamError, match="a model's answer"):
        kind.model.learn(kind.records({"ada": list(kind.model.query().head())}))
    assert kind.found(stated=True) == before
    assert kind.model.learn(kind.write("facts.csv", f"{names},passive,sentence\n{row},False,0\n")).records == 1


def test_a_denial_is_evidence_against_and_an_unread_field_is_named(kind):
    denial = fact("|".join(ADA), negated=True, score=0.05)
    notes = " ".join(kind.learn(PEOPLE | {"ada": [*PEOPLE["ada"], denial]}).notes)
    assert "negated" in notes
    assert "'score'" in notes
    assert ADA not in kind.found(subject="ada", stated=True)
    assert kind.counts() == (12, 13)
    assert not kind.model.infer(kind.records({"bo": [*person("bo")[:2], person("bo")[2] | {"negated": "yes"}]}))
    kind.learn({"cy": [fact("cy likes tea", confidence=0.8), fact("cy likes tea", negated=True)]})
    assert kind.found(subject="cy", stated=True) == {("cy", "likes", "tea"): 0.4}


def test_pronouns_are_no_entities(kind):
    kept = [fact("It written_by King", subject_type="BOOK"), fact("Italy iso_code it"), fact("WHO in US")]
    dropped = [fact("He won medals"), fact("Ada|was born in|it"), fact("she per:title racer", subject_type="PERSON")]
    assert "pronouns" in " ".join(kind.learn({"d": kept + dropped}).notes)
    assert {subject for subject, _, _ in kind.found(stated=True)} == {"It", "Italy", "WHO"}
    [note] = kind.model.query(subject="she").notes
    assert note.startswith("The model has no entity 'she'")
    assert note.count("'she'") == 1


def test_aliases_apply_to_what_was_learned_before_and_to_questions(kind):
    kind.learn(PEOPLE | {"ada": [fact("A. L.|birthplace|town ada"), fact("Town|in|land ada")]})
    assert not kind.found(object="land ada")
    kind.model.learn(
        aliases=kind.write("a.csv", "alias,name\nA. L.,Ada L\nAda L,ada\nTown,town ada\nbirthplace,born_in\n")
    )
    assert list(kind.found(subject="A. L.")) == list(kind.found(subject="ada")) == [ADA]
    assert kind.counts() == (12, 13)
    kind.model.learn(aliases="none")
    assert kind.counts() == (12, 12)
    with pytest.raises(RulestreamError, match="alias of both"):
        kind.model.learn(aliases=kind.write("b.csv", "a,b\na,c\n"))


def test_an_alias_of_a_predicate_that_no_record_uses_serves_in_questions(kind):
    kind.learn(PEOPLE, aliases=kind.write("a.csv", "national,citizen_of\nbirthplace,born_in\n"))
    assert list(kind.found(subject="ada", predicate="national")) == [ADA]
    assert CITIZEN in kind.model.rules(if_="birthplace", then="national")["rule"]
    assert len(kind.model.check(predicate="national")) == 12
    assert kind.model.check([("ada", "national", "land ada")])[0].probability == kind.found(subject="ada")[ADA]
    assert "banned" not in " ".join(kind.model.learn(ban="national(X, Y) :- birthplace(X, Z), in(Z, Y)").notes)
    assert ADA not in kind.found(subject="ada")


def test_learn_tallies_verdicts_and_names_those_that_match_nothing(kind):
    assert "verdict" not in " ".join(kind.learn(PEOPLE, aliases=kind.write("a.csv", "Ada L,ada\n")).notes)
    rows = ["document,subject,predicate,object,verdict", "ada,Ada L,citizen_of,land ada,yes"]
    rows += ["p1,p1,born_in,town p1,no", "p2,p2,born_in,Town P2,yes", "p3,p3,born_inn,town p3,no", "p44,p4,in,p4,no"]
    sheet = "".join(f"{row.partition(',')[2] if kind.is_graph else row}\n" for row in rows)
    notes = " ".join(kind.model.learn(kind.write("verdicts.csv", sheet)).notes)
    assert "Took 5 verdicts: 2 true and 3 false." in notes
    assert f"{3 - kind.is_graph} of them name something" in notes
    assert "no entity 'Town P2'; did you mean 'town p2'" in notes
    assert "no predicate 'born_inn'; did you mean 'born_in'" in notes
    assert kind.is_graph or "no document 'p44'; did you mean 'p4'" in notes


def test_a_fact_that_a_verdict_settles_says_so(kind, capsys):
    kind.learn(PEOPLE | {"bo": [*person("bo")[:2], person("bo")[2] | {"negated": True}]})
    kind.judge("ada", "|".join(ADA), True)
    kind.judge("p1", "p1|citizen_of|land p1", False)
    claims = [(name, "citizen_of", f"land {name}") for name in ("ada", "p1", "p2", "bo")]
    said = [[why["verdict"] for why in row.because if "verdict" in why] for row in kind.model.check(claims)]
    assert said == [[True], [False], [], []]
    asked = kind.model.path, "--subject", "ada", "--predicate", "citizen_of"
    assert "verdict: true" in run(capsys, "check", *asked, "--output", "csv")
    assert "verdict: true" in run(capsys, "query", *asked, "--stated", "--explain")


def test_same_as_merges_entities_until_it_is_refuted(kind):
    facts = [fact("ada|born_in|Town"), fact("Town|owl:sameAs|town ada"), fact("town ada|in|land ada")]
    kind.learn(PEOPLE | {"ada": facts})
    assert list(kind.found(subject="ada")) == [ADA]
    assert kind.found(subject="Town", stated=True) == kind.found(subject="town ada", stated=True) != {}
    by_alias, by_name = kind.model.check([("ada", "born_in", "Town"), ("ada", "born_in", "town ada")])
    assert (by_alias.stated, by_alias.probability) == (True, by_name.probability)
    kind.judge("ada", "Town|owl:sameAs|town ada", False)
    assert not kind.found(subject="ada")


@pytest.mark.usefixtures("wordnet")
def test_only_predicates_that_mean_the_same_are_joined(kind):
    apart = """founded,found,finds,founds,bore,bored,felled,fell,wounded,wound,is married to,was married to,defeated
    was defeated,is not located in,will be located in,would have been located in,host,hosts,is located in,lives in"""
    apart = [phrase.strip() for phrase in apart.replace("\n", ",").split(",")]
    variants = {"are located in": "is located in", "has founded": "founded", "live in": "lives in"}
    phrases = [*apart, *apart, *variants]
    kind.learn({f"d{n}": [fact(f"s{n}|{phrase}|o{n}")] for n, phrase in enumerate(phrases)})
    found = {subject: predicate for subject, predicate, _ in kind.found(stated=True)}
    assert found == {f"s{n}": variants.get(phrase, phrase) for n, phrase in enumerate(phrases)}
    assert variant_key("bornIn") == "bornIn"


def test_a_retraction_reaches_every_spelling_of_its_fact(tmp_path):
    kind = Kind("triples", tmp_path)
    facts = ["a|is located in|b", "c|is located in|d", "e|are located in|f", "NYC|are located in|g", "h|sameAs|i"]
    kind.learn({"": map(fact, [*facts, "h|likes|j"])}, aliases=kind.write("a.csv", "NYC,New York\n"))
    kind.learn(
        {"": [fact(text, retracted=True) for text in ("e|is located in|f", "New York|is located in|g", "i likes j")]}
    )
    assert {subject for subject, _, _ in kind.found(stated=True)} == {"a", "c"}


def test_a_verdict_in_a_graph_lasts_as_long_as_a_triple_of_its_time():
    graph = GraphLearner(window="10d", weights="confidence", budget=0.05)
    graph.update([fact("a p b", time="2026-01-01"), fact("a p b", verdict=False), fact("a p b", time="2026-01-09")])
    assert not graph.query(stated=True)
    assert graph.update([fact("c p d", time="2026-01-12")]).query(subject="a", stated=True)


def test_counts_under_verdicts_and_joins_equal_those_of_the_corrected_documents():
    chance, stream, documents, refuted = random.Random(0), [], {}, {}
    spellings = {"is in": "is in", "are in": "is in", "knows": "knows"}
    for _ in range(150):
        id, facts = (
            f"d{chance.randrange(8)}",
            [(chance.choice("abc"), chance.choice(["is in", *spellings]), chance.choice("abc")) for _ in range(6)],
        )
        if (draw := chance.random()) < 0.3:
            documents[id] = facts
            stream.append({"id": id, "facts": [fact("|".join(names)) for names in facts]})
        elif draw < 0.35:
            documents.pop(id, None), refuted.pop(id, None)
            stream.append({"id": id, "retracted": True})
        else:
            refuted.setdefault(id, set()).add((facts[0][0], spellings[facts[0][1]], facts[0][2]))
            stream.append(fact("|".join(facts[0]), document=id, verdict=False))
    learner, expected = FactLearner(weights="confidence", min_count=1), FactLearner(weights="confidence", min_count=1)
    for start in range(0, len(stream), 7):
        learner.update(stream[start : start + 7]).rules()
    for id, facts in documents.items():
        kept = {(s, spellings[p], o) for s, p, o in facts} - refuted.get(id, set())
        expected.update({"id": id, "facts": [fact("|".join(names)) for names in kept]})
    assert list(learner.rules()["rule"]) == list(expected.rules()["rule"]) != []
    assert list(learner.rules()["count"]) == list(expected.rules()["count"])


def test_labels_are_shown_and_looked_up(kind, capsys):
    labels = "citizen_of,is a national of\nborn_in,birthplace\nada,Ada Lovelace\n"
    kind.learn(PEOPLE, labels=kind.write("labels.csv", labels))
    [row] = kind.model.query(subject="ada lovelace", predicate="Is a national of", explain=True).head()
    assert (row["predicate"], row["predicate_label"]) == ("citizen_of", "is a national of")
    assert set(kind.model.rules(then="is a national of")["head"]) == {"citizen_of"}
    printed = run(capsys, "rules", kind.model.path) + run(capsys, "query", kind.model.path, "--explain")
    assert "'is a national of'(X, Y) :- birthplace(X, Z), in(Z, Y)" in printed
    assert "birthplace(Ada Lovelace, town ada)  stated" in printed
    assert "born_in" not in printed
    assert "is a national of" in kind.model.report()


def run(capsys, *arguments):
    assert not build_app()(list(map(str, arguments)), exit_on_error=False, result_action="return_value")
    return capsys.readouterr().out


def test_shards_combine_under_the_joins_of_their_whole_stream(tmp_path):
    spellings = ["is based in"] * 3 + ["are based in"] * 2
    documents = [{"id": n, "facts": [fact(f"NY|{name}|b"), fact("b|has|New York")]} for n, name in enumerate(spellings)]
    (aliases := tmp_path / "aliases.csv").write_text("NY,New York\n")
    for name, some in {"one": documents[:2], "other": documents[2:], "whole": documents}.items():
        Model(tmp_path / name).learn(some, weights="confidence", aliases=str(aliases))
    Model(tmp_path / "both").combine([tmp_path / "one", tmp_path / "other"])
    combined, whole = (Model(tmp_path / name).rules(all=True) for name in ("both", "whole"))
    assert combined["rule"] == whole["rule"]
    assert list(combined["count"]) == list(whole["count"]) == [5, 5]
