from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from rulestream.cli import facts
from rulestream.cli.learn import learn
from rulestream.cli.options import Listing
from rulestream.cli.output import say
from rulestream.cli.recommend import recommend
from rulestream.cli.rules import rules
from rulestream.samples.baskets import baskets


def demo() -> None:
    say("The first run compiles the counting kernels, which takes some seconds; later runs start at once.")
    with TemporaryDirectory() as folder, chdir(folder):
        shop = Path("shop.db")
        Path("baskets.csv").write_text("".join(f"{','.join(basket)}\n" for basket in baskets()))
        _announce("learn shop.db baskets.csv")
        learn(shop, "baskets.csv")
        _announce("rules shop.db --limit 5")
        rules(shop, listing=Listing(limit=5))
        _announce("recommend shop.db pasta --limit 2")
        recommend(shop, "pasta", listing=Listing(limit=2))
        facts.demo(Path())


def _announce(arguments: str) -> None:
    print(f"\n$ rulestream {arguments}", flush=True)
