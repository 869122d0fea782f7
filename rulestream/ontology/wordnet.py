"""WordNet's files in the user's cache: setting them up, and looking words up through NLTK."""

import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import deque
from contextlib import redirect_stderr
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any, TypeAlias

import orjson
from platformdirs import user_cache_path

from rulestream.errors import RulestreamError

Ancestors: TypeAlias = dict[str, tuple[int, int]]
"""For each synset at or above a sense of a word: its depth, and the fewest steps up to it."""

REMEDY = "`rulestream wordnet` sets it up"
_LEXICOGRAPHER_FILES = 45


def folder() -> Path:
    return user_cache_path("rulestream") / "wordnet"


def is_set_up() -> bool:
    return os.path.isdir(folder())  # noqa: PTH112 - Path.is_dir raises if the home cannot be read


def set_up() -> None:
    """Unpack Debian's package where apt has it, else NLTK's download. The folder appears whole or not at all."""
    folder().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder().parent) as scratch:
        unpacked = _from_apt(Path(scratch)) or _from_nltk(Path(scratch))
        if unpacked is None:
            raise RulestreamError(
                "neither apt nor NLTK could download WordNet; check the network, "
                f"or copy NLTK's corpora/wordnet folder to {folder()}"
            )
        unpacked.rename(folder())


def _from_apt(scratch: Path) -> Path | None:
    # Package lists of its own need no root, and a fresh machine has none.
    apt = 'apt-get -o Dir::State::lists="$PWD/lists" -o Dir::Cache="$PWD"'
    script = f"mkdir lists; {apt} update; {apt} download wordnet-base && dpkg-deb --extract wordnet-base_*.deb ."
    if subprocess.run(script, shell=True, cwd=scratch, capture_output=True).returncode:
        return None
    unpacked = scratch / "usr/share/wordnet"
    # NLTK insists on this table of topics, which Debian leaves out and nothing here uses.
    (unpacked / "lexnames").write_text("".join(f"{number} topic{number} 0\n" for number in range(_LEXICOGRAPHER_FILES)))
    return unpacked


def _from_nltk(scratch: Path) -> Path | None:
    import nltk

    with redirect_stderr(StringIO()) as errors:
        if not nltk.download("wordnet", str(scratch), quiet=True, print_error_to=errors):
            return None
    shutil.unpack_archive(scratch / "corpora/wordnet.zip", scratch)
    return scratch / "wordnet"


@cache
def reader() -> Any:
    import nltk
    from nltk.corpus.reader import WordNetCorpusReader

    class English(WordNetCorpusReader):  # type: ignore[misc]
        def map_wn(self, version: str = "wordnet") -> None:
            """Only other languages need the mapping, and it wants a second copy of WordNet."""

        def open(self, file: str) -> Any:
            """NLTK's own line reader would double the time that loading takes."""
            return (folder() / file).open(encoding="utf-8") if file.startswith("index.") else super().open(file)

    nltk.data.path.append(str(folder()))
    with warnings.catch_warnings(action="ignore"):
        return English(str(folder()), None)


def ancestors(word: str) -> Ancestors:
    """Over all the senses of all the word's lemmas. Verbs share a root above their many tops, as in NLTK."""
    found: Ancestors = {}
    queue = deque((sense, 0) for sense in reader().synsets(word))
    while queue:
        synset, steps = queue.popleft()
        if synset.name() not in found:
            is_verb = synset.pos() == "v"
            found[synset.name()] = synset.max_depth() + 1 + is_verb, steps
            parents = synset.hypernyms() + synset.instance_hypernyms()
            queue.extend((parent, steps + 1) for parent in parents)
            if is_verb and not parents:
                found.setdefault("verb", (1, steps + 1))
    return found


def ancestors_in_subprocess(words: list[str]) -> dict[str, Ancestors]:
    """If the other process fails, the result is empty, and each word is looked up here when it is needed."""
    done = subprocess.run([sys.executable, "-P", "-m", __name__], input=orjson.dumps(words), capture_output=True)
    return {} if done.returncode else dict(orjson.loads(done.stdout))


if __name__ == "__main__":
    sys.stdout.buffer.write(orjson.dumps({word: ancestors(word) for word in orjson.loads(sys.stdin.buffer.read())}))
