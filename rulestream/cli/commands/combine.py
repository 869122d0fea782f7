from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.configuration import Scheduler
from rulestream.cli.output import plural, progress, say
from rulestream.errors import UsageError
from rulestream.models import combining
from rulestream.models.cluster import cluster


def combine(
    model: Annotated[Path, Parameter(help="The combined model, which is created or brought up to date.")],
    /,
    *shards: Annotated[Path, Parameter(help="The shards' models. Their daemons may go on running.")],
    scheduler: Scheduler = None,
) -> None:
    if not shards:
        raise UsageError("name the combined model, and then the model of each shard")
    paths = list(dict.fromkeys(shards))
    with cluster(scheduler) if scheduler else nullcontext(combining.LocalExecutor()) as executor, progress("Combining"):
        status = combining.combine(model, paths, executor)
    found = "itemset" if "itemsets" in status else "rule"
    say(
        f"Combined {plural(len(paths), 'shard')}. The window holds {plural(status['window_records'], 'record')}, "
        f"with {plural(status[f'{found}s'], found)} at a count of {status['min_count']:,} or more."
    )
    if status.get("limited"):
        say("The itemset limit (--max-itemsets) raised that count.")
