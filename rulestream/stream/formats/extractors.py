"""The documents that extractors write, as ours: CoreNLP's JSON, LangChain's graph documents, and lists of triples."""

from collections import Counter
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any, NotRequired

import orjson
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from rulestream.stream.formats.headings import PARTS, FactNames, node_name, node_type, standard_fields

Fields = dict[str, Any]

_FACT_LISTS = ("facts", "triples", "triplets", "relationships", "relations", "edges", "links", "triple_list")
_NODE_LISTS = ("nodes", "entities")


class _Triple(TypedDict):
    subject: str
    subjectSpan: NotRequired[tuple[int, int]]
    relation: str
    object: str
    objectSpan: NotRequired[tuple[int, int]]
    confidence: NotRequired[float]


class _EntityMention(TypedDict):
    text: str
    ner: str


class _Sentence(TypedDict, total=False):
    kbp: list[_Triple]
    openie: list[_Triple]
    entitymentions: list[_EntityMention]


class _CorefMention(TypedDict):
    text: str
    type: str
    sentNum: int
    startIndex: int
    endIndex: int


class _Annotation(TypedDict):
    sentences: list[_Sentence]
    corefs: NotRequired[dict[str, list[_CorefMention]]]


_CORENLP = TypeAdapter(_Annotation).validator


def holds_facts(record: Mapping[str, Any], names: FactNames) -> bool:
    """Whether this is a document, and not one fact."""
    return _is_corenlp(record) or _listed(record, names) is not None


def lacks_predicates(record: Any) -> bool:
    """Whether this is a graph whose edges have nothing but their ends, and numbers such as weights."""
    edges = (_listed(record, FactNames()) or [])[:100] if isinstance(record, dict) and "nodes" in record else []
    fields = [standard_fields(edge, FactNames()) for edge in edges if isinstance(edge, dict)]
    others = (value for some in fields for name, value in some.items() if name not in ("subject", "object"))
    return (
        bool(fields) and not any("predicate" in some for some in fields) and not any(isinstance(v, str) for v in others)
    )


def is_apoc_node(record: Any) -> bool:
    """APOC's JSON lines start with the nodes, which its relationships repeat."""
    return isinstance(record, Mapping) and record.get("type") == "node" and "labels" in record


def names_its_text(record: Mapping[str, Any]) -> bool:
    """Whether the facts are those of one text, and not a part of a graph."""
    return _is_corenlp(record) or any(record.get(name) for name in ("id", "document", "title", "source", "text"))


def standard_document(record: Fields, names: FactNames) -> Fields:
    """The record with its facts under `facts`, and with our names for their fields. Any other comes back as it is."""
    if _is_corenlp(record):
        return {"id": record.get("docId"), **record, "facts": list(_corenlp_facts(record))}
    if (listed := _listed(record, names)) is None:
        return record
    nodes = _nodes(record)
    facts = [_with_nodes(standard_fact(fact, names), nodes) for fact in listed]
    source = source if isinstance(source := record.get("source"), dict) else {}
    source = source.get("kwargs", source)  # as LangChain's `dumps` wraps it
    metadata = metadata if isinstance(metadata := source.get("metadata"), dict) else {}
    id = source.get("id") or metadata.get("id")
    return ({"id": id} if id else {}) | record | {"facts": facts}


def standard_fact(fact: Any, names: FactNames) -> Any:
    """A fact may be a list of its subject, predicate, object and any confidence."""
    if isinstance(fact, list | tuple) and len(fact) in (3, 4):
        return dict(zip((*PARTS, "confidence"), fact, strict=False))
    if not isinstance(fact, Mapping):
        return fact
    if fact.get("type") == "relationship" and "label" in fact:  # APOC's JSON
        fact = {name: value for name, value in fact.items() if name not in ("type", "id")}
    fields = standard_fields(fact, names)
    if fields.get("properties") in ({}, None):  # as LangChain writes on every relationship
        fields.pop("properties", None)
    return fields


def content_id(record: Fields) -> str:
    """An id for an extractor's document that has none. A new extraction from the same text replaces the last."""
    source = record.get("source")
    text = source.get("page_content") if isinstance(source, dict) else record.get("text")
    return sha256(orjson.dumps(text or record, default=str)).hexdigest()[:16]


def _listed(record: Mapping[str, Any], names: FactNames) -> list[Any] | None:
    """Paths through a list give a list for each part of a fact."""
    columns = {column: record.get(column) for column in names.columns.values()}
    if lists := [cells for cells in columns.values() if isinstance(cells, list)]:
        return [
            {column: cells[place] if isinstance(cells, list) else cells for column, cells in columns.items()}
            for place in range(min(map(len, lists)))
        ]
    found = (facts for name in _FACT_LISTS if isinstance(facts := record.get(name), list))
    return next((facts for facts in found if all(isinstance(fact, dict | list | tuple) for fact in facts[:1])), None)


def _nodes(record: Fields) -> dict[str, tuple[Any, Any]]:
    """The name and the type of each node, by its id or else by its place. A name that two share is of no use."""
    listed = next((nodes for name in _NODE_LISTS if isinstance(nodes := record.get(name), list)), [])
    nodes = {str(node.get("id", place)): node for place, node in enumerate(listed) if isinstance(node, dict)}
    names = {id: node_name(node) for id, node in nodes.items()}
    holders = Counter(map(str, names.values()))
    found = {id: (name if name and holders[str(name)] == 1 else id, node_type(nodes[id])) for id, name in names.items()}
    return {str(name): (name, type) for name, type in found.values()} | found


def _with_nodes(fact: Any, nodes: Mapping[str, tuple[Any, Any]]) -> Any:
    for end in ("subject", "object") if nodes and isinstance(fact, dict) else ():
        if node := nodes.get(str(fact.get(end))):
            fact[end], fact[f"{end}_type"] = node[0], fact.get(f"{end}_type") or node[1]
    return fact


def _is_corenlp(record: Mapping[str, Any]) -> bool:
    sentences = record.get("sentences")
    if not isinstance(sentences, list) or "facts" in record:
        return False
    return all(isinstance(first, dict) and "index" in first for first in sentences[:1]) and (
        bool(sentences) or "docId" in record
    )


def _corenlp_facts(record: Fields) -> Iterator[Fields]:
    """The triples of the annotators `kbp` and `openie`, with types from `ner` and names for pronouns from `coref`."""
    annotation = _CORENLP.validate_python(record)
    sentences = annotation["sentences"]
    if sentences and not any("kbp" in sentence or "openie" in sentence for sentence in sentences):
        raise ValueError("it has no triples, since CoreNLP ran without the annotator kbp or openie")
    types = {mention["text"]: mention["ner"] for one in sentences for mention in one.get("entitymentions", ())}
    referents = dict(_referents(annotation))
    for number, sentence in enumerate(sentences):
        for triple in (*sentence.get("kbp", ()), *sentence.get("openie", ())):
            fact = {"predicate": triple["relation"], "confidence": triple.get("confidence")}
            for end in ("subject", "object"):
                name = referents.get((number, triple.get(f"{end}Span"), triple[end]), triple[end])
                fact |= {end: name, f"{end}_type": types.get(name)}
            yield fact


def _referents(annotation: _Annotation) -> Iterator[tuple[tuple[int, tuple[int, int], str], str]]:
    """Each pronoun, with its sentence and its span, and the first name in its chain. Chains count both from 1."""
    for chain in annotation.get("corefs", {}).values():
        name = next((mention["text"] for mention in chain if mention["type"] == "PROPER"), None)
        for mention in chain:
            if name and mention["type"] == "PRONOMINAL":
                span = mention["startIndex"] - 1, mention["endIndex"] - 1
                yield (mention["sentNum"] - 1, span, mention["text"]), name
