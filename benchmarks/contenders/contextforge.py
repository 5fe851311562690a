"""ContextForge: verifies a JWT, looks up the user and tool, and passes the upstream's answer on.

It does not filter or mask, and its audit trail, metrics and rate limits are off here.
"""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import certifi
import jwt

from benchmarks.contenders.asgi import SERVER_PACKAGES, serve_asgi
from benchmarks.contenders.install import python_peer
from benchmarks.contenders.target import PEER_TOOL, Stage, Target, peer_request
from benchmarks.issuer import token_claims
from benchmarks.load import Request
from benchmarks.processes import BenchmarkError, environment, free_port, run
from benchmarks.upstream import API_KEY, CUSTOMERS

VERSION = "1.1.0"
DATABASE = "contextforge"
ADMIN = "admin@example.com"
SWITCHED_OFF = (
    "RATE_LIMITING_ENABLED",
    "DB_METRICS_RECORDING_ENABLED",
    "METRICS_AGGREGATION_ENABLED",
    "TOKEN_USAGE_LOGGING_ENABLED",
    "STRUCTURED_LOGGING_ENABLED",
    "COMPRESSION_ENABLED",
    "OTEL_ENABLE_OBSERVABILITY",
    "MCPGATEWAY_A2A_ENABLED",
    "MCPGATEWAY_CATALOG_ENABLED",
    "PASSWORD_CHANGE_ENFORCEMENT_ENABLED",
)
SECRETS = (
    "JWT_SECRET_KEY",
    "AUTH_ENCRYPTION_SECRET",
    "BASIC_AUTH_PASSWORD",
    "PLATFORM_ADMIN_PASSWORD",
    "DEFAULT_USER_PASSWORD",
)


@contextmanager
def start(stage: Stage) -> Iterator[list[Target]]:
    python = python_peer(
        f"mcp-contextforge-gateway=={VERSION}",
        "psycopg[binary]==3.3.11",
        *SERVER_PACKAGES,
        python=">=3.12,<3.14",
    )
    port = free_port()
    url = stage.postgres.create_database(DATABASE)
    env = environment(
        **dict.fromkeys(SWITCHED_OFF, "false"),
        **{name: f"{secrets.token_urlsafe(32)}!aZ7" for name in SECRETS},
        DATABASE_URL=url.replace("postgresql:", "postgresql+psycopg:"),
        DB_POOL_SIZE="35",
        CACHE_TYPE="memory",
        PLATFORM_ADMIN_EMAIL=ADMIN,
        SSRF_ALLOW_LOCALHOST="true",
        SSL_CERT_FILE=str(_one_certificate(stage.folder)),
        LOG_LEVEL="ERROR",
    )
    run([python, "-m", "mcpgateway.bootstrap_db"], env=env, cwd=stage.folder)
    claims = token_claims(ADMIN, issuer="mcpgateway", audience="mcpgateway-api")
    token = jwt.encode({**claims, "is_admin": True, "teams": None}, env["JWT_SECRET_KEY"], "HS256")
    log = stage.folder / "contextforge.log"
    with serve_asgi(python, "mcpgateway.main:app", port=port, env=env, log=log) as server:
        _register_tool(stage, port, token)
        yield [Target(f"ContextForge {VERSION}", server, peer_request(port, token), DATABASE)]


def _one_certificate(folder: Path) -> Path:
    """It loads its certificate bundle on every call, and a whole one would dominate its time."""
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
    file = folder / "one-certificate.pem"
    file.write_text(first + end)
    return file


def _register_tool(stage: Stage, port: int, token: str) -> None:
    tool = {
        "name": PEER_TOOL,
        "description": "Lists customers.",
        "integration_type": "REST",
        "request_type": "GET",
        "url": stage.upstream.url + CUSTOMERS,
        "headers": {"X-Api-Key": API_KEY},
        "input_schema": {"type": "object", "properties": {"page_size": {"type": "integer"}}},
    }
    reply = Request(port, "/tools", [token], json.dumps({"tool": tool})).send()
    if reply.status != 200:
        raise BenchmarkError(f"ContextForge refused the tool: {reply.status} {reply.data!r}")
