from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from django.utils import timezone

from accounts.models import RoleAssignment, Token, User
from policies.models import System, Tool, ToolPermission
from tests.api import audit_row, refusal, user
from tests.factories import UserFactory, give_scope, grant
from tools.registry import registry

SEARCH = "xiaoshou.search_customers"
DENIED = (403, "tool_denied")


def listed(api, username):
    return [tool["key"] for tool in api.send(username, "GET", "/api/capabilities").json()["tools"]]


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


@pytest.mark.parametrize("username", ["sa", "pa", "sales1", "ops1", "tech1", "cust1"])
def test_tool_is_listed_exactly_when_its_grant_check_passes(api, username):
    keys = registry().tools
    passed = [key for key in keys if refusal(api.call(username, key, no_such=1)) != DENIED]
    assert passed == listed(api, username)
    assert passed


def test_me_tells_who_the_caller_is(api):
    me = api.send("sales1", "GET", "/api/me").json()
    assert me.pop("user")["username"] == "sales1"
    assert me == {
        "roles": ["internal_sales"],
        "casdoor_sub": "demo-sales1",
        "department_id": "sales",
        "region": "CN-EAST",
    }


LOSSES = {
    "no_grant": lambda: sql(f"DELETE FROM policies_toolpermission WHERE tool_id = '{SEARCH}'"),
    "denied_by_rule": lambda: grant(user("sales1"), SEARCH, allow=False),
    "tool_disabled": lambda: Tool.objects.update(is_enabled=False),
    "system_disabled": lambda: System.objects.update(is_enabled=False),
}


@pytest.mark.parametrize("reason", LOSSES)
def test_lost_access_holds_from_the_next_call_and_only_the_audit_row_says_why(
    api, standins, reason
):
    assert api.data("sales1", SEARCH)
    standins.xiaoshou.requests.clear()
    LOSSES[reason]()
    response = api.call("sales1", SEARCH)
    assert refusal(response) == DENIED
    assert (
        response.json()["error"]["message"]
        == api.call("sales1", "no.such").json()["error"]["message"]
    )
    row = audit_row(response)
    assert (row.action, row.outcome, row.meta["reason"]) == ("deny", "denied", reason)
    assert SEARCH not in listed(api, "sales1")
    assert not standins.xiaoshou.requests


def test_system_without_a_key_is_not_listed(api, settings):
    del settings.UPSTREAM_SETTINGS["SUPER_OPS_API_KEY"]
    registry.cache_clear()
    assert SEARCH not in listed(api, "sa")
    assert audit_row(api.call("sa", SEARCH)).meta["reason"] == "not_configured"


@pytest.mark.parametrize("model", [RoleAssignment, ToolPermission, Token])
def test_expiry_holds_with_no_write_to_the_database(api, monkeypatch, model):
    api.token("sales1")
    soon = timezone.now() + timedelta(hours=1)
    model.objects.update(expires_at=soon)
    assert api.data("sales1", SEARCH)
    monkeypatch.setattr(timezone, "now", lambda: soon)
    assert api.call("sales1", SEARCH).status_code == (401 if model is Token else 403)


def test_deactivated_user_is_nobody(api):
    assert api.data("sales1", SEARCH)
    User.objects.update(is_active=False)
    assert refusal(api.call("sales1", SEARCH)) == (401, "unauthenticated")


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer egw_unknown", "Basic c2E6c2E=", "Bearer é"]
)
def test_bad_credential_is_a_401(api, header):
    response = api.client.get("/api/me", headers={"Authorization": header, "X-Dev-User": "sa"})
    assert refusal(response) == (401, "unauthenticated")
    assert response["WWW-Authenticate"].startswith("Bearer")


def test_chat_token_and_admin_token_do_not_stand_in_for_each_other(api):
    body = {"tool": SEARCH}
    assert refusal(api.send("sa", "POST", "/api/tools/call", body, scopes=["admin"])) == (
        403,
        "forbidden",
    )
    assert refusal(api.send("sa", "GET", "/api/admin/users")) == (403, "forbidden")


def test_customer_given_an_admin_role_by_plain_sql_is_still_no_admin(api):
    assert api.admin("sa", "GET", "users").status_code == 200
    RoleAssignment.objects.bulk_create([RoleAssignment(user=user("sa"), role_id="customer")])
    assert api.admin("sa", "GET", "users").status_code == 403
    assert refusal(api.call("sa", SEARCH)) == DENIED


@pytest.mark.parametrize(
    ("constraints", "passing", "failing"),
    [
        ({"properties": {"region": {"enum": ["华东"]}}}, {"region": "华东"}, {"region": "华北"}),
        ({"properties": {"region": {"enum": ["华东"]}}}, {"region": "华东"}, {}),
        ({"properties": {"limit": {"maximum": 10}}}, {"limit": 10}, {}),
        ({"properties": {"q": False}}, {}, {"q": "bank"}),
        (
            {"anyOf": [{"properties": {"q": {"maximum": 5}}}, {"required": ["region"]}]},
            {"region": "x"},
            {"q": "text"},
        ),
        ({"not": {"properties": {"region": {"const": "华北"}}}}, {"region": "华东"}, {}),
        ({"not": {"not": {"properties": {"region": {"const": "x"}}}}}, {"region": "x"}, {}),
        ({"if": {"properties": {"region": {"const": "x"}}}, "else": False}, {"region": "x"}, {}),
    ],
)
def test_constraint_that_fails_or_cannot_be_evaluated_refuses(api, constraints, passing, failing):
    analyst = UserFactory()
    grant(analyst, SEARCH, constraints=constraints)
    give_scope(analyst, "xiaoshou/customer", {"all": True})
    assert api.call(analyst.username, SEARCH, **passing).status_code == 200
    assert refusal(api.call(analyst.username, SEARCH, **failing)) == (403, "argument_denied")


@pytest.mark.parametrize(
    "constraints",
    [
        *({}, [], {"region": "华东"}, {"properties": {"colour": {"const": 1}}}, {"type": 3}),
        *({"$ref": "#/nowhere"}, {"properties": {"q": {"pattern": "("}}}, {"properties": []}),
    ],
)
def test_unusable_constraint_cannot_be_saved_and_refuses_if_forced_in(api, constraints):
    with pytest.raises(ValidationError):
        grant(user("sales1"), SEARCH, constraints=constraints)
    ToolPermission.objects.update(constraints=constraints)
    assert refusal(api.call("sales1", SEARCH, q="demo")) == (403, "argument_denied")


def test_rate_limit_follows_the_user_whatever_the_headers_say(api, settings):
    settings.RATE_LIMIT = "2/hour"
    name = UserFactory(roles=["internal_sales"]).username
    responses = [
        api.send(name, "POST", "/api/tools/call", body, headers={"X-Forwarded-For": f"192.0.2.{n}"})
        for n, body in enumerate([{"tool": SEARCH}, b"{", {"tool": SEARCH, "params": {"q": "a"}}])
    ]
    assert [response.status_code for response in responses] == [200, 400, 429]
    assert int(responses[2]["Retry-After"]) > 0
    assert [audit_row(response).outcome for response in responses] == ["ok", "error", "denied"]
    assert api.data("sales1", SEARCH)


def test_constraint_and_scope_give_nothing_once_the_grant_is_gone(api, standins):
    analyst = UserFactory()
    limited = grant(analyst, SEARCH, constraints={"properties": {"limit": {"maximum": 5}}})
    give_scope(analyst, "xiaoshou/customer", {"all": True})
    assert api.data(analyst.username, SEARCH, limit=5)
    standins.xiaoshou.requests.clear()
    # A constraint is a column of its grant, so it stays behind only in one that has ended.
    limited.expires_at = timezone.now()
    for remove in (limited.save, limited.delete):
        remove()
        assert refusal(api.call(analyst.username, SEARCH, limit=5)) == DENIED
        assert SEARCH not in listed(api, analyst.username)
    assert not standins.xiaoshou.requests
