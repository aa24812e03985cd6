import sys
import tempfile
from pathlib import Path

from benchmarks import latency, ledger, posting

BENCHMARKS = {"ledger": ledger.run, "posting": posting.run, "latency": latency.run}


def main() -> None:
    missed = 0
    for name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="qm-bench-") as scratch:
            figure = BENCHMARKS[name](Path(scratch))
        met = figure.value <= figure.at_most
        missed += not met
        print(f"{figure.what}\n  {figure.value:.2f} (target {figure.at_most:g} or less: {'met' if met else 'MISSED'})")
        print(f"  {figure.detail}", flush=True)
    sys.exit(bool(missed))


main()
