"""Serve the stand-ins in a process of their own, and print their settings as one line of JSON."""

import argparse
import gc
import signal
import sys
import threading
from contextlib import suppress

import orjson

from tools.standins import StandIns, large_company


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.standins", description=__doc__)
    parser.add_argument("--tickets", type=int, default=0, help="grow to this many tickets")
    parser.add_argument("--customers", type=int, default=0, help="and this many CRM customers")
    parser.add_argument("--until-eof", action="store_true", help="stop when standard input closes")
    options = parser.parse_args()

    company = large_company(options.tickets, options.customers)
    # Collections that walk the whole company would show up as pauses in a benchmark.
    gc.freeze()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), StandIns(company) as standins:
        print(orjson.dumps(standins.settings).decode(), flush=True)
        if options.until_eof:
            sys.stdin.read()
        else:
            threading.Event().wait()


if __name__ == "__main__":
    main()
