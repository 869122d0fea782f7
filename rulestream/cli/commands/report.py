from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import ModelPath
from rulestream.cli.output import progress, say
from rulestream.cli.rule_options import DEFAULT_RULES, RuleOptions
from rulestream.errors import RulestreamError, UsageError
from rulestream.models.model import Model
from rulestream.storage.store import replacing


def report(
    model: ModelPath,
    file: Annotated[str, Parameter(help="The page to write, such as report.html; - is standard output.")],
    /,
    *,
    associations: Annotated[bool, Parameter(help="Association rules, even though the model has a target.")] = False,
    segment: Annotated[str | None, Parameter(help="The rules of one segment, and where it differs.")] = None,
    entity: Annotated[str | None, Parameter(help="For facts: only those with this subject or object.")] = None,
    filters: RuleOptions = DEFAULT_RULES,
) -> None:
    path = None if file == "-" else _checked(Path(file), model)
    part = {"associations": associations, "segment": segment, "entity": entity}
    with progress("Writing the report"):
        html = Model(model).report(**filters.options() | {name: value for name, value in part.items() if value})
    if path is None:
        print(html, end="")
        return
    with replacing(path) as draft:
        draft.write_bytes(html.encode())
    say(f"Wrote {file} ({path.stat().st_size / 1e6:.1f} MB). It opens offline, in any browser.")


def _checked(given: Path, model: Path) -> Path:
    """Only a page is ever replaced, so a slip of the hand costs no model and no data."""
    path = given.resolve()
    if path.exists() and ((model.exists() and path.samefile(model)) or not path.is_file()):
        raise UsageError(
            f"{given} is {'the model' if path.is_file() else 'not a file'}; name a page, as in report.html"
        )
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"the report is an HTML page, so its name must end in .html; {given} does not")
    if not path.parent.is_dir():
        raise RulestreamError(f"there is no folder {given.parent} to write {given.name} in")
    return path
