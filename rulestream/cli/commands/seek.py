from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import Count, ModelPath
from rulestream.cli.output import say
from rulestream.models.model import Model


def seek(
    model: ModelPath,
    /,
    *,
    topic: Annotated[str, Parameter(help="A topic that the model reads.")],
    partition: Annotated[Count, Parameter(help="The partition's number.")],
    offset: Annotated[int, Parameter(help="The offset of the message to read next.")],
) -> None:
    say(Model(model).seek(topic, partition, offset))
