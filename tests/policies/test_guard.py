"""The rules for admins, through the admin API. Each refused request has an allowed twin."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import LinkedAccount, Role, RoleAssignment, Token, User
from audit.log import Author
from audit.models import AuditLog
from config.errors import Conflict, Forbidden
from policies.changes import COMMAND_LINE, guarded_change
from policies.models import DataScope, FieldPolicy, IdentityMap, ToolPermission
from policies.triggers import WATCHED
from tests.api import audit_row, refusal, user
from tests.factories import UserFactory, entry, give_scope, grant, restrict

CRM = {"source_system": "xiaoshou", "entity_type": "customer"}
LATER = "2999-01-01T00:00:00Z"


def everything():
    return {model: list(model.objects.order_by("pk").values()) for model in WATCHED}


def send(api, who, method, path, body=None):
    """`{name}` in the path or the body stands for an id."""
    ids = {name: str(pk) for name, pk in User.objects.values_list("username", "pk")}
    ids |= {f"crm{n}": entry("xiaoshou/customer", n).pk for n in (1, 3)}
    ids["account"] = LinkedAccount.objects.get(system="xiaoshou", account_id="2").pk
    ids["mask"] = FieldPolicy.objects.get(field_path="contactInfo").pk
    filled = body and {k: v.format(**ids) if isinstance(v, str) else v for k, v in body.items()}
    return api.admin(who, method, path.format(**ids), filled)


def assert_refused(api, who, request, status, reason):
    api.token(who, "admin")
    before = everything()
    response = send(api, who, *request)
    assert response.status_code == status, response.content
    row = audit_row(response)
    assert (row.action, row.outcome, row.meta["reason"]) == ("change_refused", "denied", reason)
    assert everything() == before


def rule_for(kind, key):
    return {"subject_type": kind, "subject_id": key}


def changes_to(person, role):
    """Every way to alter one person's access, directly or through their role."""
    tool, scope = {"tool": "xiaoshou.get_allocations"}, {**CRM, "scope": {"region": "华南"}}
    return [
        ("PATCH", f"users/{person}", {"department_id": "sales"}),
        ("PATCH", f"users/{person}", {"roles": [role, "internal_tech"]}),
        ("POST", f"users/{person}/roles", {"role": "internal_sales"}),
        ("POST", f"users/{person}/roles", {"role": role, "expires_at": LATER}),
        ("PATCH", "linked-accounts/{account}", {"user_id": person}),
        ("POST", "tool-permissions", {**rule_for("user", person), **tool}),
        ("POST", "tool-permissions", {**rule_for("role", role), **tool}),
        ("POST", "data-scopes", {**rule_for("user", person), **scope}),
        ("POST", "data-scopes", {**rule_for("role", role), **scope}),
        ("PATCH", f"roles/{role}", {"name": "Renamed"}),
        ("DELETE", f"users/{person}/roles/{role}"),
        ("PATCH", f"users/{person}", {"is_active": False}),
        ("DELETE", f"users/{person}"),
    ]


@pytest.mark.parametrize(
    ("person", "role", "reason"),
    [("{pa}", "permission_admin", "own_access"), ("{sa}", "super_admin", "touches_super_admin")],
)
def test_a_permission_admin_changes_others_but_not_themselves_or_a_super_admin(
    api, person, role, reason
):
    UserFactory(roles=["super_admin"])
    ToolPermission.objects.filter(role="super_admin").delete()
    twins = zip(changes_to(person, role), changes_to("{ops1}", "internal_ops"), strict=True)
    for refused, allowed in twins:
        assert_refused(api, "pa", refused, 403, reason)
        assert send(api, "pa", *allowed).status_code < 300, allowed


def test_a_working_role_that_the_admin_holds_is_theirs_too(api):
    user("pa").role_assignments.create(role_id="internal_sales")
    deny = grant(user("pa"), "xiaoshou.get_customer", allow=False)
    scope = DataScope.objects.get(role="internal_sales")
    assert (
        send(api, "pa", "POST", "users/{tech1}/roles", {"role": "internal_sales"}).status_code
        == 201
    )
    for request in [
        ("PATCH", f"data-scopes/{scope.pk}", {"scope": {"all": True}}),
        ("PATCH", f"data-scopes/{scope.pk}", {"subject_id": "internal_tech"}),
        ("DELETE", f"tool-permissions/{deny.pk}"),
    ]:
        assert_refused(api, "pa", request, 403, "own_access")
        assert send(api, "sa", *request).status_code < 300
        DataScope.objects.filter(pk=scope.pk).update(role="internal_sales")


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        (("POST", "users/{tech1}/roles", {"role": "super_admin"}), "touches_super_admin"),
        (("POST", "users", {"username": "new", "roles": ["super_admin"]}), "touches_super_admin"),
        (("PATCH", "field-policies/{mask}", {"role_keys": []}), "touches_super_admin"),
        (("PATCH", "users/{tech1}", {"casdoor_sub": "mine"}), "sets_credential"),
        (("POST", "users", {"username": "new", "casdoor_sub": "mine"}), "sets_credential"),
        (("PATCH", "linked-accounts/{account}", {"casdoor_sub": "mine"}), "sets_credential"),
        (("PATCH", "identity-map/{crm3}", {"sales_user_id": "{pa}"}), "own_access"),
        (("PATCH", "identity-map/{crm3}", {"owner_user_id": "{pa}"}), "own_access"),
        (("DELETE", "field-policies/{mask}"), "own_access"),
        (("PATCH", "field-policies/{mask}", {"policy": "hash"}), "own_access"),
        (("PATCH", "field-policies/{mask}", {"field_path": "platform"}), "own_access"),
        (
            ("PATCH", "field-policies/{mask}", {"role_keys": ["super_admin", "permission_admin"]}),
            "own_access",
        ),
    ],
)
def test_what_only_a_super_admin_may_do(api, request_, reason):
    assert_refused(api, "pa", request_, 403, reason)
    assert send(api, "sa", *request_).status_code < 300


def test_a_permission_admin_tightens_masks_and_loosens_those_of_others(api):
    free = restrict("xiaoshou/customer", "industry", "mask", "permission_admin", "super_admin")
    for request in [
        ("PATCH", "field-policies/{mask}", {"policy": "drop"}),
        ("PATCH", "field-policies/{mask}", {"role_keys": ["super_admin", "internal_tech"]}),
        ("DELETE", f"field-policies/{free.pk}"),
        ("PATCH", "identity-map/{crm3}", {"sales_user_id": "{sales1}"}),
    ]:
        assert send(api, "pa", *request).status_code < 300, request


@pytest.mark.parametrize(
    ("scope", "request_"),
    [
        ({"region": "西北"}, ("PATCH", "identity-map/{crm3}", {"region": "西北"})),
        ({"department_id": "mine"}, ("PATCH", "users/{sales1}", {"department_id": "mine"})),
        (
            {"department_id": "sales"},
            ("PATCH", "linked-accounts/{account}", {"user_id": "{sales1}"}),
        ),
        ({"region": "华东"}, ("DELETE", "identity-map/{crm1}/pins/region")),
        ({"region": "华东"}, ("DELETE", "identity-map/{crm1}")),
    ],
)
def test_an_admin_cannot_move_records_into_their_own_scope(api, scope, request_):
    IdentityMap.objects.filter(**CRM, source_entity_id="1").update(region="elsewhere")
    own = give_scope(user("pa"), "xiaoshou/customer", scope)
    assert_refused(api, "pa", request_, 403, "own_access")
    own.delete()
    assert send(api, "pa", *request_).status_code < 300


@pytest.mark.parametrize("until", [None, LATER])
@pytest.mark.parametrize(
    "request_",
    [
        ("DELETE", "users/{sa}/roles/super_admin"),
        ("POST", "users/{sa}/roles", {"role": "super_admin", "expires_at": "2998-01-01T00:00Z"}),
        ("PATCH", "users/{sa}", {"is_active": False}),
        ("DELETE", "users/{sa}"),
    ],
)
def test_the_last_super_admin_stays(api, request_, until):
    RoleAssignment.objects.filter(role="super_admin").update(expires_at=until)
    UserFactory(roles=["super_admin"], is_active=False)
    soon = timezone.now() + timedelta(days=1)
    UserFactory().role_assignments.create(role_id="super_admin", expires_at=soon)
    assert_refused(api, "sa", request_, 409, "last_super_admin")
    UserFactory(roles=["super_admin"])
    assert send(api, "sa", *request_).status_code < 300


def test_a_customer_is_never_an_admin(api):
    for person, role in (
        ("cust1", "permission_admin"),
        ("cust1", "super_admin"),
        ("pa", "customer"),
    ):
        request = ("POST", f"users/{{{person}}}/roles", {"role": role})
        assert_refused(api, "sa", request, 409, "customer_and_admin")
    assert (
        send(api, "sa", "PATCH", "users/{cust1}", {"roles": ["permission_admin"]}).status_code
        == 200
    )
    assert send(api, "cust1", "GET", "users").status_code == 200
    user("cust1").role_assignments.create(role_id="customer")
    assert refusal(send(api, "cust1", "GET", "users")) == (403, "forbidden")


def test_a_built_in_or_held_role_is_not_deleted(api):
    RoleAssignment.objects.filter(role="internal_tech").delete()
    assert_refused(api, "sa", ("DELETE", "roles/internal_tech"), 409, "built_in_role")
    Role.objects.create(key="auditor", name="Auditor")
    holder = UserFactory(roles=["auditor"])
    assert_refused(api, "sa", ("DELETE", "roles/auditor"), 409, "still_in_use")
    holder.delete()
    assert send(api, "pa", "DELETE", "roles/auditor").status_code == 204


@pytest.mark.parametrize("name", ["is_superuser", "is_staff", "groups", "password", "session_salt"])
def test_flags_and_passwords_are_not_fields(api, name):
    for who in ("pa", "sa"):
        response = send(api, who, "PATCH", "users/{tech1}", {"region": "north", name: True})
        assert refusal(response) == (400, "invalid_params")
        assert user("tech1").region == ""


def test_a_permission_admin_revokes_tokens_but_not_a_super_admins(api):
    for name in ("sa", "pa", "tech1"):
        api.token(name)
    ids = dict(Token.objects.values_list("user__username", "pk"))
    assert_refused(api, "pa", ("DELETE", f"tokens/{ids['sa']}"), 403, "touches_super_admin")
    for name in ("pa", "tech1"):
        assert send(api, "pa", "DELETE", f"tokens/{ids[name]}").status_code == 204
        assert api.send(name, "GET", "/api/me").status_code == 401


def test_reactivating_somebody_revives_no_token(api):
    assert api.send("tech1", "GET", "/api/me").status_code == 200
    for is_active in (False, True):
        send(api, "pa", "PATCH", "users/{tech1}", {"is_active": is_active})
        assert api.send("tech1", "GET", "/api/me").status_code == 401


def acting_as(username, **options):
    return guarded_change(Author("console", user_id=str(user(username).pk)), **options)


@pytest.mark.parametrize(
    "write",
    [
        lambda: User.objects.filter(username="tech1").update(password="md5$a$b"),
        lambda: User.objects.bulk_create([User(username="new", password="md5$a$b")]),
        lambda: Token.objects.create(user=user("tech1"), digest="d", scopes=["tools:call"]),
        lambda: RoleAssignment.objects.filter(role="internal_ops").update(user=user("pa")),
    ],
)
def test_bulk_writes_are_guarded_alike(demo, write):
    with pytest.raises(Forbidden), acting_as("pa"):
        write()
    with acting_as("sa") as change:
        write()
    assert change.diffs


def test_somebody_who_is_no_admin_changes_only_their_own_tokens(demo):
    def make_token(username):
        Token.objects.create(user=user(username), digest=username, scopes=["tools:call"])

    with acting_as("tech1", own_tokens=True):
        make_token("tech1")
    with pytest.raises(Forbidden), acting_as("tech1", own_tokens=True):
        make_token("ops1")
    User.objects.filter(username="pa").update(is_active=False)
    with pytest.raises(Forbidden), acting_as("pa"):
        UserFactory()
    with pytest.raises(Conflict), guarded_change(COMMAND_LINE):
        User.objects.update(is_active=False)
    assert AuditLog.objects.filter(action="change_refused").count() == 3
