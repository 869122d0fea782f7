"""What the API takes and gives, as JSON Schema for the OpenAPI page.

A row may have further fields, which depend on the kind of model and on the options.
"""

from typing import Any

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
COUNT: Schema = {"type": "integer"}
FLAG: Schema = {"type": "boolean"}
NAMES: Schema = {"type": "array", "items": TEXT}
MEASURE: Schema = {
    "anyOf": [{"type": ["number", "null"]}, {"enum": ["inf", "-inf"]}],
    "description": "Null if it is undefined. JSON has no infinity, so that is text.",
}


def _object(required: str = "", **fields_by_type: str) -> Schema:
    """An object with these fields, which are given as words under the name of their type."""
    types = {"text": TEXT, "counts": COUNT, "flags": FLAG, "names": NAMES, "measures": MEASURE}
    types |= {"text_or_null": {"type": ["string", "null"]}, "proof": _PROOF, "objects": {"type": "object"}}
    properties = {name: types[kind] for kind, names in fields_by_type.items() for name in names.split()}
    return {"type": "object", "properties": properties, "required": required.split()}


def _list(*rows: Schema) -> Schema:
    return {"type": "array", "items": {"anyOf": list(rows)} if len(rows) > 1 else rows[0]}


_REASON: Schema = {
    "type": "object",
    "required": ["rule", "facts"],
    "properties": {
        "rule": TEXT,
        "weight": MEASURE,
        "against": TEXT | {"description": "The kind of constraint, if this reason speaks against the fact."},
        "facts": _list({"type": "object", "description": "A premise. An inferred one has its own `because`."}),
    },
}
_PROOF = _list(_REASON)
_RULE_MEASURES = "support confidence lift leverage importance"

RULES = _list(
    _object(
        "if then count confidence",
        names="if then also",
        counts="count similar matches",
        measures=f"{_RULE_MEASURES} value delay probability weight influence relative_risk rest_confidence",
        text="under effect differs",
        flags="negated",
    )
    | {"title": "An association, sequential or class rule"},
    _object(
        "rule head weight",
        text="rule head",
        counts="count body_count",
        measures="confidence wordnet weight documents",
        flags="sampled",
    )
    | {"title": "A first-order rule"},
    _object("constraint kind", text="constraint kind predicate", counts="cases exceptions", flags="declared")
    | {"title": "A constraint"},
    _object("then rules", names="then best_if", counts="rules", measures="share mean_confidence mean_lift")
    | {"title": "A row of the summary"},
)
ITEMSETS = _list(_object("items count support", names="items", counts="count", measures="support"))
CHANGES = _list(
    _object(
        "change if then",
        text="change under",
        names="if then also",
        counts="similar",
        measures="confidence_before confidence_now support_before support_now p_value",
    )
)
SEGMENTS = _list(
    _object("segment baskets", text="segment", counts="baskets", measures="share mean_items revenue"),
    _object(
        "differs if then",
        text="differs",
        names="if then also",
        measures="confidence rest_confidence support rest_support p_value",
    ),
)
RECOMMENDATIONS = _list(_object("item", text="item", counts="query", measures="score confidence lift"))
PREDICTIONS = _list(
    _object("row probability", counts="row", names="key", measures="probability", flags="positive", objects="unseen")
)
_FACT = _object(
    "subject predicate object probability",
    text="subject predicate object",
    text_or_null="document",
    measures="probability conditional_probability",
    flags="exact stated",
    proof="because",
)
FACTS = _list(_FACT)
REVIEWS = _list(
    _object(text="subject predicate object because", text_or_null="document verdict", measures="probability gain")
)
SCORES = _list({"type": "object", "description": "Scores by name, such as `hit_rate`, `f1` or `mrr`."})
REJECTS = _list(_object("source reason", text="source reason"))
STATUS = _object(
    "kind records window_records pending settings positions",
    text="kind",
    counts="records window_records rejected pending unapplied",
    objects="settings positions",
)
FIGURES = _object("model publication", text="model written publication", counts="window_records")
VERIFIED = _object("detail", text="detail")
ALIVE = _object("alive", flags="alive")
READY = _object("ready troubles", flags="ready", names="troubles")

BASKETS_EXAMPLE = [["pasta"], ["bread", "butter"]]
RECORD_EXAMPLE = {"plan": "trial", "months": 3, "support_calls": 5, "age": 40}
TRIPLE_EXAMPLE = {"subject": "Ann", "predicate": "born_in", "object": "Leeds"}
DOCUMENT_EXAMPLE = {"id": "example", "facts": [TRIPLE_EXAMPLE]}

_REFUSALS = {
    400: "The request is wrong.",
    401: "The token is missing or wrong.",
    403: "The server has no token, and so answers only on loopback.",
    409: "This model cannot answer: it is of another kind, or has yet to learn what is asked.",
    413: "The request is past a limit.",
    503: "The file cannot be read, the server is busy, or the request was stopped.",
}
ROW_HEADERS = {
    "X-Total-Count": {"description": "How many rows there are without the limit.", "schema": COUNT},
    "X-Notes": {"description": "The command's notes on what it left out, as a JSON list.", "schema": TEXT},
}


def answer(schema: Schema, description: str = "The answer.", media_type: str = "application/json") -> Schema:
    headers = ROW_HEADERS if schema.get("type") == "array" else {}
    return {"description": description, "content": {media_type: {"schema": schema}}, "headers": headers}


def refusals() -> dict[int | str, Schema]:
    return {status: answer(_object("detail", text="detail"), why) for status, why in _REFUSALS.items()}


def body(example: object) -> Schema:
    content = {"application/json": {"schema": {"type": ["object", "array"]}, "example": example}}
    description = "A record as a Kafka message holds it, or a list of them."
    return {"requestBody": {"description": description, "required": True, "content": content}}
