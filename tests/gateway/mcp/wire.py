"""Sends MCP messages to the gateway in the test's own process, as either era's client would."""

from mcp_types import CLIENT_CAPABILITIES_META_KEY, PROTOCOL_VERSION_META_KEY
from mcp_types.methods import validate_server_result

LEGACY, MODERN = "2025-11-25", "2026-07-28"


def message_of(method, params=None, *, version=MODERN, capabilities=None):
    """A request's body and headers."""
    params, headers = dict(params or {}), {"MCP-Protocol-Version": version}
    if version >= MODERN:
        params["_meta"] = {
            PROTOCOL_VERSION_META_KEY: version,
            CLIENT_CAPABILITIES_META_KEY: capabilities or {},
        }
        headers["Mcp-Method"] = method
        if "name" in params:
            headers["Mcp-Name"] = params["name"]
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}, headers


def ask(api, username, method, params=None, *, scopes=(), **client):
    body, headers = message_of(method, params, **client)
    return api.send(username, "POST", "/mcp", body, headers=headers, scopes=scopes)


def result(api, username, method, params=None, *, version=MODERN, **options):
    """A result, once it has been checked against its revision's schema."""
    response = ask(api, username, method, params, version=version, **options)
    assert response.status_code == 200, response.content
    assert response.json()["id"] == 7
    validate_server_result(method, version, response.json()["result"])
    return response.json()["result"]


def fault(response):
    return response.status_code, response.json()["error"]["code"]
