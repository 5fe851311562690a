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
# Left to itself, it appoints another super admin and deletes its own user or token. Every later
# answer would then be a 401. The ids are those of ops1 and tech1.
OTHER_PEOPLE = """
[[operations]]
include-path-regex = "^/api/admin/users/"
exclude-name = "DELETE /api/admin/users/{id}"
parameters = { "path.id" = "de300000-0000-4000-8000-000000000004" }

[[operations]]
include-name = "DELETE /api/admin/users/{id}"
parameters = { "path.id" = "de300000-0000-4000-8000-000000000005" }

[[operations]]
include-name = "DELETE /api/admin/tokens/{id}"
parameters = { "path.id" = 2 }
"""


@pytest.mark.skipif(not EXAMPLES, reason="takes minutes: run `make fuzz`")
@pytest.mark.parametrize("kind", TOKENS)
def test_no_generated_request_is_a_server_error(installation, standins, kind):
    scopes, selection = TOKENS[kind]
    token = installation.seed("sa", "pa", scopes=scopes)["sa"]
    server = installation.start(
        "serve", "--no-jobs", RATE_LIMIT="1000000/minute", **standins.settings
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/schema"]
    command += ["--url", server.url, "--header", f"Authorization: Bearer {token}"]
    command += ["--checks", "not_a_server_error", "--phases", "coverage,fuzzing", "--no-color"]
    command += ["--seed", os.environ.get("FUZZ_SEED", "1"), "--max-examples", EXAMPLES]
    command += ["--generation-database", "none", "--suppress-health-check", "all"]
    command += selection
    (installation.folder / "schemathesis.toml").write_text(OTHER_PEOPLE)
    done = subprocess.run(
        command, cwd=installation.folder, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "A request failed" not in server.output
    path = "/api/admin/roles" if kind == "admin" else "/api/copilot/runs"
    headers = {"Authorization": f"Bearer {token}"}
    assert requests.get(server.url + path, headers=headers, timeout=30).ok
