"""Load the gateway while things break, then check its promises. Exits 1 if one was broken."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.drill import contention, faults
from benchmarks.processes import BenchmarkError

PARTS = {"postgresql": faults.run_drill, "sqlite": contention.run_drill}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drill", description=__doc__)
    parser.add_argument("--only", choices=PARTS, help="Default: both.")
    only = parser.parse_args().only
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    passed = True
    for name in [only] if only else PARTS:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="gateway-drill-") as folder:
            for finding in PARTS[name](Path(folder)):
                print(f"{'pass' if finding.holds else 'FAIL'}  {finding.claim}: {finding.figures}")
                passed = passed and finding.holds
    return 0 if passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(str(error))
