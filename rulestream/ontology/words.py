"""The content words of a name, in whatever style it is written."""

import re

MOST_WORDS = 20
"""Of one name. Each word of a rule's head is compared with each of its body."""

_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_NAMESPACE = re.compile(r"^(\w+://\S*[/#]|\w+:(?=\S))")
_WORD = re.compile(r"\b[^\W\d]{2,}\b")
_FUNCTION_WORD = re.compile(
    "an|the|and|or|not|of|in|on|at|to|by|for|from|with|as|into|onto|than|that|this|it|its|his|her|their"
    "|be|is|are|was|were|been|being|has|have|had|do|does|did|will|would|can|could|may|also"
)


def content_words(name: str) -> list[str]:
    """`hasCitizenship`, `place_of_birth` and "be the capital of" give citizenship; place, birth; and capital."""
    spaced = _BOUNDARY.sub(" ", _NAMESPACE.sub("", name)[: 30 * MOST_WORDS]).replace("_", " ").lower()
    return [word for word in dict.fromkeys(_WORD.findall(spaced)) if not _FUNCTION_WORD.fullmatch(word)][:MOST_WORDS]
