"""Loads the gateway and its peers in turn, on loopback, and prints their figures as Markdown.

Needs Linux, wrk, nginx and PostgreSQL's programs; the peers are installed with uv and npm.
Exits with 1 if a reply was wrong or lost, or the audit rows do not match the replies.
"""

import argparse
import json
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path

from benchmarks.contenders import contextforge, fastmcp, gateway, toolbox
from benchmarks.contenders.target import Stage, Target, set_stage
from benchmarks.measure import Case, Sample, measure, verify
from benchmarks.processes import BenchmarkError, program
from benchmarks.report import case_report, machine
from benchmarks.upstream import DELAY_SECONDS, LARGE_PAGE, SMALL_PAGE

CONTENDERS: dict[str, Callable[[Stage], AbstractContextManager[list[Target]]]] = {
    "gateway": gateway.start,
    "gateway-sqlite": partial(gateway.start, name="Gateway on SQLite", sqlite=True),
    "gateway-tenth": partial(gateway.start, name="Gateway at a tenth", size=gateway.TENTH),
    "fastmcp": fastmcp.start,
    "toolbox": toolbox.start,
    "contextforge": contextforge.start,
}
CASES = {
    "small": Case(f"{SMALL_PAGE} rows", SMALL_PAGE),
    "large": Case(f"{LARGE_PAGE} rows", LARGE_PAGE),
    "slow": Case(f"{DELAY_SECONDS * 1000:.0f} ms upstream", SMALL_PAGE, connections=128, slow=True),
}
WARM_UP_SECONDS = 2
# The calls in flight at the end go uncounted, which in a short turn would hide a few percent.
SLOW_TURN_FACTOR = 3


def run_case(
    stage: Stage, targets: Sequence[Target], case: Case, *, rounds: int, seconds: int
) -> list[Sample]:
    stage.upstream.set_slow(case.slow)
    turns = []
    for target in targets:
        turn = partial(measure, target, case, verify(target, case), postgres=stage.postgres)
        turn(seconds=WARM_UP_SECONDS)
        turns.append(turn)
    samples = []
    for number in range(1, rounds + 1):
        for turn in turns:
            sample = turn(seconds=seconds * SLOW_TURN_FACTOR if case.slow else seconds)
            _progress(
                f"{case.title}, round {number}: {sample.target} {sample.calls_per_second:.0f}/s"
            )
            samples.append(sample)
    return samples


def compare(options: argparse.Namespace) -> dict[str, list[Sample]]:
    program("wrk")
    results = {}
    with ExitStack() as stack:
        stage = stack.enter_context(set_stage())
        targets = []
        for name in dict.fromkeys(options.contenders):
            _progress(f"Starting {name}")
            targets += stack.enter_context(CONTENDERS[name](stage))
        print(f"{machine()}. Medians of {options.rounds} interleaved rounds.")
        for name in options.cases:
            results[name] = run_case(
                stage, targets, CASES[name], rounds=options.rounds, seconds=options.seconds
            )
            print(f"\n{case_report(CASES[name], results[name])}", flush=True)
    return results


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.side_by_side",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    usual = ["gateway", "fastmcp", "toolbox"]
    add("--contenders", nargs="+", choices=CONTENDERS, default=usual, help="ratios use the first")
    add("--cases", nargs="+", choices=CASES, default=list(CASES), help="what to call")
    add("--rounds", type=int, choices=range(1, 21), metavar="1..20", default=3, help="turns each")
    add(
        "--seconds",
        type=int,
        choices=range(1, 121),
        metavar="1..120",
        default=5,
        help=f"length of a turn; {SLOW_TURN_FACTOR} times this in the slow case",
    )
    add("--json", type=Path, metavar="FILE", help="also write every turn's figures here")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    # The servers are in sessions of their own, so they stop only if this process unwinds.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        results = compare(options)
    except BenchmarkError as error:
        _progress(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    if options.json:
        document = {"machine": machine(), "seconds": options.seconds, "cases": results}
        options.json.write_text(json.dumps(document, default=asdict, indent=2) + "\n")
    return int(any(sample.faults for samples in results.values() for sample in samples))


def _progress(message: str) -> None:
    print(message, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
