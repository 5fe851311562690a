"""Times every feature against a real `serve`, and prints a Markdown table.

It exits with 1 on a wrong answer, and never for a slow one. `benchmarks.audit_log` times sealing
and verifying. A tool's time includes its stand-in's.
"""

import argparse
import json
import signal
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.features import calls, console
from benchmarks.features.rig import HEADING, Rig
from benchmarks.issuer import AUDIENCE, Issuer
from benchmarks.postgres import scratch_postgres
from benchmarks.processes import PROJECT, BenchmarkError, Server, free_port, serving
from benchmarks.report import machine
from benchmarks.upstream import Upstream

Group = Callable[[Rig], None]

CALLS: list[Group] = [
    calls.sync,
    calls.tools,
    calls.callers,
    calls.runs,
    calls.scrubbing,
    calls.startup,
]
ADMIN: list[Group] = [console.api, console.pages, console.previews, console.files]
CROWD = 200


def start_upstreams(stack: ExitStack, folder: Path) -> tuple[dict[str, str], Issuer]:
    """Returns the settings that point a gateway at them, and the issuer of OIDC tokens."""

    def first_line(module: str, *arguments: str) -> str:
        log = folder / f"{module}.log"
        command = [sys.executable, "-m", module, *arguments]
        server = stack.enter_context(Server(command, log=log, cwd=PROJECT))
        server.wait_until(lambda: "\n" in log.read_text())
        return log.read_text().splitlines()[0]

    sizes = f"--tickets={calls.TICKETS}", f"--customers={calls.CUSTOMERS}"
    settings = json.loads(first_line("tools.standins", *sizes))
    settings |= (pair.split("=", 1) for pair in first_line("examples.asset_register").split()[1:])
    port, published = free_port(), folder / "issuer"
    issuer = Issuer(Upstream(f"http://127.0.0.1:{port}", published))
    files = [sys.executable, "-m", "http.server", "--bind=127.0.0.1", str(port)]
    log = folder / "issuer.log"
    stack.enter_context(serving(files, ready_url=issuer.jwks_url, log=log, cwd=published))
    return settings | {
        "CONNECTORS_DIR": str(PROJECT / "examples/connectors"),
        "OIDC_ISSUER": issuer.url,
        "OIDC_CLIENT_ID": AUDIENCE,
        "OIDC_CLIENT_SECRET": "unused",
        "OIDC_TRUSTED_CLIENTS": AUDIENCE,
    }, issuer


def measure(rig: Rig, groups: list[Group]) -> list[str]:
    with rig.serve():
        for group in groups:
            try:
                group(rig)
            except (BenchmarkError, LookupError) as error:
                rig.faults.append(f"The rest of `{group.__name__}`: {error!r}")
    return rig.faults


def main() -> int:
    # The servers are in sessions of their own, so they stop only if this process unwinds.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    names = [group.__name__ for group in CALLS + ADMIN]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--audit-rows", type=int, default=5_000_000)
    options = parser.parse_args()
    faults = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = None if options.sqlite else stack.enter_context(scratch_postgres())
        settings, issuer = start_upstreams(stack, folder)

        def new_rig(name: str) -> Rig:
            rig = Rig(folder / name, postgres.create_database(name) if postgres else "", settings)
            rig.prepare("schema")
            return rig

        print(f"{'PostgreSQL' if postgres else 'SQLite'}, 2 workers; {machine()}\n\n{HEADING}")
        if groups := [group for group in CALLS if group.__name__ in options.only]:
            rig = new_rig("calls")
            rig.prepare("demo_users", CROWD)
            rig.facts["tokens"]["oidc"] = issuer.token("demo-sales1")
            if calls.sync not in groups:
                rig.manage("sync_identity_map")
            faults += measure(rig, groups)
        if groups := [group for group in ADMIN if group.__name__ in options.only]:
            rig = new_rig("admin")
            steps = [
                ("audit_rows", options.audit_rows),
                ("company", console.USERS, console.ENTRIES),
            ]
            with ThreadPoolExecutor(2 if postgres else 1) as pool:
                list(pool.map(lambda step: rig.prepare(*step), steps))
            if postgres:
                postgres.settle("admin")
            faults += measure(rig, groups)
    print("", *(f"- **Fault**: {fault}" for fault in faults), sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
