import shutil
import time

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.processes import Server
from tests.live import free_port

TICKET = {"ticket_id": "TK-2026-8BC023"}


def eventually(condition, seconds=30):
    ends = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < ends, "it never happened"
        time.sleep(0.05)
    return result


def call(url, token, tool="gongdan.get_ticket", params=TICKET, headers=None, **options):
    """On a new connection, so that calls spread over the workers."""
    return requests.post(
        f"{url}/api/tools/call",
        json={"tool": tool, "params": params},
        headers={"Authorization": f"Bearer {token}", **(headers or {})},
        timeout=40,
        **options,
    )


def metric(server, name, **labels):
    families = text_string_to_metric_families(requests.get(server.metrics_url).text)
    samples = [sample for family in families for sample in family.samples]
    found = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
    return sum(found) if found else None


@pytest.fixture
def redis_server(tmp_path):
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        pytest.skip("needs redis-server or valkey-server")
    port = free_port()
    command = [program, "--port", port, "--bind", "127.0.0.1", "--save", ""]
    with Server(command, log=tmp_path / "redis.log", cwd=tmp_path) as server:
        server.url = f"redis://127.0.0.1:{port}/0"
        server.wait_until(lambda: "Ready to accept" in server.last_output())
        yield server
