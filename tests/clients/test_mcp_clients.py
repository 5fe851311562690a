"""The official MCP clients, against a real server."""

import json
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

from tests.gateway.mcp.wire import LEGACY, MODERN

# A customer and a member of ops each list tickets, and each then tries a salesperson's tool.
TOOL_OF = {"cust1": "gongdan_get_own_tickets", "ops1": "gongdan_search_tickets"}


@asynccontextmanager
async def connected(live, username, **options):
    headers = {"Authorization": f"Bearer {live.tokens[username]}"}
    async with httpx2.AsyncClient(headers=headers, trust_env=False) as http:
        transport = streamable_http_client(f"{live.url}/mcp", http_client=http)
        async with Client(transport, **options) as client:
            yield client


def check_each_got_their_own(customer, ops, version):
    for seen in (customer, ops):
        assert seen["version"] == version
        assert (
            json.loads(seen["result"]["content"][0]["text"]) == seen["result"]["structuredContent"]
        )
        assert seen["denied"]["isError"] is True
        assert "tool_denied" in seen["denied"]["content"][0]["text"]
    assert set(customer["names"]) < set(ops["names"])
    assert "gongdan_search_tickets" in set(ops["names"]) - set(customer["names"])
    own, every = (seen["result"]["structuredContent"]["data"] for seen in (customer, ops))
    assert {row["id"] for row in own} < {row["id"] for row in every}
    assert {row["contactInfo"] for row in own} == {"***"}
    assert "***" not in {row["contactInfo"] for row in every}


@pytest.mark.parametrize(("mode", "version"), [("legacy", LEGACY), ("auto", MODERN)])
def test_python_client_gives_two_users_different_tools_and_rows(live, mode, version):
    async def session(username):
        async with connected(live, username, mode=mode) as client:
            result = await client.call_tool(TOOL_OF[username])
            denied = await client.call_tool("xiaoshou_search_customers")
            return {
                "version": client.protocol_version,
                "names": [tool.name for tool in (await client.list_tools()).tools],
                "result": result.model_dump(by_alias=True),
                "denied": denied.model_dump(by_alias=True),
            }

    check_each_got_their_own(anyio.run(session, "cust1"), anyio.run(session, "ops1"), version)


@pytest.mark.parametrize(
    ("library", "version"), [("sdk", LEGACY), ("client", LEGACY), ("client-auto", MODERN)]
)
def test_typescript_client_gives_two_users_different_tools_and_rows(node, live, library, version):
    customer, ops = (
        json.loads(
            node("node", "mcp_client.js", library, f"{live.url}/mcp", live.tokens[who], tool)
        )
        for who, tool in TOOL_OF.items()
    )
    check_each_got_their_own(customer, ops, version)


@pytest.mark.parametrize(("action", "writes"), [("accept", 1), ("decline", 0)])
def test_python_client_puts_a_confirmation_to_the_person(live, action, writes):
    shown = []

    async def person(context, dialog):
        shown.append(dialog.message)
        return ElicitResult(action=action)

    async def session():
        async with connected(live, "ops1", elicitation_callback=person) as client:
            found = await client.call_tool("gongdan_search_tickets", {"status": "IN_PROGRESS"})
            number = found.structured_content["data"][0]["ticketNumber"]
            arguments = {"ticket_id": number, "status": "PENDING_CLOSE"}
            return number, await client.call_tool("gongdan_update_status", arguments)

    number, result = anyio.run(session)
    [message] = shown
    assert number in message
    assert 'status: "PENDING_CLOSE"' in message
    assert result.is_error == (action == "decline")
    assert sum(request.method != "GET" for request in live.standins.gongdan.requests) == writes
