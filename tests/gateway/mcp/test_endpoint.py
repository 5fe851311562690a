import base64
import json
import re

import pytest
from django.db import OperationalError

from audit.models import AuditLog
from config.errors import Unauthenticated
from gateway import rate
from gateway.service import call_tool
from tests.api import audit_row, refusal, user
from tests.gateway.mcp.wire import LEGACY, MODERN, ask, fault, message_of, result
from tests.provider import CHAT, Provider

OWN_TICKETS = {"name": "gongdan_get_own_tickets", "arguments": {"limit": 50}}
METADATA = "/.well-known/oauth-protected-resource"
each_era = pytest.mark.parametrize("version", [LEGACY, MODERN])


@pytest.mark.parametrize(
    ("asked", "offered"),
    [("2025-03-26",) * 2, ("2025-06-18",) * 2, (LEGACY,) * 2, ("2024-11-05", LEGACY)],
)
def test_initialize_echoes_a_served_version_and_opens_no_session(api, asked, offered):
    client = {"name": "chat", "version": "1"}
    params = {"protocolVersion": asked, "capabilities": {}, "clientInfo": client}
    response = ask(api, "cust1", "initialize", params, version=asked)
    assert response.json()["result"]["protocolVersion"] == offered
    assert response.json()["result"]["capabilities"] == {"tools": {}}
    assert "Mcp-Session-Id" not in response
    assert not response.cookies


@pytest.mark.parametrize("method", ["server/discover", "tools/list"])
def test_no_shared_cache_may_keep_a_modern_answer(api, method):
    answer = result(api, "cust1", method)
    assert (answer["resultType"], answer["cacheScope"]) == ("complete", "private")


@each_era
def test_list_is_the_callers_own_capabilities(api, version):
    for username in ("cust1", "sales1", "sa"):
        listed = result(api, username, "tools/list", version=version)["tools"]
        own = api.send(username, "GET", "/api/capabilities").json()["tools"]
        assert own
        assert [(tool["name"], tool["inputSchema"]) for tool in listed] == [
            (tool["key"].replace(".", "_"), tool["input_schema"]) for tool in own
        ]


def test_annotations_tell_reads_from_additions_and_changes(api):
    hints = {t["name"]: t["annotations"] for t in result(api, "sa", "tools/list")["tools"]}
    names = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"]
    assert all(list(each) == names for each in hints.values())
    assert list(hints["gongdan_get_ticket"].values()) == [True, False, True, False]
    assert list(hints["gongdan_create_ticket"].values()) == [False, False, False, False]
    assert list(hints["gongdan_update_status"].values()) == [False, True, False, False]


@each_era
def test_text_and_structured_copies_are_equal_and_both_masked(api, version):
    answer = result(api, "cust1", "tools/call", OWN_TICKETS, version=version)
    [block] = answer["content"]
    assert json.loads(block["text"]) == answer["structuredContent"]
    assert {row["contactInfo"] for row in answer["structuredContent"]["data"]} == {"***"}
    assert answer["structuredContent"]["meta"]["next_cursor"] is None


@each_era
def test_wrong_arguments_are_a_text_that_a_model_can_act_on(api, version):
    params = {**OWN_TICKETS, "arguments": {"expand": "all"}}
    answer = result(api, "cust1", "tools/call", params, version=version)
    assert answer["isError"] is True
    assert answer["content"][0]["text"].startswith("The call was refused (invalid_params).")
    assert "`expand`: No such argument" in answer["content"][0]["text"]


def test_a_call_over_the_rate_limit_tells_the_model_to_wait(api, settings):
    settings.RATE_LIMIT = "1/day"
    rate.limiter.cache_clear()
    assert not result(api, "cust1", "tools/call", OWN_TICKETS)["isError"]
    answer = result(api, "cust1", "tools/call", OWN_TICKETS)
    assert answer["structuredContent"]["error"]["code"] == "rate_limited"


def test_a_notification_is_accepted_and_calls_nothing(api):
    for method in ("notifications/initialized", "tools/call"):
        body = {"jsonrpc": "2.0", "method": method, "params": OWN_TICKETS}
        response = api.send("cust1", "POST", "/mcp", body)
        assert (response.status_code, response.content) == (202, b"")
    assert not AuditLog.objects.filter(action="call").exists()


def test_only_the_revision_that_has_batches_may_send_a_short_one(api):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": OWN_TICKETS}
    batch = [call, {"jsonrpc": "2.0", "method": "notifications/initialized"}, "?"]
    first, second = api.send("cust1", "POST", "/mcp", batch).json()
    assert first["result"]["structuredContent"]["data"]
    assert second["error"]["code"] == -32600
    later = {"MCP-Protocol-Version": LEGACY}
    assert fault(api.send("cust1", "POST", "/mcp", batch, headers=later)) == (400, -32600)
    assert fault(api.send("cust1", "POST", "/mcp", [call] * 21)) == (400, -32600)


def test_a_token_revoked_during_a_batch_stops_the_rest_and_keeps_what_was_done(api, monkeypatch):
    def call_then_revoke(*arguments, **options):
        answer = call_tool(*arguments, **options)
        user("cust1").tokens.all().delete()
        return answer

    monkeypatch.setattr("gateway.mcp.methods.call_tool", call_then_revoke)
    batch = [
        {"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": OWN_TICKETS} for n in "12"
    ]
    first, second = api.send("cust1", "POST", "/mcp", batch).json()
    assert first["result"]["structuredContent"]["data"]
    assert (second["id"], second["error"]["message"]) == ("2", Unauthenticated.message)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"{", (400, -32700)),
        (b'"' + b"a" * 2**20 + b'"', (413, -32700)),
        ([], (400, -32600)),
        ({"id": 1, "method": "ping"}, (400, -32600)),
        ({"jsonrpc": "2.0", "id": None, "method": "ping"}, (400, -32600)),
        ({"jsonrpc": "2.0", "id": 1, "method": ["ping"]}, (400, -32600)),
        ({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": []}, (400, -32600)),
        ({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}, (200, -32602)),
    ],
    ids=lambda value: repr(value)[:60],
)
def test_a_malformed_message_gets_its_json_rpc_error(api, body, expected):
    assert fault(api.send("cust1", "POST", "/mcp", body)) == expected


@pytest.mark.parametrize(
    ("method", "version", "expected"),
    [
        ("prompts/list", LEGACY, (200, -32601)),
        ("server/discover", LEGACY, (200, -32601)),
        ("ping", MODERN, (404, -32601)),
        ("initialize", MODERN, (404, -32601)),
        ("tools/list", "2030-01-01", (400, -32022)),
        ("tools/list", "2020-01-01", (400, -32022)),
    ],
)
def test_each_era_has_its_own_methods_and_statuses(api, method, version, expected):
    assert fault(ask(api, "cust1", method, version=version)) == expected


@pytest.mark.parametrize(("version", "status"), [(LEGACY, 200), (MODERN, 400)])
def test_a_call_too_malformed_to_name_a_tool_is_still_audited(api, version, status):
    response = ask(api, "cust1", "tools/call", {"arguments": {}}, version=version)
    assert fault(response) == (status, -32602)
    assert audit_row(response).meta["code"] == "invalid_params"


@pytest.mark.parametrize("header", ["MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"])
def test_a_modern_header_must_be_there_and_match_the_body(api, header):
    body, headers = message_of("tools/call", OWN_TICKETS)
    without = {name: value for name, value in headers.items() if name != header}
    for sent in (without, {**headers, header: "other"}, {**headers, header: "=?base64?!?="}):
        assert fault(api.send("cust1", "POST", "/mcp", body, headers=sent)) == (400, -32020)


def test_a_name_header_may_be_in_base64(api):
    body, headers = message_of("tools/call", OWN_TICKETS)
    headers["Mcp-Name"] = f"=?base64?{base64.b64encode(headers['Mcp-Name'].encode()).decode()}?="
    assert not api.send("cust1", "POST", "/mcp", body, headers=headers).json()["result"]["isError"]


@pytest.mark.parametrize("method", ["GET", "POST", "DELETE"])
def test_without_a_token_every_method_points_at_the_metadata(api, settings, method):
    api.client.force_login(user("sa"), "django.contrib.auth.backends.ModelBackend")
    response = api.client.generic(method, "/mcp", "{}", headers={"Accept": "text/event-stream"})
    assert refusal(response) == (401, "unauthenticated")
    address = f"{settings.PUBLIC_URL}{METADATA}/mcp"
    assert response["WWW-Authenticate"] == f'Bearer resource_metadata="{address}"'


def test_a_wrong_token_is_called_invalid(api):
    response = api.client.post("/mcp", headers={"Authorization": "Bearer wrong"})
    assert response.status_code == 401
    assert 'error="invalid_token"' in response["WWW-Authenticate"]


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_there_is_no_stream_to_open_or_close(api, method):
    response = api.send("cust1", method, "/mcp", headers={"Accept": "text/event-stream"})
    assert (response.status_code, response["Allow"]) == (405, "POST")


@pytest.mark.parametrize(("method", "params"), [("tools/list", {}), ("tools/call", OWN_TICKETS)])
def test_an_admin_token_is_too_narrow(api, method, params):
    response = ask(api, "sa", method, params, scopes=["admin"])
    assert response.status_code == 403
    assert 'error="insufficient_scope"' in response["WWW-Authenticate"]


def test_a_page_of_another_site_is_refused_even_with_a_token(api, settings):
    body, headers = message_of("tools/list")
    for origin, status in [
        (settings.PUBLIC_URL, 200),
        ("https://chat.example", 403),
        ("null", 403),
    ]:
        response = api.send("cust1", "POST", "/mcp", body, headers={**headers, "Origin": origin})
        assert response.status_code == status


def test_without_a_database_the_answer_is_503_and_not_a_new_sign_in(api, monkeypatch):
    def down():
        raise OperationalError

    monkeypatch.setattr("gateway.callers.current_snapshot", down)
    assert refusal(ask(api, "cust1", "tools/list")) == (503, "unavailable")


@pytest.mark.parametrize("path", [METADATA, f"{METADATA}/mcp"])
def test_metadata_names_the_provider_only_when_there_is_one(client, settings, path):
    assert client.get(path).json()["resource"] == f"{settings.PUBLIC_URL}/mcp"
    assert "authorization_servers" not in client.get(path).json()
    settings.OIDC_ISSUER = "https://sso.example"
    assert client.get(path).json()["authorization_servers"] == ["https://sso.example"]


def test_a_client_can_follow_the_401_to_a_token_that_works(api, settings):
    body, headers = message_of("tools/call", {"name": "xiaoshou_search_customers"})
    with Provider() as provider:
        for name, value in (provider.environment | {"OIDC_TRUSTED_CLIENTS": [CHAT]}).items():
            setattr(settings, name, value)
        challenge = dict(re.findall(r'(\w+)="(.*?)"', api.client.get("/mcp")["WWW-Authenticate"]))
        metadata = api.client.get(challenge["resource_metadata"]).json()
        assert metadata["authorization_servers"] == [provider.url]
        assert challenge["scope"].split() == metadata["scopes_supported"]
        token = provider.token("demo-sales1", aud=[metadata["resource"]])
        headers["Authorization"] = f"Bearer {token}"
        response = api.client.post("/mcp", body, "application/json", headers=headers)
    assert response.json()["result"]["structuredContent"]["data"]
    assert audit_row(response).username == "sales1"


def test_the_text_copy_of_an_answer_keeps_every_awkward_character(api, company):
    awkward = 'a "quote", a \\ and \\" and \\\\n, a\nline\t\x01\x7f\u2028 工单 😀'
    company.tickets_of("CUST-0001")[0]["modelUsed"] = awkward
    result = ask(api, "cust1", "tools/call", OWN_TICKETS).json()["result"]
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
    assert awkward in [row["modelUsed"] for row in result["structuredContent"]["data"]]
