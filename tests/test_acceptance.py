"""The operator's script, and the refusals of `demo` and `serve`, on real processes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.gateway.operations.conftest import eventually, metric
from tests.live import Installation, free_port

SCRIPT = Path(__file__).parents[1] / "scripts" / "acceptance.py"
USERS = ("sa", "pa", "sales1", "ops1", "tech1", "cust1")


def run_script(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True)


@pytest.fixture(scope="module")
def running_demo(tmp_path_factory):
    port = free_port()
    ignored = {"GONGDAN_API_URL": "not an address", "GONGDAN_API_KEY": "ignored"}
    with Installation(tmp_path_factory.mktemp("demo") / "data") as installation:
        server = installation.start("demo", METRICS_PORT=str(port), **ignored)
        server.installation, server.metrics_url = installation, f"http://127.0.0.1:{port}/metrics"
        yield server


def test_demo_keeps_its_promises_and_its_database_is_never_served(running_demo):
    assert running_demo.url in running_demo.output
    assert "X-Dev-User: cust1" in running_demo.output
    done = run_script(running_demo.url)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("ok  ") == 9
    assert "demo's database" in running_demo.installation.run("serve", check=False).stderr


def test_the_demo_syncs_against_its_stand_ins_when_asked(running_demo):
    ask = "from policies.sync import request_sync; request_sync('xiaoshou')"
    running_demo.installation.script(ask)
    eventually(lambda: metric(running_demo, "gateway_sync_age_seconds", system="xiaoshou") < 60)


def test_serve_keeps_the_same_promises_and_has_no_dev_sign_in(installation, standins, tmp_path):
    tokens = installation.seed(*USERS)
    for name in ("sa", "pa"):
        made = installation.run("token", "create", name, "--scope", "admin")
        tokens[f"{name}:admin"] = made.stdout.strip()
    (tmp_path / "tokens.json").write_text(json.dumps(tokens))
    two_systems = {k: v for k, v in standins.settings.items() if k.startswith(("GONG", "SUPER"))}
    server = installation.start("serve", "--workers", "2", DEMO="true", **two_systems)

    done = run_script(server.url, "--tokens", tmp_path / "tokens.json")
    assert done.returncode == 0, done.stdout
    assert [request.path.rsplit("/", 2)[1] for request in standins.gongdan.writes] == [
        "for-customer"
    ]
    assert requests.get(f"{server.url}/api/me", headers={"X-Dev-User": "sa"}).status_code == 401
    assert run_script(server.url).returncode == 1

    as_sa = {"Authorization": f"Bearer {tokens['sa']}"}
    assert len(requests.get(f"{server.url}/api/capabilities", headers=as_sa).json()["tools"]) == 11
    chunks = iter([b'{"tool": "xiaoshou.', b'search_customers"}'])
    assert requests.post(f"{server.url}/api/tools/call", chunks, headers=as_sa).status_code == 200
    assert (
        "did not make" in installation.run("demo", "--port", str(free_port()), check=False).stderr
    )
