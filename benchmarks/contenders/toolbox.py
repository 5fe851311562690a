"""MCP Toolbox: verifies a JWT and passes the upstream's answer on. No filter, mask or audit."""

from collections.abc import Iterator
from contextlib import contextmanager

import yaml

from benchmarks.contenders.install import npm_peer
from benchmarks.contenders.target import PEER_TOOL, Stage, Target, peer_request
from benchmarks.issuer import AUDIENCE
from benchmarks.processes import free_port, serving
from benchmarks.upstream import API_KEY, CUSTOMERS

VERSION = "1.12.0"


@contextmanager
def start(stage: Stage) -> Iterator[list[Target]]:
    toolbox = npm_peer("@toolbox-sdk/server-linux-x64", VERSION) / "bin" / "toolbox"
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    config = stage.folder / "toolbox.yaml"
    config.write_text(yaml.safe_dump_all(_configuration(stage)))
    command = [str(toolbox), f"--config={config}", f"--port={port}", f"--toolbox-url={url}"]
    command += ["--disable-version-check", "--disable-reload", "--log-level=ERROR"]
    with serving(command, ready_url=url, log=stage.folder / "toolbox.log") as server:
        request = peer_request(port, stage.issuer.token("caller"))
        yield [Target(f"MCP Toolbox {VERSION}", server, request)]


def _configuration(stage: Stage) -> list[dict[str, object]]:
    return [
        {
            "kind": "source",
            "name": "crm",
            "type": "http",
            "baseUrl": stage.upstream.url,
            "headers": {"X-Api-Key": API_KEY},
            "allowPrivateNetworks": True,
        },
        {
            "kind": "authService",
            "name": "issuer",
            "type": "generic",
            "mcpEnabled": True,
            "authorizationServer": stage.issuer.url,
            "audience": AUDIENCE,
        },
        {
            "kind": "tool",
            "name": PEER_TOOL,
            "type": "http",
            "source": "crm",
            "method": "GET",
            "path": CUSTOMERS,
            "description": "Lists customers.",
            "queryParams": [{"name": "page_size", "type": "integer", "description": "Rows."}],
        },
    ]
