import shlex
from typing import Annotated, Any

from cyclopts import Parameter

from rulestream.cli.options import UTF8, ConfigFile, Discard, FileOptions, FilePaths, ModelPath, Scheduler
from rulestream.cli.output import progress, say
from rulestream.cli.settings import NO_SETTINGS, SettingFlags
from rulestream.models.model import Model


def learn(
    model: ModelPath,
    /,
    *files: FilePaths,
    settings: SettingFlags = NO_SETTINGS,
    text: FileOptions = UTF8,
    reviewed: Annotated[bool, Parameter(help="The documents are complete, checked versions of earlier ones.")] = False,
    again: Annotated[bool, Parameter(help="Learn the files from their first line, even if learned before.")] = False,
    scheduler: Scheduler = None,
    discard: Discard = False,
    config: ConfigFile = None,
) -> int:
    with progress("Learning") as update:
        options = {"reviewed": reviewed, "again": again, "discard": discard, "scheduler": scheduler, **vars(settings)}
        summary = Model(model).learn(text.files(*files), on_progress=update, **options)
    name = shlex.quote(str(model))
    say(*summary.notes)
    if summary.rejected:
        say(f"List the rejects with: rulestream rejects {name}")
    say(f"Next: {_next_step(name, summary.status, summary.has_rules)}")
    return 3 if summary.rejected else 0


def _next_step(model: str, status: dict[str, Any], has_rules: bool) -> str:
    if not status["window_records"]:
        return f"rulestream learn {model} FILE"
    if not has_rules and status["min_count"] > 2:
        return f"rulestream learn {model} --min-count {max(2, status['min_count'] // 4)}"
    return f"rulestream rules {model}, or rulestream report {model} report.html"
