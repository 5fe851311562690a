"""The TypeScript SDK, packed and installed by itself, against a real server."""

import json
import shutil
from pathlib import Path

import pytest

from tests.live import free_port

HERE = Path(__file__).parent
SDK = HERE.parents[1] / "clients" / "typescript"
RUN_PART = """
const { Client } = await import("enterprise-gateway-client");
const [part, url, token, closedUrl] = process.argv.slice(1);
const parts = await import("./sdk_user.js");
console.log(JSON.stringify(await parts[part](new Client(url, token), url, closedUrl)));
"""


@pytest.fixture(scope="module")
def project(node, tmp_path_factory):
    """Someone's project, which has the packed SDK and compiles against its types."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text('{"type": "module"}')
    shutil.copy(HERE / "sdk_user.ts", folder)
    packed = node("npm", "pack", "--silent", f"--pack-destination={folder}", folder=SDK).split()[-1]
    node("npm", "install", "--offline", "--no-audit", f"./{packed}", folder=folder)
    options = "--strict", "--module", "nodenext", "--target", "es2022"
    node(SDK / "node_modules/.bin/tsc", *options, "sdk_user.ts", folder=folder)
    return folder


@pytest.fixture
def seen(node, project, live):
    def run(part):
        arguments = part, live.url, live.tokens["ops1"], f"http://127.0.0.1:{free_port()}"
        program = "node", "--input-type=module", "--eval", RUN_PART
        return json.loads(node(*program, *arguments, folder=project))

    return run


def test_it_reads_who_you_are_your_tools_and_every_page(seen):
    read = seen("reading")
    assert read["username"] == "ops1"
    assert "gongdan.search_tickets" in read["tools"]
    assert len(read["whole"]) > 6
    assert read["paged"] == read["whole"]


def test_a_refusal_is_thrown_as_its_own_class_with_the_requests_key(seen):
    assert seen("refusals") == [
        ["Forbidden", "tool_denied", True],
        ["InvalidParams", "invalid_params", True],
        ["InvalidParams", "invalid_params", False],
        ["Unauthenticated", "unauthenticated", False],
        ["NoAnswer", "no_answer", True],
    ]


def test_each_write_gets_a_new_key_unless_one_is_given(seen):
    ids = seen("keys")
    assert len(set(ids)) == 3
    assert ids[2] == ids[3]


def test_a_held_call_runs_only_once_it_is_confirmed(seen, live):
    assert seen("confirming") == [True, "ConfirmationRequired", "completed", "Conflict"]
    assert sum(request.method != "GET" for request in live.standins.gongdan.requests) == 1


def test_runs_are_planned_listed_across_pages_and_cancelled(seen):
    runs = seen("runs")
    assert runs["listed"] == runs["made"][::-1]
    assert runs["history"] == runs["made"][:1]
    assert runs["planned"] == "gongdan.get_ticket"
