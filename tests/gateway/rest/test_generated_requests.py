"""Schemathesis sends requests that it makes from `/api/schema` to a real server."""

import os
import subprocess
import sys

import pytest
import requests

EXAMPLES = os.environ.get("FUZZ_EXAMPLES")
TOKENS = {
    "admin": (["admin"], []),
    "chat": (
        ["tools:call", "copilot:read", "copilot:execute"],
        ["--exclude-path-regex", "^/api/admin/"],
    ),
}


@pytest.mark.skipif(not EXAMPLES, reason="takes minutes: run `make fuzz`")
@pytest.mark.parametrize("kind", TOKENS)
def test_no_generated_request_is_a_server_error(installation, standins, kind):
    scopes, selection = TOKENS[kind]
    token = installation.seed("sa", scopes=scopes)["sa"]
    server = installation.start(
        "serve", "--no-jobs", RATE_LIMIT="1000000/minute", **standins.settings
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/schema"]
    command += ["--url", server.url, "--header", f"Authorization: Bearer {token}"]
    command += ["--checks", "not_a_server_error", "--phases", "coverage,fuzzing", "--no-color"]
    command += ["--seed", os.environ.get("FUZZ_SEED", "1"), "--max-examples", EXAMPLES]
    command += ["--generation-database", "none", "--suppress-health-check", "all"]
    command += selection
    # Revoking the token in use would turn every later answer into a 401.
    command += ["--exclude-name", "DELETE /api/admin/tokens/{id}"]
    done = subprocess.run(
        command, cwd=installation.folder, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "A request failed" not in server.output
    path = "/api/admin/roles" if kind == "admin" else "/api/copilot/runs"
    headers = {"Authorization": f"Bearer {token}"}
    assert requests.get(server.url + path, headers=headers, timeout=30).ok
