from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import orjson
from cyclopts import Parameter

from rulestream.cli import build_app
from rulestream.cli.output import say
from rulestream.errors import UsageError
from rulestream.samples.baskets import baskets
from rulestream.samples.customers import customers
from rulestream.samples.facts import TODAY, news
from rulestream.samples.machines import machine_events

TOUR = [
    "learn shop.db baskets.csv",
    "rules shop.db --limit 5",
    "recommend shop.db pasta --limit 2",
    "learn machines.db machines.csv --format sequences --target outage",
    "rules machines.db --limit 3",
    "learn news.db news.jsonl",
    "rules news.db --limit 5",
    "infer news.db today.jsonl --explain --limit 2",
]


def demo(
    *, keep: Annotated[Path | None, Parameter(help="Leave the sample files in this folder, to try commands on.")] = None
) -> None:
    if keep:
        write_samples(keep)
    say("The first run compiles the counting kernels, which takes some seconds; later runs start at once.")
    with TemporaryDirectory() as folder, chdir(folder):
        write_samples(Path())
        app = build_app()
        app.config = ()  # the user's own settings are not meant for these samples
        for command in TOUR:
            print(f"\n$ rulestream {command}", flush=True)
            app(command, exit_on_error=False, result_action="return_value")


def write_samples(folder: Path) -> None:
    table = list(customers())
    samples = {
        folder / "baskets.csv": [",".join(basket) for basket in baskets()],
        folder / "customers.csv": [",".join(table[0]), *(",".join(map(str, row.values())) for row in table)],
        folder / "machines.csv": ["key,time,event", *map(",".join, machine_events())],
        folder / "news.jsonl": [orjson.dumps(document).decode() for document in news()],
        folder / "today.jsonl": [orjson.dumps(TODAY).decode()],
    }
    if present := [path for path in samples if path.exists()]:
        raise UsageError(f"{present[0]} exists already; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, lines in samples.items():
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
