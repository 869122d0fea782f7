from rulestream.cli.options import ModelPath
from rulestream.cli.output import plural, progress, say
from rulestream.models import verifying
from rulestream.storage.store import Store


def verify(model: ModelPath, /) -> None:
    with Store(model) as store, progress(f"Reading {model}"):
        verifying.verify(store)
        records, version = store.get("totals").get("records", 0), store.version
    say(f"{model} is sound, with {plural(records, 'record')} learned.")
    if version == 1:
        say("It has format 1, whose values have no checksums; the next `learn` or `run` adds them.")
