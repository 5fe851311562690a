import base64

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema

from accounts.models import User
from audit.models import AuditLog
from gateway.console.api import urls
from tests.api import audit_row, refusal, user
from tests.factories import UserFactory, entry, give_scope

RESOURCES = [
    *("users", "roles", "linked-accounts", "tokens", "systems", "tools", "tool-permissions"),
    *("data-scopes", "field-policies", "identity-map", "audit"),
]
CRM = {"source_system": "xiaoshou", "entity_type": "customer"}


def listed(api, path, who="pa"):
    response = api.admin(who, "GET", path)
    assert response.status_code == 200, response.content
    assert response.json().keys() == {"next", "previous", "results"}
    return response.json()["results"]


def customers(api, username):
    return sorted(row["id"] for row in api.data(username, "xiaoshou.search_customers"))


def changes():
    return AuditLog.objects.filter(action="change", meta__route="admin_api")


def test_only_an_admin_with_the_admin_scope_gets_in_and_refusals_are_audited(api):
    api.token("pa", "admin")
    for path in ["", *RESOURCES]:
        url = f"/api/admin/{path}"
        assert api.admin("pa", "GET", path).status_code == 200
        assert refusal(Client().get(url)) == (401, "unauthenticated")
        for who, reason in (("sa", "token_scope"), ("ops1", "not_an_admin")):
            response = api.send(who, "GET", url)
            assert refusal(response) == (403, "forbidden")
            row = audit_row(response)
            assert (row.username, row.action, row.meta["reason"]) == (who, "deny", reason)


def test_an_admin_token_dies_with_its_holders_role(api):
    assert api.admin("pa", "GET", "users").status_code == 200
    api.admin("sa", "DELETE", f"users/{user('pa').pk}/roles/permission_admin")
    assert refusal(api.admin("pa", "GET", "users")) == (403, "forbidden")


def test_browsable_api_serves_an_admins_session_and_nothing_to_others(api):
    admin, other = Client(headers={"Accept": "text/html"}), Client(headers={"Accept": "text/html"})
    admin.force_login(user("pa"), "django.contrib.auth.backends.ModelBackend")
    other.force_login(user("ops1"), "django.contrib.auth.backends.ModelBackend")
    details = [f"users/{user('cust1').pk}", f"identity-map/{entry('xiaoshou/customer', 1).pk}"]
    for path in ["", *RESOURCES, *details]:
        page = admin.get(f"/api/admin/{path}")
        assert page.status_code == 200, path
        assert b"CUST-0001" not in page.content
    assert b"is_active&quot;: true" in admin.get("/api/admin/users?username=none").content
    page = other.get("/api/admin/users")
    assert page.status_code == 403
    assert b"sales1" not in page.content


def test_a_session_writes_only_with_its_csrf_token(api):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(user("pa"), "django.contrib.auth.backends.ModelBackend")
    request = ("/api/admin/users", {"username": "new"}, "application/json")
    assert browser.post(*request).status_code == 403
    browser.cookies["csrftoken"] = token = "a" * 32
    assert browser.post(*request, headers={"X-CSRFToken": token}).status_code == 201


def test_a_new_salesperson_gets_their_customers_by_a_role_and_a_link(api):
    made = api.admin("pa", "POST", "users", {"username": "sales2", "display_name": "销售二"})
    assert made.status_code == 201
    path = f"users/{made.json()['id']}"
    given = api.admin("pa", "POST", f"{path}/roles", {"role": "internal_sales"}).json()
    assert given["roles"] == ["internal_sales"]
    assert given["role_assignments"][0]["granted_by"] == str(user("pa").pk)
    assert customers(api, "sales2") == []

    [account] = listed(api, "linked-accounts?system=xiaoshou&linked=false")
    api.admin("pa", "PATCH", f"linked-accounts/{account['id']}", {"user_id": made.json()["id"]})
    assert customers(api, "sales2") == [3, 4]

    assert api.admin("pa", "DELETE", f"{path}/roles/internal_sales").status_code == 204
    assert refusal(api.call("sales2", "xiaoshou.search_customers")) == (403, "tool_denied")
    assert api.admin("pa", "DELETE", f"{path}/roles/internal_sales").status_code == 404


def test_roles_in_a_users_body_replace_theirs_and_keep_an_expiry(api):
    path = f"users/{user('tech1').pk}"
    until = {"role": "internal_ops", "expires_at": "2999-01-01T00:00:00Z"}
    api.admin("pa", "POST", f"{path}/roles", until)
    body = api.admin("pa", "PATCH", path, {"roles": ["internal_ops", "internal_sales"]}).json()
    assert {held["role"]: held["expires_at"] for held in body["role_assignments"]} == {
        "internal_ops": until["expires_at"],
        "internal_sales": None,
    }


def test_each_kind_of_rule_holds_from_the_next_call_until_it_is_deleted(api):
    mine = {"subject_type": "user", "subject_id": str(user("sales1").pk)}
    scope = api.admin("pa", "POST", "data-scopes", {**mine, **CRM, "scope": {"region": "华南"}})
    assert customers(api, "sales1") == [1, 2, 3]
    api.admin("pa", "DELETE", f"data-scopes/{scope.json()['id']}")
    assert customers(api, "sales1") == [1, 2]

    rule = {**CRM, "field_path": "industry", "policy": "mask", "role_keys": ["internal_ops"]}
    made = api.admin("pa", "POST", "field-policies", rule).json()
    assert made == {**rule, "id": made["id"]}
    assert api.data("sales1", "xiaoshou.get_customer", customer_id=1)["industry"] == "***"

    deny = {**mine, "tool": "xiaoshou.get_customer", "allow": False}
    assert api.admin("pa", "POST", "tool-permissions", deny).status_code == 201
    assert api.call("sales1", "xiaoshou.get_customer", customer_id=1).status_code == 403
    assert refusal(api.admin("pa", "POST", "tool-permissions", deny)) == (409, "conflict")
    assert len(listed(api, f"tool-permissions?subject_id={mine['subject_id']}")) == 1


@pytest.mark.parametrize("path", ["tools/xiaoshou.search_customers", "systems/xiaoshou"])
def test_disabling_a_tool_or_its_system_refuses_the_next_call(api, path):
    assert api.call("sales1", "xiaoshou.search_customers").status_code == 200
    assert api.admin("pa", "PATCH", path, {"is_enabled": False}).json()["is_enabled"] is False
    assert api.call("sales1", "xiaoshou.search_customers").status_code == 403


def test_whatever_is_read_can_be_sent_back_and_changes_nothing(api):
    give_scope(user("tech1"), "gongdan/ticket", {"customer_id": ["CUST-0002", "$user.customer_id"]})
    for resource in set(RESOURCES) - {"audit", "tokens"}:
        rows = listed(api, resource)
        assert "CUST-" not in str(rows)
        for row in rows[:2] + rows[-2:]:
            response = api.admin("pa", "PUT", f"{resource}/{row.get('id') or row['key']}", row)
            assert response.status_code == 200, response.content
    assert not changes().exists()


def test_a_super_admin_reads_customer_codes(api):
    assert listed(api, "users?username=cust1", "sa")[0]["customer_id"] == "CUST-0001"
    [row] = listed(api, "identity-map?record=TK-2026-77E0E4", "sa")
    assert row["customer_id"] == row["stated"]["customer_id"] == "CUST-0001"


def test_a_masked_code_is_never_stored(api):
    masked = listed(api, "users?username=cust1")[0]["customer_id"]
    scope = {"subject_type": "role", "subject_id": "customer", **CRM}
    for method, path, body in [
        ("POST", "users", {"username": "new", "customer_id": masked}),
        ("POST", "data-scopes", {**scope, "scope": {"customer_id": [masked]}}),
        ("PATCH", f"identity-map/{entry('xiaoshou/customer', 2).pk}", {"customer_id": masked}),
    ]:
        response = api.admin("pa", method, path, body)
        assert refusal(response) == (400, "invalid_params")
        assert "Give the real code" in response.json()["error"]["message"]
    path = f"identity-map/{entry('xiaoshou/customer', 1).pk}"
    assert api.admin("pa", "PATCH", path, {"customer_id": masked}).json()["pinned"] == []


def test_an_entry_shows_what_holds_and_a_pin_beats_the_upstream_until_it_is_removed(api):
    path, sales1 = f"identity-map/{entry('xiaoshou/customer', 1).pk}", str(user("sales1").pk)
    shown = api.admin("pa", "GET", path).json()
    assert (shown["sales_user_id"], shown["department_id"]) == (sales1, "sales")
    assert (shown["pinned"], shown["stated"]["sales_account"]) == ([], "xiaoshou:1")

    pinned = api.admin("pa", "PATCH", path, {"sales_user_id": None}).json()
    assert (pinned["sales_user_id"], pinned["pinned"]) == (None, ["sales_user_id"])
    assert customers(api, "sales1") == [2]
    assert [row["id"] for row in listed(api, "identity-map?pinned=true")] == [shown["id"]]

    assert api.admin("pa", "DELETE", f"{path}/pins/sales_user_id").json() == shown
    assert customers(api, "sales1") == [1, 2]

    assert api.admin("pa", "PATCH", path, {"region": "华东"}).json()["pinned"] == ["region"]
    assert api.admin("pa", "PUT", path, shown).json() == shown


def test_mapping_the_unmapped_ticket_shows_it(api):
    assert len(api.data("ops1", "gongdan.search_tickets")) == 10
    [missing] = listed(api, "audit?action=missing_identity_map")[0]["response_summary"]["ids"]
    body = {"source_system": "gongdan", "entity_type": "ticket", "source_entity_id": missing}
    made = api.admin("pa", "POST", "identity-map", {**body, "region": "华东", "customer_id": None})
    assert made.json()["pinned"] == ["region"]
    assert len(api.data("ops1", "gongdan.search_tickets")) == 11
    assert refusal(api.admin("pa", "POST", "identity-map", body)) == (409, "conflict")


def test_filters_select_by_what_holds(api):
    UserFactory(username="former").role_assignments.create(
        role_id="internal_ops", expires_at="2001-01-01T00:00Z"
    )
    assert [row["username"] for row in listed(api, "users?role=internal_ops")] == ["ops1"]
    assert [row["username"] for row in listed(api, "users?q=robotics")] == ["cust1"]
    for query in (f"sales_user_id={user('sales1').pk}", "department_id=sales", "region=华东"):
        rows = listed(api, f"identity-map?source_system=xiaoshou&{query}")
        assert [row["source_entity_id"] for row in rows] == ["1", "2"]
    assert {row["key"][:9] for row in listed(api, "tools?system=xiaoshou")} == {"xiaoshou."}


def test_audit_is_newest_first_and_filtered(api):
    api.call("cust1", "xiaoshou.search_customers")
    last = api.call("sales1", "xiaoshou.search_customers")["X-Request-ID"]
    assert listed(api, "audit")[0]["request_id"] == last
    assert [row["username"] for row in listed(api, "audit?outcome=denied")] == ["cust1"]
    [row] = listed(api, "audit?user=sales1&action=filter&record=2&from=2020-01-01&tool=")
    assert row["response_summary"]["filtered_count"] == 3
    assert listed(api, "audit?to=2020-01-01T00:00:00Z") == []
    assert api.admin("sa", "DELETE", f"audit/{row['id']}").status_code == 405


def test_cursors_walk_a_list_in_as_many_queries_for_one_row_as_for_many(api):
    names, path = [], "users?limit=4"
    while path:
        page = api.admin("pa", "GET", path).json()
        names += [row["username"] for row in page["results"]]
        path = page["next"] and page["next"].partition("/api/admin/")[2]
    assert names == list(User.objects.values_list("username", flat=True))
    for resource in RESOURCES:
        counts = []
        for limit in (1, 100):
            with CaptureQueriesContext(connection) as queries:
                listed(api, f"{resource}?limit={limit}")
            counts.append(len(queries))
        assert counts[1] <= counts[0] + 1 <= 6, resource


def test_bad_paths_and_queries_get_a_clear_error(api):
    for resource in RESOURCES:
        for key in ("9" * 30, "9" * 5000, "no-such", "%00", "%ff", "-1"):
            assert api.admin("sa", "GET", f"{resource}/{key}").status_code in (400, 404)
        for position in (b"p=%00", b"p=" + b"9" * 30, b"p=x", b"o=x", b"\xff"):
            cursor = base64.b64encode(position).decode()
            assert api.admin("sa", "GET", f"{resource}?cursor={cursor}").status_code in (200, 400)
    for path in [
        *("users?q=%00", "users?rol=x", "tokens?user_id=x", "identity-map?sales_user_id=1"),
        *("audit?from=yesterday", "audit?to=0001-01-01T00:00:00%2B14:00", "audit?user=%00"),
        *("audit?outcome=fine", "data-scopes?subject_type=team", "users?is_active=perhaps"),
    ]:
        assert refusal(api.admin("sa", "GET", path)) == (400, "invalid_params"), path


def test_a_rule_that_names_something_unknown_is_refused_by_field(api):
    role = {"subject_type": "role", "subject_id": "internal_tech"}
    for path, body, field in [
        ("data-scopes", {**role, **CRM, "scope": {}}, "scope"),
        ("data-scopes", {**role, **CRM, "scope": {"colour": "red"}}, "scope"),
        ("data-scopes", {**role, **CRM, "entity_type": "x", "scope": {"all": True}}, "entity_type"),
        ("field-policies", {**CRM, "field_path": "nope", "policy": "drop"}, "field_path"),
        ("tool-permissions", {**role, "tool": "admin.grant"}, "tool"),
        (
            "tool-permissions",
            {**role, "subject_id": "x", "tool": "gongdan.get_ticket"},
            "subject_id",
        ),
        ("identity-map", {**CRM, "source_system": "x", "source_entity_id": "9"}, "source_system"),
    ]:
        error = api.admin("sa", "POST", path, body).json()["error"]
        assert (error["code"], list(error["details"])) == ("invalid_params", [field])
    assert not changes().exists()


def test_the_schema_is_valid_and_needs_no_guesses(db):
    GENERATOR_STATS.reset()
    schema = SchemaGenerator(patterns=urls.urlpatterns).get_schema(public=True)
    validate_schema(schema)
    assert not GENERATOR_STATS
    assert {f"/api/admin/{resource}" for resource in RESOURCES} <= schema["paths"].keys()


def test_an_expiry_in_a_users_body_never_gives_the_role_for_good(api):
    held, path = user("ops1").role_assignments, f"users/{user('ops1').pk}"
    held.update(expires_at="2099-01-01T00:00:00.123456Z")
    read = api.admin("pa", "GET", path).json()
    assert api.admin("pa", "PUT", path, read).status_code == 200
    copy = {"username": "copy", **{name: read[name] for name in ("roles", "role_assignments")}}
    assert refusal(api.admin("pa", "POST", "users", copy)) == (400, "invalid_params")
    assert refusal(api.admin("pa", "PATCH", path, {"role_assignments": []}))[0] == 400
    held.update(expires_at="2020-01-01T00:00Z")
    assert refusal(api.admin("pa", "PUT", path, read)) == (400, "invalid_params")
    assert not user("ops1").role_keys
    assert not User.objects.filter(username="copy").exists()


def test_a_repeated_parameter_is_refused(api):
    assert refusal(api.admin("pa", "GET", "users?role=internal_ops&role=customer"))[0] == 400
    twice = f"users/{user('ops1').pk}?preview=true&preview=false"
    assert refusal(api.admin("pa", "DELETE", twice)) == (400, "invalid_params")
    assert user("ops1")
