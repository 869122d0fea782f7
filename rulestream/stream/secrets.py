"""A password or token, given outright or in a file."""

import re
from pathlib import Path

from rulestream.errors import UsageError


def secret(given: str | None, file: Path | None) -> str | None:
    if not file:
        if given and re.search("[\ud800-\udfff]", given):  # how Python keeps the bytes that it could not decode
            raise UsageError("a password or token must be UTF-8 text")
        return given or None
    try:
        text = file.read_text("utf-8-sig").strip("\r\n")
    except (OSError, UnicodeError) as error:  # the second would quote the secret
        raise UsageError(f"cannot read {file}: {getattr(error, 'strerror', 'it is not UTF-8 text')}") from None
    if not text:
        raise UsageError(f"{file} should hold a secret, and is empty")
    return text
