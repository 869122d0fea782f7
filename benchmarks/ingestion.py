"""From a file to rules, as whole processes: `learn` then `rules --all`, beside a script around pyfim."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import COMMAND, best, header, load, process, row, times

PYFIM = """
import json, sys, fim
parse = json.loads if sys.argv[1].endswith("jsonl") else str.split
for rule in fim.eclat([parse(line) for line in open(sys.argv[1])], target="r", supp=0.1, conf=40, zmin=2, mode="o"):
    print(rule)
"""


def file_to_rules(path):
    model = path.with_suffix(".db")
    model.unlink(missing_ok=True)
    process(COMMAND, "learn", model, path, "--max-length", 0)
    return process(COMMAND, "rules", model, "--all", "--min-confidence", 0.4, "--output", "jsonl")


def main():
    header("File", "pyfim", "rulestream", "Ratio", "Baskets a second")
    for copies, suffix, write in ((1, "dat", " ".join), (10, "dat", " ".join), (10, "jsonl", json.dumps)):
        with TemporaryDirectory() as folder:
            baskets, path = load("retail", copies), Path(folder, f"retail.{suffix}")
            path.write_text("".join(f"{write(basket)}\n" for basket in baskets))
            ours, our_rules = best(file_to_rules, path, repeats=3)
            theirs, their_rules = best(process, sys.executable, "-c", PYFIM, path, repeats=3)
        assert our_rules.count(b"\n") == their_rules.count(b"\n")
        row(
            f"retail x{copies}, .{suffix}",
            f"{theirs:.2f} s",
            f"{ours:.2f} s",
            times(theirs / ours),
            f"{len(baskets) / ours:,.0f}",
        )
