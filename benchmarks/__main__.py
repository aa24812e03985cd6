import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

import benchmarks
from benchmarks.measuring import Figure

BENCHMARKS = [
    one.name for one in pkgutil.iter_modules(benchmarks.__path__) if one.name not in ("__main__", "measuring")
]


def _verdict(figure: Figure) -> str:
    if figure.target is None:
        return ""
    verdict = "met" if figure.is_met else f"MISSED. {figure.out_of_reach}".strip(" .")
    return f" (target {figure.target:g} or {'more' if figure.higher_is_better else 'less'}: {verdict})"


def main() -> None:
    missed = 0
    for name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="qm-bench-") as scratch:
            measured = importlib.import_module(f"benchmarks.{name}").run(Path(scratch))
        for figure in measured if isinstance(measured, list) else [measured]:
            missed += not figure.is_met
            print(f"{figure.what}\n  {figure.value:.2f}{_verdict(figure)}\n  {figure.detail}", flush=True)
    sys.exit(bool(missed))


main()
