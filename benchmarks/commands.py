"""The reading commands on the retail model, beside starting Python and importing numpy."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import COMMAND, DATA, best, header, ms, process, row, times


def main():
    header("Command", "Time", "Against `import numpy`")
    with TemporaryDirectory() as folder:
        model = Path(folder, "retail.db")
        process(COMMAND, "learn", model, DATA / "baskets/retail.dat.gz")
        baseline, _ = best(process, sys.executable, "-c", "import numpy", repeats=20)
        row('`python -c "import numpy"`', ms(baseline), "")
        for name, *arguments in (["rules"], ["recommend", "39", "48"], ["status"]):
            seconds, _ = best(process, COMMAND, name, model, *arguments, repeats=20)
            row(f"`{name}`", ms(seconds), times(seconds / baseline))
