"""Makes 100,000 MCP calls of one gateway on loopback, and prints its memory as it goes.

One turn in four asks for 500 rows. It exits with 1 if a reply was wrong or lacks its audit row.
"""

import signal
import sys

from benchmarks.contenders import gateway
from benchmarks.contenders.target import set_stage
from benchmarks.measure import measure, verify
from benchmarks.report import machine
from benchmarks.side_by_side import CASES

CALLS = 100_000
MOST_TURNS = 60
TURN_SECONDS = 4


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"{machine()}.\n\n| Calls so far | Rows a call | Memory MB |\n| --- | --- | --- |")
    calls = 0
    with set_stage() as stage, gateway.start(stage) as (target, _):
        for turn in range(MOST_TURNS):
            case = CASES["large" if turn % 4 == 1 else "small"]
            expected = verify(target, case)
            sample = measure(target, case, expected, seconds=TURN_SECONDS, postgres=stage.postgres)
            if sample.faults:
                sys.exit("; ".join(sample.faults))
            calls += sample.good_replies
            print(f"| {calls:,} | {case.rows} | {sample.memory_mb:.0f} |", flush=True)
            if calls >= CALLS:
                return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
