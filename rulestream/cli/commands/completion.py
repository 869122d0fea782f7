from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli import build_app


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="The shell that will source it.")], /
) -> None:
    print(build_app().generate_completion(prog_name="rulestream", shell=shell))
