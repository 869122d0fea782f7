from rulestream.cli.output import progress, say
from rulestream.ontology.wordnet import folder, is_set_up, set_up


def wordnet() -> None:
    if not is_set_up():
        with progress("Downloading WordNet"):
            set_up()
    say(f"WordNet is set up in {folder()}.")
