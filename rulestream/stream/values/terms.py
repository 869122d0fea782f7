"""The names of RDF that the readers and the models share."""

from rulestream.ontology.declared import OWL, RDF, RDFS

XSD = "http://www.w3.org/2001/XMLSchema#"
KNOWN_PREFIXES = {
    "rdf": RDF,
    "rdfs": RDFS,
    "owl": OWL,
    "xsd": XSD,
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "dcterms": "http://purl.org/dc/terms/",
    "schema": "http://schema.org/",
    "dbo": "http://dbpedia.org/ontology/",
    "dbr": "http://dbpedia.org/resource/",
    "wd": "http://www.wikidata.org/entity/",
    "wdt": "http://www.wikidata.org/prop/direct/",
}
NODE_LABEL, NODE_NAME = "rdf:type", "rdfs:label"
"""The predicates for the labels and the name of a node of Neo4j."""
LABEL_PREDICATES = (
    f"{RDFS}label",
    NODE_NAME,
    f"{KNOWN_PREFIXES['skos']}prefLabel",
    f"{KNOWN_PREFIXES['foaf']}name",
    f"{KNOWN_PREFIXES['schema']}name",
    "https://schema.org/name",
)
"""The likelier come first."""


def is_literal_form(type: str) -> bool:
    """A literal has its language or datatype in the place of a type, as in `@en` or `^^` and an IRI."""
    return type.startswith(("@", "^^"))
