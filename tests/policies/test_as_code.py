from io import StringIO

import pytest
import yaml
from django.core.management import CommandError, call_command

from accounts.models import LinkedAccount, Role, RoleAssignment, User
from accounts.roles import BUILT_IN_ROLES
from audit.models import AuditLog
from config.errors import GatewayError
from policies.explain import why
from policies.models import DataScope, FieldPolicy, System, Tool, ToolPermission
from tests.api import user
from tests.factories import UserFactory, give_scope, grant
from tools.registry import registry


def run(*arguments):
    out = StringIO()
    call_command("policy", *map(str, arguments), stdout=out)
    return out.getvalue()


@pytest.fixture
def file(demo, tmp_path):
    def write(content):
        path = tmp_path / "policy.yaml"
        path.write_text(content if isinstance(content, str) else yaml.dump(content), "utf-8")
        return path

    return write


def decisions():
    records = ["1", "3", "TK-2026-77E0E4", "TK-2026-8BC023"]
    tools = ["xiaoshou.get_customer", "gongdan.get_ticket", "gongdan.add_message"]
    return {
        (person.username, tool, record): [
            (step.passed, step.text, sorted(rule.text for rule in step.rules))
            for step in why(person.pk, tool, record).steps
        ]
        for person in User.objects.exclude(username__in=["sa", "pa"])
        for tool, record in zip([tools[0], *tools], records, strict=True)
    }


def test_an_export_applied_to_an_empty_database_gives_the_same_decisions(file):
    Role.objects.create(key="no", name="销售经理")
    cover = UserFactory(username="010", roles=["no", "internal_sales"], region="NO")
    give_scope(cover, "xiaoshou/customer", {"sales_user_id": [str(user("sales1").pk)]})
    give_scope(cover, "gongdan/*", {"region": "$user.region"}, expires_at="2999-01-01T08:00+08:00")
    grant(cover, "gongdan.get_ticket", constraints={"required": ["ticket_id"]})
    grant(user("tech1"), "gongdan.get_ticket", allow=False)
    UserFactory(username="gone", roles=["internal_ops"], is_active=False)
    Tool.objects.filter(key="gongdan.add_message").update(is_enabled=False)
    exported, decided = run("export"), decisions()
    assert "sales_user_id:\n        - sales1" in exported
    assert run("diff", "--check", file(exported)) == "The rules match the file.\n"

    for model in (User, LinkedAccount, ToolPermission, DataScope, FieldPolicy):
        model.objects.all().delete()
    Role.objects.exclude(key__in=BUILT_IN_ROLES).delete()
    Tool.objects.update(is_enabled=True)
    System.objects.update(auto_map=True)
    run("apply", file(exported))
    assert (run("export"), decisions()) == (exported, decided)
    assert run("apply", file(exported)).endswith("Rows changed: 0.\n")


def test_diff_changes_nothing_and_apply_prints_the_same_and_is_audited(file, api):
    document = yaml.safe_load(run("export", "--without-users"))
    assert "users" not in document
    sales = document["roles"]["internal_sales"]
    sales["allow"].remove("xiaoshou.get_allocations")
    sales["scopes"].append({"records": "xiaoshou/customer", "where": {"region": "华南"}})
    logged = AuditLog.objects.count()
    shown = run("diff", file(document))
    assert "\n-    - xiaoshou.get_allocations\n" in shown
    assert shown.endswith(
        "sales1:\n  + 1 record of xiaoshou/customer\n  - the tool xiaoshou.get_allocations\n"
    )
    with pytest.raises(CommandError, match="differ"):
        run("diff", "--check", file(document))
    assert AuditLog.objects.count() == logged

    assert run("apply", file(document)) == f"{shown}Rows changed: 2.\n"
    assert AuditLog.objects.count() == logged + 2
    assert len(api.data("sales1", "xiaoshou.search_customers")) == 3


def test_a_file_leaves_alone_the_sections_and_people_that_it_leaves_out(file):
    rules = run("export", "--without-users")
    said = run(
        "apply", file("users: {sales1: {roles: [internal_ops], region: NO, tenant_id: 010}}")
    )
    assert "left as they are: cust1, ops1, pa, sa, tech1." in said
    assert run("export", "--without-users") == rules
    sales1 = user("sales1")
    assert (sales1.role_keys, sales1.region, sales1.tenant_id) == ({"internal_ops"}, "NO", "010")
    assert (sales1.casdoor_sub, sales1.linked_accounts.count()) == ("demo-sales1", 1)
    assert RoleAssignment.objects.count() == 6


def test_an_old_export_reactivates_nobody(file):
    exported = run("export")
    User.objects.filter(username="tech1").update(is_active=False)
    run("apply", file(exported))
    assert not user("tech1").is_active


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("", "none of the sections"),
        ("roles: [", "Line 2"),
        ("roles: {a: &same {}, b: *same}", "aliases"),
        ("[" * 50, "nested too deeply"),
        ("roles:\n  a: {}\n  a: {}", "Line 3: a is stated twice"),
        ("roles:\n  a:\n    alow: []", "Line 3: roles.a.alow"),
        ("users: {a: {region: 1.10}}", "users.a.region"),
        ("users: {a: {roles: [nope]}}", "users.a: There is no nope"),
        ("users: {a: {allow: [admin.grant]}}", "declares admin.grant"),
        ("users: {a: {allow: [gongdan.get_ticket], deny: [gongdan.get_ticket]}}", "twice"),
        ("users: {a: {scopes: [{records: gongdan/ticket, where: {}}]}}", "users.a: scope"),
        ("users: {a: {scopes: [{records: '*/*', where: {sales_user_id: typo}}]}}", "sales_user_id"),
        ("users: {a: {roles: [customer, super_admin]}}", "both a customer and an admin"),
        ("users: {a: {scopes: [{records: '*/*', where: {owner_user_id: [x]}}]}}", "no user x"),
        ("users: {a: {scopes: [{records: '*/*', where: {customer_id: '***1f'}}]}}", "real code"),
        ("roles:\n  a:\n    allow:\n    - tool: kb.search\n      constraints:", "Line 5: constr"),
        ("users: {a: {roles: [{role: customer, expires_at: }]}}", "expires_at has no value"),
        ("tools: {kb.search: {requires_confirmation: }}", "has no value"),
        ("users: {a: {roles: [{role: customer, expires_at: 20270301120000}]}}", "Write a time"),
        ("users: {a: {deny: [{tool: kb.search, expires_at: '20270301'}]}}", "Write a time"),
        ("users: {a: {deny: ['']}}", "Line 1: users.a.deny.0.tool"),
        ("roles: {}\n---\nfields: []", "expected a single document"),
        ("users: {sa: {}}", "last super admin"),
        ("fields: [{records: gongdan/ticket, field: nope, policy: drop}]", "no such field"),
        ("tools: {a.b: {is_enabled: false}}", "There is no a.b"),
    ],
)
def test_a_bad_file_names_its_fault_and_changes_nothing(file, content, told):
    before = run("export")
    with pytest.raises(GatewayError, match=told):
        run("apply", file(content))
    assert run("export") == before


def test_expectations_hold_without_upstream_keys(file, settings):
    settings.UPSTREAM_SETTINGS = {}
    registry.cache_clear()
    content = """
    expect:
    - {user: sales1, tool: xiaoshou.get_customer, record: 1, allowed: true}
    - {user: sales1, tool: xiaoshou.get_customer, record: 3, allowed: false}
    - {user: cust1, tool: xiaoshou.get_customer, allowed: false}
    - {user: cust1, tool: gongdan.get_ticket, field: contactInfo, allowed: false}
    - {user: ops1, tool: gongdan.get_ticket, field: contactInfo, allowed: true}
    """
    assert run("test", file(content)) == "Expectations met: 5.\n"
    flipped = content.replace("true", "0").replace("false", "true").replace(": 0", ": false")
    with pytest.raises(CommandError) as raised:
        run("test", file(flipped))
    assert len(str(raised.value).splitlines()) == 1 + 5


@pytest.mark.parametrize("typo", [{"user": "x"}, {"tool": "a.b"}, {"record": "x"}, {"field": "x"}])
def test_a_typo_does_not_pass_as_a_refusal(file, typo):
    expected = {"user": "sales1", "tool": "gongdan.get_ticket", "allowed": False}
    assert run("test", file({"expect": [expected]}))
    with pytest.raises(CommandError, match=r"no such|not in the identity map"):
        run("test", file({"expect": [expected | typo]}))


def test_expectations_are_about_the_files_rules_and_a_broken_one_stops_apply(file):
    document = {
        "users": {"cust1": {"roles": ["customer"], "allow": ["xiaoshou.get_customer"]}},
        "expect": [{"user": "cust1", "tool": "xiaoshou.get_customer", "allowed": False}],
    }
    for action in ("test", "apply"):
        with pytest.raises(CommandError, match="cust1 may not have xiaoshou"):
            run(action, file(document))
    assert not ToolPermission.objects.filter(user=user("cust1")).exists()


def test_the_manuals_example_applies(file, settings):
    page = (settings.BASE_DIR / "docs" / "policy-as-code.md").read_text("utf-8")
    example = file(page.split("```yaml")[1].split("```")[0])
    assert "- the tool xiaoshou.get_allocations" in run("apply", example)
    assert run("test", example) == "Expectations met: 3.\n"


@pytest.mark.parametrize(
    ("tool", "argument", "slip", "meant"),
    [
        ("xiaoshou.get_customer", "customer_id", "2", 2),
        ("gongdan.update_status", "status", "closed", "CLOSED"),
        ("kb.search", "query", 2024, "2024"),
    ],
)
def test_a_value_that_rules_nothing_out_is_refused(file, tool, argument, slip, meant):
    def apply(constraints):
        allow = [{"tool": tool, "constraints": constraints}]
        return run("apply", file({"users": {"a": {"allow": allow}}}))

    for excluding in (
        lambda value: {"properties": {argument: {"not": {"enum": [value]}}}},
        lambda value: {"not": {"properties": {argument: {"const": value}}}},
    ):
        with pytest.raises(GatewayError, match="rules nothing out"):
            apply(excluding(slip))
        assert "Rows changed" in apply(excluding(meant))


def test_a_scope_that_a_file_respells_is_the_same_scope(file):
    stored = give_scope(UserFactory(username="lee"), "gongdan/ticket", {"region": ["a", "b"]})
    spellings = ["b", "a"], ["a", "b", "a"]
    scopes = [{"records": "gongdan/ticket", "where": {"region": one}} for one in spellings]
    assert "Rows changed: 0" in run("apply", file({"users": {"lee": {"scopes": scopes}}}))
    assert DataScope.objects.get(user=stored.user) == stored
