from rulestream.cli.options import ModelPath
from rulestream.cli.output import progress, say
from rulestream.models.model import Model


def verify(model: ModelPath, /) -> None:
    with progress(f"Reading {model}"):
        verdict = Model(model).verify()
    say(verdict, *verdict.notes)
