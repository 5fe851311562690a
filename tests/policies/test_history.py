"""What changes leave in the audit log, by the admin API and by the commands."""

import json
from contextlib import suppress
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from accounts.models import Token, User
from audit.models import AuditLog
from config.errors import GatewayError, InvalidParams
from policies.changes import COMMAND_LINE, guarded_change
from policies.models import DataScope, IdentityMap, JournalRow, ToolPermission
from tests.api import audit_row, user
from tests.factories import UserFactory, entry


def run(*arguments, **options):
    out = StringIO()
    call_command(*arguments, stdout=out, **options)
    return out.getvalue()


def whole_log():
    return str(list(AuditLog.objects.values()))


def test_a_change_is_logged_with_its_author_before_and_after(api):
    row = audit_row(api.admin("pa", "PATCH", f"users/{user('sales1').pk}", {"region": "华北"}))
    assert (row.username, row.action, row.request["operation"]) == ("pa", "change", "update")
    assert (row.meta["before"]["region"], row.meta["after"]["region"]) == ("CN-EAST", "华北")
    assert (row.meta["changed"], row.meta["route"]) == (["region"], "admin_api")
    assert not JournalRow.objects.exists()


def test_a_deletion_logs_all_that_goes_with_it_and_the_log_outlives_its_subject(api):
    key = str(user("sales1").pk)
    api.call("sales1", "xiaoshou.search_customers")
    rows = AuditLog.objects.filter(
        request_id=api.admin("pa", "DELETE", f"users/{key}")["X-Request-ID"]
    )
    assert {(row.request["model"], row.request["operation"]) for row in rows} == {
        *(("user", "delete"), ("roleassignment", "delete")),
        *(("token", "delete"), ("linkedaccount", "update")),
    }
    assert all(key in row.response_summary["ids"] for row in rows)
    assert AuditLog.objects.filter(username="sales1", action="call").exists()


def test_no_code_or_secret_reaches_the_log_though_a_change_to_one_shows(api, monkeypatch):
    code, path = "k7Qx-code", f"users/{user('cust1').pk}"
    changed = api.admin("sa", "PATCH", path, {"customer_id": code, "metadata": {"note": code}})
    meta = audit_row(changed).meta
    assert meta["before"]["customer_id"] != meta["after"]["customer_id"]
    scope = {"source_system": "*", "entity_type": "*", "scope": {"customer_id": [code]}}
    subject = {"subject_type": "role", "subject_id": "customer"}
    assert api.admin("sa", "POST", "data-scopes", scope | subject).status_code == 201
    path = f"identity-map/{entry('xiaoshou/customer', 1).pk}"
    assert api.admin("sa", "PATCH", path, {"customer_id": code}).status_code == 200
    token = run("token", "create", "tech1").strip()
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", "correct horse")
    run("createsuperuser", username="root", interactive=False)

    root, digest = user("root"), Token.objects.get(user=user("tech1")).digest
    for secret in (code, "CUST-", token, digest, "correct horse", root.password, root.session_salt):
        assert secret not in whole_log()
    assert root.is_superuser
    assert root.check_password("correct horse")


def test_a_failed_inner_block_leaves_nothing_in_the_outer_one(demo):
    with guarded_change(COMMAND_LINE) as change:
        UserFactory(username="kept")
        with suppress(KeyError), guarded_change(COMMAND_LINE):
            UserFactory(username="dropped")
            raise KeyError
        UserFactory().delete()
    assert [diff.after["username"] for diff in change.diffs] == ["kept"]


@pytest.mark.parametrize(
    "write",
    [
        lambda: DataScope.objects.update(scope={"colour": "red"}),
        lambda: ToolPermission.objects.update(constraints={"required": ["nope"]}),
        lambda: User.objects.update(region="x" * 101),
        lambda: User.objects.update(customer_id="***"),
        lambda: IdentityMap.objects.bulk_create([IdentityMap(source_system="nope")]),
    ],
)
def test_a_bulk_write_is_validated(demo, write):
    with pytest.raises(InvalidParams), guarded_change(COMMAND_LINE):
        write()


def test_a_user_can_be_deleted_after_their_records_connector_is_gone(api):
    names = {"source_system": "gone", "entity_type": "thing", "source_entity_id": "1"}
    IdentityMap.objects.create(**names, owner_user=user("tech1"))
    assert api.admin("pa", "DELETE", f"users/{user('tech1').pk}").status_code == 204


def test_the_commands_make_a_first_admin_whose_token_opens_the_admin_api(db):
    run("user", "create", "first", "--role", "super_admin", "--sub", " abc\r")
    [token] = run("token", "create", "first", "--scope", "admin").splitlines()
    answer = Client().get("/api/admin/users", headers={"Authorization": f"Bearer {token}"})
    [first] = answer.json()["results"]
    assert (first["roles"], first["casdoor_sub"]) == (["super_admin"], "abc")
    assert AuditLog.objects.filter(action="change", meta__route="command").count() == 3


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("user create sa", "already exists"),
        ("user create new --sub demo-sales1", "already exists"),
        ("user create new --role nope", "No such role"),
        ("user create new --role customer --role super_admin", "both a customer and an admin"),
        ("user create a/b", "valid username"),
        ("token create nobody", "no user nobody"),
        ("token create tech1 --scope admin", "Only an admin"),
        ("token create sa --scope admin --scope tools:call", "combines with no other"),
    ],
)
def test_a_command_that_is_refused_says_why_and_writes_nothing(demo, command, told):
    with pytest.raises((CommandError, GatewayError), match=told):
        run(*command.split())
    assert (User.objects.count(), Token.objects.count()) == (6, 0)


def test_loading_the_fixtures_again_changes_nothing(api):
    api.token("sales1")
    logged = AuditLog.objects.count()
    run("loaddata", "baseline")
    assert AuditLog.objects.count() == logged
    counts = [model.objects.count() for model in (User, IdentityMap, ToolPermission)]
    run("loaddata", "demo")
    assert [model.objects.count() for model in (User, IdentityMap, ToolPermission)] == counts
    assert len(api.data("sales1", "xiaoshou.search_customers")) == 2


@pytest.mark.parametrize(
    "rule",
    [
        ("datascope", "{role: customer, source_system: x, entity_type: x, scope: {all: true}}"),
        ("datascope", "{role: customer, source_system: '*', entity_type: '*', scope: {}}"),
        ("fieldpolicy", "{source_system: '*', entity_type: ticket, field_path: x, policy: drop}"),
        ("fieldpolicy", "{source_system: '*', entity_type: '*', field_path: x, policy: blur}"),
        ("toolpermission", "{role: customer, tool: admin.grant}"),
    ],
)
def test_a_fixture_with_a_bad_rule_loads_nothing(db, tmp_path, rule):
    good = ("toolpermission", "{role: customer, tool: gongdan.get_ticket}")
    path = tmp_path / "rules.yaml"
    lines = (f"- {{model: policies.{model}, fields: {fields}}}" for model, fields in (good, rule))
    path.write_text("\n".join(lines))
    with pytest.raises(GatewayError):
        run("loaddata", path)
    assert not ToolPermission.objects.exists()


def test_a_fixture_cannot_store_an_expiry_that_no_page_could_show(demo, tmp_path):
    def load(expiry):
        fields = {"user": ["sales1"], "role": "internal_ops", "expires_at": expiry}
        path = tmp_path / "role.json"
        path.write_text(json.dumps([{"model": "accounts.roleassignment", "fields": fields}]))
        run("loaddata", str(path))

    for expiry in "9999-12-31T23:00:00Z", "9999-12-31T23:00:00-08:00":
        with pytest.raises(InvalidParams):
            load(expiry)
    load("2999-12-31T23:00:00Z")
    assert "internal_ops" in user("sales1").role_keys
