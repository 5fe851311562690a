"""The rules for admins hold on every form, inline and bulk action of every registered model."""

from datetime import date

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.core.files.uploadedfile import SimpleUploadedFile

from accounts.models import LinkedAccount, Role, RoleAssignment, Token, User
from accounts.tokens import issue_token
from audit.models import AuditLog
from policies.models import DataScope, FieldPolicy, IdentityMap, System, Tool, ToolPermission
from policies.triggers import WATCHED
from tests.api import user
from tests.factories import UserFactory, entry, give_scope, grant
from tests.gateway.console.visitor import EDITABLE, Visitor, everything, url

pytestmark = pytest.mark.usefixtures("demo")

LATER = "2099-01-01T00:00"


def token_of(person):
    issue_token(person)
    return Token.objects.get(user=person)


# For each model: a row that bears on a permission admin's own access, and an edit of it.
OWN_ACCESS = {
    User: lambda pa: (pa, {"department_id": "sales"}),
    Role: lambda pa: (Role.objects.get(key="permission_admin"), {"name": "Mine"}),
    RoleAssignment: lambda pa: (pa.role_assignments.get(), {"expires_at": LATER}),
    LinkedAccount: lambda pa: (LinkedAccount.objects.filter(user=None)[0], {"user": pa.pk}),
    Token: lambda pa: (token_of(pa), None),
    ToolPermission: lambda pa: (grant(pa, "gongdan.get_ticket", allow=False), {"allow": True}),
    DataScope: lambda pa: (give_scope(pa, "gongdan/ticket", {"region": "x"}), {"extent": "all"}),
    FieldPolicy: lambda pa: (FieldPolicy.objects.get(field_path="contactInfo"), {"policy": "hash"}),
    IdentityMap: lambda pa: (entry("xiaoshou/customer", 3), {"sales_user": pa.pk}),
}
# Their switches are the same for everybody.
NOBODYS_OWN = {System, Tool}
NEW_FOR = {
    RoleAssignment: lambda who: {"user": who.pk, "role": "internal_ops"},
    ToolPermission: lambda who: {"user": who.pk, "tool": "gongdan.get_ticket"},
    DataScope: lambda who: {"user": who.pk, "target": "*/*", "extent": "all"},
    LinkedAccount: lambda who: {"user": who.pk, "system": "gongdan", "account_id": "new"},
    IdentityMap: lambda who: {
        "sales_user": who.pk,
        "target": "xiaoshou/customer",
        "source_entity_id": "900",
    },
}


def name(model):
    return model.__name__


def assert_refused(attempt):
    before, refusals = everything(), AuditLog.objects.filter(action="change_refused").count()
    response = attempt()
    assert everything() == before
    assert AuditLog.objects.filter(action="change_refused").count() == refusals + 1
    assert not AuditLog.objects.filter(action="change", username="pa").exists()
    assert 'class="success"' not in response.text
    return response


def assert_allowed(attempt):
    before = everything()
    attempt()
    assert everything() != before
    assert AuditLog.objects.filter(action="change", meta__route="console").exists()
    assert not LogEntry.objects.exists()


def test_console_has_every_model_that_bears_on_access_and_no_other_but_the_log():
    own_table = {model for model in WATCHED if not model._meta.auto_created}
    assert set(admin.site._registry) == own_table | {AuditLog}
    assert set(OWN_ACCESS) | NOBODYS_OWN == set(EDITABLE)


@pytest.mark.parametrize("model", [m for m in OWN_ACCESS if m is not Token], ids=name)
def test_permission_admin_cannot_edit_own_access_though_a_super_admin_can(model):
    row, changes = OWN_ACCESS[model](user("pa"))
    assert_refused(lambda: Visitor("pa").edit(row, **changes))
    assert_allowed(lambda: Visitor("sa").edit(row, **changes))


@pytest.mark.parametrize("model", NEW_FOR, ids=name)
def test_permission_admin_adds_access_for_others_but_not_for_themselves(model):
    pa = Visitor("pa")
    assert_refused(lambda: pa.submit(url(model, "add"), **NEW_FOR[model](user("pa"))))
    assert_allowed(lambda: pa.submit(url(model, "add"), **NEW_FOR[model](user("sales1"))))


@pytest.mark.parametrize("way", ["page", "action"])
@pytest.mark.parametrize(
    "model", [User, RoleAssignment, ToolPermission, DataScope, FieldPolicy], ids=name
)
def test_permission_admin_cannot_delete_what_binds_them(model, way):
    row, _ = OWN_ACCESS[model](user("pa"))

    def delete_as(username):
        if way == "page":
            return Visitor(username).submit(url(model, "delete", row.pk))
        return Visitor(username).act("delete_selected", [row])

    assert_refused(lambda: delete_as("pa"))
    assert_allowed(lambda: delete_as("sa"))


IMPORTS = {
    User: "username,department_id\n{},finance\n",
    IdentityMap: "source_system,entity_type,source_entity_id,sales_user\nxiaoshou,customer,3,{}\n",
}


def test_only_users_and_map_entries_are_imported():
    assert {m for m, its in admin.site._registry.items() if hasattr(its, "import_view")} == {
        *IMPORTS
    }


@pytest.mark.parametrize("model", IMPORTS, ids=name)
def test_import_is_refused_for_an_admins_own_access_and_not_for_anothers(model):
    pa, before = Visitor("pa"), everything()

    def upload(username):
        file = SimpleUploadedFile("rows.csv", IMPORTS[model].format(username).encode())
        return pa.post(url(model, "import"), {"file": file})

    assert "Ask another admin" in upload("pa").text
    preview = upload("tech1")
    assert everything() == before
    assert_allowed(lambda: pa.resend(preview))


def test_permission_admin_revokes_anyones_token_but_a_super_admins():
    pa, theirs, other = Visitor("pa"), token_of(user("sa")), token_of(user("tech1"))
    assert_refused(lambda: pa.act("delete_selected", [theirs, other]))
    assert_allowed(lambda: pa.act("delete_selected", [other]))


def test_no_bulk_action_of_any_model_lets_an_admin_gain_or_touch_a_super_admin():
    pa, sa = user("pa"), user("sa")
    LinkedAccount.objects.create(system="gongdan", account_id="a", email=pa.email)
    LinkedAccount.objects.create(system="gongdan", account_id="b", user=sa)
    pinned_away = entry("xiaoshou/customer", 4)
    LinkedAccount.objects.create(system="xiaoshou", account_id="9", user=pa)
    pinned_away.stated_sales, pinned_away.sales_user = "xiaoshou:9", user("sales1")
    pinned_away.save()
    attempts = {
        "give_role": ([user("tech1"), pa], {"role": "internal_sales"}),
        "take_role": ([pa], {"role": "permission_admin"}),
        "cover": ([user("ops1")], {"substitute": pa.pk, "until": date(2099, 1, 1)}),
        "offboard": ([pa], {}),
        "approve_suggestions": (LinkedAccount.objects.filter(account_id="a"), {}),
        "unlink": (LinkedAccount.objects.filter(account_id="b"), {}),
        "hand_over": (
            [entry("xiaoshou/customer", 3)],
            {"attribute": "sales_user_id", "person": pa.pk},
        ),
        "unpin": ([pinned_away], {}),
    }
    offered = {
        getattr(action, "__name__", action)
        for model_admin in admin.site._registry.values()
        for action in model_admin.actions
    }
    assert offered == {*attempts, "sync_now"}
    visitor = Visitor("pa")
    for action, (rows, answers) in attempts.items():
        assert_refused(lambda a=action, r=rows, k=answers: visitor.act(a, r, **k))


@pytest.mark.parametrize(
    ("whose", "role"),
    [("pa", "internal_ops"), ("sales1", "super_admin"), ("cust1", "permission_admin")],
)
def test_inline_cannot_give_a_forbidden_role_and_the_form_keeps_its_input(whose, role):
    inline = {"role_assignments-TOTAL_FORMS": 2, "role_assignments-1-role": role}
    refused = assert_refused(lambda: Visitor("pa").edit(user(whose), region="Typed here", **inline))
    assert refused.context["adminform"].form.non_field_errors()
    assert 'value="Typed here"' in refused.text
    assert f'value="{role}" selected' in refused.text


@pytest.mark.parametrize(
    "field", ["is_superuser", "is_staff", "groups", "user_permissions", "password", "casdoor_sub"]
)
def test_posted_flags_and_credentials_are_refused(field):
    before = everything()
    assert f"cannot set {field}" in Visitor("pa").edit(user("tech1"), **{field: "1"}).text
    assert everything() == before


def test_only_a_super_admin_opens_a_password_form():
    typed = {"password1": "a long new secret 42", "password2": "a long new secret 42"}
    pa = Visitor("pa")
    for username in ("sa", "pa", "tech1"):
        form = url(User, "password", user(username).pk)
        assert (pa.get(form).status_code, pa.post(form, typed).status_code) == (403, 403)
    assert pa.post("/admin/password_change/", typed, follow=True).status_code == 403
    assert_allowed(lambda: Visitor("sa").submit(form, **typed))
    assert user("tech1").check_password(typed["password1"])


@pytest.mark.parametrize("weak", ["short one", "password1234", "820461937502"])
def test_a_weak_password_is_refused(weak):
    form = url(User, "password", user("tech1").pk)
    assert "errorlist" in Visitor("sa").post(form, {"password1": weak, "password2": weak}).text
    assert not user("tech1").check_password(weak)


def test_permission_admin_cannot_edit_a_super_admin():
    assert_refused(lambda: Visitor("pa").edit(user("sa"), email="mine@example.com"))


@pytest.mark.parametrize("role", ["permission_admin", "super_admin"])
def test_matrix_is_refused_whole_if_one_cell_is_forbidden(role):
    cells = {f"{role}:gongdan.get_ticket": "deny", "customer:gongdan.get_ticket": "deny"}
    refused = assert_refused(lambda: Visitor("pa").submit("/admin/matrix/", **cells))
    assert 'value="deny" class="deny" selected' in refused.text


def test_preview_of_a_forbidden_change_is_refused_too():
    response = Visitor("pa").edit(user("pa"), region="mine", _preview=1)
    assert "This would change your own access" in response.text


def test_last_super_admin_stays():
    sa = Visitor("sa")
    held = user("sa").role_assignments.get()
    assert_refused(lambda: sa.edit(user("sa"), is_active=None))
    assert_refused(lambda: sa.edit(held, expires_at=LATER))
    assert_refused(lambda: sa.act("delete_selected", [held]))
    UserFactory(roles=["super_admin"])
    assert_allowed(lambda: sa.edit(held, expires_at=LATER))


def test_nobody_writes_an_audit_row_or_a_token():
    sa, token = Visitor("sa"), token_of(user("tech1"))
    row = AuditLog.objects.create(action="call", outcome="ok")
    for path in (
        url(AuditLog, "add"),
        url(AuditLog, "change", row.pk),
        url(AuditLog, "delete", row.pk),
        url(Token, "add"),
        url(Token, "change", token.pk),
    ):
        assert sa.post(path, {"post": "yes"}).status_code == 403, path
    bulk = {"action": "delete_selected", "_selected_action": row.pk, "post": "yes"}
    assert sa.post(url(AuditLog), bulk).status_code == 405


def test_people_who_are_not_admins_reach_no_page():
    RoleAssignment.objects.create(user=user("cust1"), role_id="super_admin")
    paths = ["/admin/", "/admin/matrix/", "/admin/why/", "/admin/who/", "/admin/autocomplete/"]
    paths += [url(model) for model in admin.site._registry]
    paths += [url(AuditLog, "export", "csv"), url(DataScope, "readback")]
    for visitor in map(Visitor, ("ops1", "cust1")):
        for path in paths:
            assert visitor.get(path).url.startswith("/admin/login/"), path
        assert visitor.get("/admin/", follow=True).status_code == 403


def test_no_other_apps_model_has_a_page():
    sa = Visitor("sa")
    for model in set(apps.get_models()) - set(admin.site._registry):
        assert (
            sa.get(f"/admin/{model._meta.app_label}/{model._meta.model_name}/").status_code == 404
        )
