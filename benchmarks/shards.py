"""What combining three shards costs, beside mining the same baskets as one model."""

from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import LocalCluster

from benchmarks.timing import COMMAND, best, header, load, process, row, times


def main():
    header("Baskets", "One model, restored and mined", "`combine`", "`combine --scheduler`", "Overhead of the cluster")
    options = {"n_workers": 3, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster:
        for copies in (10, 100):
            with TemporaryDirectory() as folder:
                lines = [f"{' '.join(basket)}\n" for basket in load("retail", 10)] * (copies // 10)
                files = [Path(folder, f"{shard}.dat") for shard in range(3)]
                one, whole, *shards = (Path(folder, f"{name}.db") for name in ("one", "whole", *range(3)))
                for number, (file, shard) in enumerate(zip(files, shards, strict=True)):
                    file.write_text("".join(lines[number::3]))
                    process(COMMAND, "learn", shard, file)
                process(COMMAND, "learn", one, *files)
                single = best(process, COMMAND, "learn", one)[0]
                alone = best(process, COMMAND, "combine", whole, *shards)[0]
                spread = min(
                    best(process, COMMAND, "combine", whole, *shards, "--scheduler", cluster.scheduler_address)[0]
                    for _ in range(2)  # the workers load their libraries in the first
                )
                assert (
                    len({process(COMMAND, "rules", model, "--all", "--output", "jsonl") for model in (one, whole)}) == 1
                )
            row(f"{len(lines):,}", *(f"{seconds:.2f} s" for seconds in (single, alone, spread)), times(spread / single))
