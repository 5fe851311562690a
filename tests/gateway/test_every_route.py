"""REST, MCP, OpenAPI and the workspace give the same decision, data and audit row."""

import pytest
from django.test import Client
from django.urls import reverse

from audit.models import AuditLog
from policies.models import Tool
from tests.api import user
from tests.gateway.mcp.wire import LEGACY, MODERN, ask
from tools.standins import UNMAPPED_TICKET_ID


def by_rest(api, username, key, params):
    response = api.call(username, key, **params)
    return response, response.json()


def by_openapi(api, username, key, params):
    response = api.send(username, "POST", f"/api/tools/{key.replace('.', '_')}", params)
    return response, response.json()


def by_mcp(version):
    def call(api, username, key, params):
        asked = {"name": key.replace(".", "_"), "arguments": params}
        response = ask(api, username, "tools/call", asked, version=version)
        result = response.json()["result"]
        assert result["isError"] == ("error" in result["structuredContent"])
        return response, result["structuredContent"]

    return call


def by_workspace(api, username, key, params):
    browser = Client()
    browser.force_login(user(username), "django.contrib.auth.backends.ModelBackend")
    response = browser.post(reverse("tool", args=[key]), params)
    error = response.context.get("error")
    return response, error.body("") if error else response.context["answer"]


ROUTES = [
    ("rest", by_rest),
    ("mcp", by_mcp(LEGACY)),
    ("mcp", by_mcp(MODERN)),
    ("openapi", by_openapi),
    ("workspace", by_workspace),
]
# What differs between two equal calls, or says how one came in.
INCIDENTAL = {"request_id", "run_id", "approval_url", "ms", "route", "credential"}


def essence(value):
    if isinstance(value, dict):
        return {name: essence(item) for name, item in value.items() if name not in INCIDENTAL}
    return [essence(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("username", "key", "params", "code", "reason"),
    [
        ("cust1", "gongdan.get_own_tickets", {}, None, None),
        ("ops1", "gongdan.search_tickets", {}, None, None),
        ("sales1", "xiaoshou.search_customers", {"limit": 50}, None, None),
        ("cust1", "gongdan.get_ticket", {"ticket_id": UNMAPPED_TICKET_ID}, "not_found", None),
        ("cust1", "gongdan.get_own_tickets", {"limit": 501}, "invalid_params", "limit"),
        ("cust1", "xiaoshou.search_customers", {}, "tool_denied", "no_grant"),
        ("sa", "kb.search", {"query": "vpn"}, "tool_denied", "tool_disabled"),
        ("sa", "gongdan.delete_everything", {}, "tool_denied", "unknown_tool"),
        ("sa", "admin.users", {}, "tool_denied", "unknown_tool"),
    ],
)
def test_every_route_gives_the_same_decision_data_and_audit_rows(
    api, standins, username, key, params, code, reason
):
    Tool.objects.filter(key="kb.search").update(is_enabled=False)
    fields = "user_id", "tool_key", "action", "outcome", "request", "response_summary", "meta"
    seen = []
    for route, call in ROUTES:
        response, body = call(api, username, key, params)
        logged = AuditLog.objects.filter(request_id=response["X-Request-ID"]).order_by("id")
        rows = list(logged.values(*fields))
        assert (rows[-1]["meta"]["route"], rows[-1]["tool_key"]) == (route, key)
        assert body.get("error", {}).get("code") == code
        assert code or body["data"]
        assert not reason or rows[-1]["meta"]["reason"] == reason
        seen.append(essence({"body": body, "rows": rows}))
    assert seen == [seen[0]] * len(ROUTES)
    if code == "tool_denied":
        assert not any(standin.requests for standin in standins.all)
