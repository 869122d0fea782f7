from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from rulestream.cli import build_app
from rulestream.cli.output import say
from rulestream.samples.baskets import baskets
from rulestream.samples.facts import TODAY, news

TOUR = [
    "learn shop.db baskets.csv",
    "rules shop.db --limit 5",
    "recommend shop.db pasta --limit 2",
    "learn news.db news.jsonl",
    "rules news.db --limit 5",
    "infer news.db today.jsonl --explain --limit 2",
]


def demo() -> None:
    say("The first run compiles the counting kernels, which takes some seconds; later runs start at once.")
    with TemporaryDirectory() as folder, chdir(folder):
        Path("baskets.csv").write_text("".join(f"{','.join(basket)}\n" for basket in baskets()))
        Path("news.jsonl").write_bytes(b"\n".join(map(orjson.dumps, news())))
        Path("today.jsonl").write_bytes(orjson.dumps(TODAY))
        app = build_app()
        app.config = ()  # the user's own settings are not meant for these samples
        for command in TOUR:
            print(f"\n$ rulestream {command}", flush=True)
            app(command, exit_on_error=False, result_action="return_value")
