import sys
from importlib import import_module

from benchmarks.timing import DATA

NAMES = ["refresh", "mining", "steps", "ingestion", "commands", "facts", "tuning", "links", "daemon", "shards"]
NAMES += ["recommendations", "sequences", "alerts", "encodings", "api"]
ON_REQUEST = ["classes", "joint_tuning", "soak", "sweep", "gpu", "view"]

if unknown := set(sys.argv[1:]) - {*NAMES, *ON_REQUEST}:
    sys.exit(f"no benchmark is called {unknown.pop()}; choose from {', '.join(NAMES + ON_REQUEST)}")
if not DATA.is_dir() and set(sys.argv[1:] or NAMES) & set(NAMES):
    sys.exit("the benchmarks read the public data sets in ../shared/data")
for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}\n", flush=True)
    import_module(f"benchmarks.{name}").main()
