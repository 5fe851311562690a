"""Odd values in every place of every route get an answer, and never a server error."""

import json
import os
import re
import uuid
from urllib.parse import quote

import pytest
from django.db import transaction
from django.test import Client
from django.urls import reverse

from accounts.models import LinkedAccount, Token
from gateway import published
from policies.models import DataScope, FieldPolicy, ToolPermission
from tests.api import refusal, user
from tests.factories import entry
from tests.gateway.console.visitor import EDITABLE, FormValues, Visitor, url
from tests.gateway.mcp.wire import LEGACY, MODERN, message_of
from tests.gateway.runs.actions import IN_PROGRESS
from tools.registry import registry

pytestmark = pytest.mark.skipif(
    not os.environ.get("FUZZ_EXAMPLES"), reason="takes minutes: run `make fuzz`"
)

# As they stand in a URL or a form: NUL, bytes that are no UTF-8, a lone surrogate, and so on.
TEXTS = ["a%00b", "%ff%ed%a0%80", "9" * 30, "9" * 5000, "-1", "%C2%B2", "..%2F%0A", "9999-12-31"]
TEXTS += ["0001-01-01", "%5B" * 2000, "NaN", "1e999", "%7B%22a%22:%22%5Cud800%5Cu0000%22%7D"]
# As they stand in JSON.
VALUES = ['"a\\u0000"', '"\\ud800"', "9" * 30, str(2**63), "1e308", "-1", "[" * 500 + "]" * 500]
VALUES += ["null", "true", "[[]]", '{"a":{}}', '""', '"../\\n"', '"9999-12-31"', '{"$step":[]}']
HERE = "<here>"
FORM = "application/x-www-form-urlencoded"
GOOD = {
    "ticket_id": IN_PROGRESS,
    "customer_id": 1,
    "status": "PENDING_CLOSE",
    "platform": "taiji",
    "start_date": "2026-01-01",
    "end_date": "2026-01-02",
}


@pytest.fixture
def failures():
    found = []
    yield found
    assert not found, "\n".join(found)


@pytest.fixture
def attempt(failures):
    def send(client, method, path, body="", kind="application/json", headers=None):
        client.raise_request_exception = False
        with transaction.atomic():
            response = client.generic(method, path, body, kind, headers=headers)
            transaction.set_rollback(True)
        if response.status_code >= 500 or b'"internal_error"' in response.getvalue():
            failures.append(f"{method} {path[:150]} {body[-150:]} {response.exc_info}")
        return response

    return send


def places(value):
    """The value with each of its parts, and then the whole, replaced by a marker."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from (value | {name: marked} for marked in places(part))
    elif isinstance(value, list):
        yield from ([marked] for marked in places(value[0]))
    yield HERE


def filled(marked):
    return [json.dumps(marked).replace(f'"{HERE}"', value) for value in VALUES]


def bearer(api, *scopes):
    return {"Authorization": f"Bearer {api.token('sa', *scopes)}"}


@pytest.mark.parametrize("version", [LEGACY, MODERN])
def test_any_part_of_an_mcp_message(api, attempt, version):
    call = {"name": "kb_search", "arguments": {"query": "vpn"}, "requestState": "a:b"}
    call["inputResponses"] = {"approval": {"action": "accept"}}
    held = {"name": "gongdan_update_status"}
    held["arguments"] = {"ticket_id": IN_PROGRESS, "status": "PENDING_CLOSE"}
    hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "a"}}
    asked = [("tools/call", call), ("tools/call", held), ("initialize", hello)]
    for method, params in [*asked, ("tools/list", {"cursor": "a"})]:
        forms = {"elicitation": {"form": {}}}
        message, headers = message_of(method, params, version=version, capabilities=forms)
        for marked in places(message):
            for body in filled(marked):
                attempt(api.client, "POST", "/mcp", body, headers=headers | bearer(api))


def test_any_argument_of_any_tool(api, attempt):
    for tool in registry().tools.values():
        schema, path = tool.input_schema, f"/api/tools/{tool.key.replace('.', '_')}"
        good = {name: GOOD.get(name, "text") for name in schema.get("required", ())}
        assert published.key_of(path.rpartition("/")[2]) == tool.key
        for name in schema["properties"]:
            for body in filled(good | {name: HERE}):
                attempt(api.client, "POST", path, body, headers=bearer(api))


def test_any_part_of_a_plan(api, attempt):
    headers = bearer(api, "tools:call", "copilot:read") | {"Idempotency-Key": "one"}
    step = {"tool": "gongdan.get_ticket", "params": {"ticket_id": {"$step": 1}}}
    context = {"context": {"ticket_id": IN_PROGRESS, "customer_id": 1}}
    for path, sent in [
        ("runs", {"actions": [step]}),
        ("runs", {"request": "show this customer", **context}),
        ("capabilities", context),
    ]:
        for marked in places(sent):
            for body in filled(marked):
                attempt(api.client, "POST", f"/api/copilot/{path}", body, headers=headers)


def test_any_path_query_or_header_of_the_api(api, attempt):
    paths = ["/downloads/{}", "/api/tools/{}", "/api/{}", "/api/copilot/runs/{}", "/.well-known/{}"]
    paths += [f"/api/copilot/runs?{name}={{}}" for name in ("q", "limit", "cursor", "format")]
    names = ("Accept", "Accept-Language", "Content-Type", "Idempotency-Key", "Authorization")
    headers = bearer(api, "tools:call", "copilot:read")
    for text in TEXTS:
        for path in paths:
            for method in ("GET", "POST"):
                attempt(api.client, method, path.format(text), headers=headers)
        for name in (*names, "Origin", "Mcp-Name", "Traceparent"):
            odd = headers | {name: f"application/json; indent={text}; q=é*'{text}"}
            for path in ("/mcp", "/api/tools/call", "/api/copilot/runs"):
                attempt(api.client, "POST", path, '{"tool":"kb.search"}', headers=odd)


def test_any_path_or_field_of_the_workspace(demo, attempt):
    visitor, run = Visitor("sa"), uuid.uuid4()
    pages = ["/{}", "/tools/{}", "/sign-in?next=/{}", "/admin/login/?next=/{}", "/runs/?q={}"]
    pages += ["/runs/?page={}", "/?ticket_id={0}&customer_id={0}", "/oidc/callback?state={}"]
    pages += ["/tools/xiaoshou.get_customer?customer_id={}"]
    forms = {
        "/connect": {"name": "a", "days": 7},
        "/runs/plan": {"request": "show this ticket", "ticket_id": "", "customer_id": "", "key": 1},
        f"/runs/{run}/approve": {"next": ""},
        reverse("tool", args=["xiaoshou.get_allocations"]): {"customer_id": 1, "cursor": ""},
        reverse("tool", args=["cloudcost.get_daily_report"]): {"start_date": "", "limit": 1},
        reverse("tool", args=["gongdan.add_message"]): {"ticket_id": IN_PROGRESS, "content": "a"},
        "/sign-in": {"username": "sa", "password": "wrong", "next": "/"},
        "/sign-in/demo": {"username": "sa"},
    }
    for text in TEXTS:
        for page in pages:
            attempt(visitor, "GET", page.format(text))
        attempt(visitor, "POST", f"/connect/tokens/{text}/revoke")
        for path, values in forms.items():
            client = Client() if "sign-in" in path else visitor
            for name in values:
                attempt(client, "POST", path, form_with(values, name, text), FORM)


def form_with(values, odd_name, text):
    pairs = [
        f"{name}={quote(str(value))}"
        for name, given in values.items()
        if name != odd_name
        for value in (given if isinstance(given, list) else [given])
    ]
    return "&".join([*pairs, f"{odd_name}={text}"])


@pytest.mark.parametrize("model", EDITABLE, ids=lambda model: model.__name__)
def test_any_path_or_field_of_a_models_pages(api, attempt, model):
    visitor = Visitor("sa")
    api.token("ops1")
    row = user("ops1") if model is type(user("sa")) else model.objects.last()
    listed, change = url(model), url(model, "change", row.pk)
    filters = set(re.findall(r"[?;](\w+)=", visitor.get(listed).text))
    values = FormValues(visitor.get(change)).values if model is not Token else {}
    for text in TEXTS:
        for name in {"q", "p", "o", *filters}:
            attempt(visitor, "GET", f"{listed}?{name}={text}")
        for view in ("change", "history", "delete"):
            attempt(visitor, "GET", f"{listed}{text}/{view}/")
        chosen = {"action": "delete_selected", "index": 0, "_selected_action": row.pk}
        for name in chosen:
            attempt(visitor, "POST", listed, form_with(chosen, name, text), FORM)
        for name in [name for name in values if not re.search("csrf|__prefix__|limit_[23]", name)]:
            attempt(visitor, "POST", change, form_with(values, name, text), FORM)


def test_any_query_of_the_consoles_own_pages(demo, attempt):
    visitor = Visitor("sa")
    for page in ("/admin/why/", "/admin/who/", "/admin/matrix/", "/admin/audit/auditlog/"):
        names = set(re.findall(r'<(?:input|select)[^>]* name="(\w+)"', visitor.get(page).text))
        for text in TEXTS:
            for name in names - {"csrfmiddlewaretoken"}:
                attempt(visitor, "GET", f"{page}?{name}={text}")
    lookup = {"app_label": "policies", "model_name": "datascope", "field_name": "user"}
    for text in TEXTS:
        for name in (*lookup, "term", "page"):
            attempt(visitor, "GET", f"/admin/autocomplete/?{form_with(lookup, name, text)}")


def test_an_odd_value_in_an_admin_api_field_is_saved_or_refused_as_bad_input(api):
    values = [None, 10**30, "x" * 300, "9999-12-31T23:59:59-12:00", [[]], {"a": 1e30}]
    paths = [
        f"users/{user('tech1').pk}",
        f"identity-map/{entry('xiaoshou/customer', 1).pk}",
        f"data-scopes/{DataScope.objects.filter(role='internal_sales').first().pk}",
        f"linked-accounts/{LinkedAccount.objects.first().pk}",
        f"tool-permissions/{ToolPermission.objects.filter(role='customer').first().pk}",
        f"field-policies/{FieldPolicy.objects.first().pk}",
    ]
    for path in paths:
        for name in api.admin("sa", "GET", path).json():
            for value in values:
                response = api.admin("sa", "PATCH", path, {name: value})
                assert response.status_code in (200, 400), (path, name, value)
        for body in (b"[]", b"null", b"{", b'{"a": "\\u0000"}'):
            assert refusal(api.admin("sa", "PATCH", path, body)) == (400, "invalid_params")
