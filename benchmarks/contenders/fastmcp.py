"""FastMCP: verifies a JWT and passes the upstream's answer on. No filter, mask or audit."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.contenders.asgi import SERVER_PACKAGES, serve_asgi
from benchmarks.contenders.install import python_peer
from benchmarks.contenders.target import PEER_TOOL, Stage, Target, peer_request
from benchmarks.issuer import AUDIENCE
from benchmarks.processes import PROJECT, environment, free_port
from benchmarks.upstream import API_KEY, CUSTOMERS

VERSION = "4.2.12"


@contextmanager
def start(stage: Stage) -> Iterator[list[Target]]:
    python = python_peer(f"fastmcp=={VERSION}", *SERVER_PACKAGES)
    port = free_port()
    env = environment(
        FASTMCP_CHECK_FOR_UPDATES="off",
        FASTMCP_TELEMETRY_MODE="off",
        FASTMCP_LOG_LEVEL="WARNING",
        TOOL=PEER_TOOL,
        UPSTREAM_URL=stage.upstream.url,
        UPSTREAM_PATH=CUSTOMERS,
        UPSTREAM_KEY=API_KEY,
        JWKS_URL=stage.issuer.jwks_url,
        ISSUER=stage.issuer.url,
        AUDIENCE=AUDIENCE,
        PYTHONPATH=str(PROJECT),
    )
    app = "benchmarks.contenders.fastmcp_app:app"
    with serve_asgi(python, app, port=port, env=env, log=stage.folder / "fastmcp.log") as server:
        yield [
            Target(f"FastMCP {VERSION}", server, peer_request(port, stage.issuer.token("caller")))
        ]
