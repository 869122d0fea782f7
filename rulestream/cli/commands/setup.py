"""The commands that complete an installation."""

from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli import build_app
from rulestream.cli.output import progress, say
from rulestream.ontology.wordnet import folder, is_set_up, set_up


def wordnet() -> None:
    if not is_set_up():
        with progress("Downloading WordNet"):
            set_up()
    say(f"WordNet is set up in {folder()}.")


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="The shell that will source it.")], /
) -> None:
    print(build_app().generate_completion(prog_name="rulestream", shell=shell))
