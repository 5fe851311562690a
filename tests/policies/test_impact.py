import random
from datetime import UTC, datetime

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from accounts.models import LinkedAccount, RoleAssignment, User
from audit.models import AuditLog
from policies import census, impact
from policies.access import records_in_scope
from policies.as_code.apply import apply_document
from policies.as_code.export import export_document
from policies.changes import COMMAND_LINE, guarded_change
from policies.impact import previewing
from policies.models import DataScope, FieldPolicy, IdentityMap, Tool, ToolPermission
from policies.rulebook import Rulebook
from tests.api import refusal, user
from tests.factories import UserFactory, entry, give_scope

CRM = {"source_system": "xiaoshou", "entity_type": "customer"}


def lines_of(write):
    with previewing(COMMAND_LINE) as preview:
        write()
    return preview.impact.lines()


def test_a_preview_tells_who_gains_what_and_saves_nothing(api):
    api.token("pa", "admin")
    logged, scopes = AuditLog.objects.count(), DataScope.objects.count()
    body = {"subject_type": "role", "subject_id": "internal_sales", **CRM, "scope": {"all": True}}
    UserFactory(username="sales2", roles=["internal_sales"])
    answer = api.admin("pa", "POST", "data-scopes?preview=true", body).json()
    assert answer["lines"] == ["sales1, sales2:", "  + 3–5 records of xiaoshou/customer"]
    assert answer["groups"][0]["records"][0]["gained"] == {"least": 3, "most": 5}
    assert (answer["rows"], answer["people"]) == ({"create": 1}, 2)
    for misspelt in ("preview=yes", "preview=", "previw=true"):
        assert api.admin("pa", "POST", f"data-scopes?{misspelt}", body).status_code == 400
    own = {**body, "subject_id": "permission_admin"}
    assert refusal(api.admin("pa", "POST", "data-scopes?preview=true", own)) == (403, "forbidden")
    assert (AuditLog.objects.count(), DataScope.objects.count()) == (logged, scopes)


def test_tools_constraints_and_fields_are_told(demo):
    tool = "xiaoshou.get_customer"
    assert lines_of(lambda: Tool.objects.filter(key=tool).update(is_enabled=False)) == [
        "sa, sales1:",
        f"  - the tool {tool}",
    ]
    grants = ToolPermission.objects.filter(role="internal_sales", tool=tool)
    limit = {"properties": {"customer_id": {"maximum": 1}}}
    assert lines_of(lambda: grants.update(constraints=limit))[1:] == [
        f"  ~ other constraints on {tool}"
    ]
    contact = FieldPolicy.objects.get(field_path="contactInfo")
    assert lines_of(lambda: contact.roles.set(["super_admin", "internal_tech", "customer"])) == [
        "cust1, tech1:",
        "  + contactInfo of gongdan/ticket is shown, where it was masked",
        "ops1:",
        "  - contactInfo of gongdan/ticket is masked, where it was shown",
    ]
    assert lines_of(lambda: User.objects.update(email="")) == ["Nobody gains or loses anything."]


def everybodys_records():
    """By the plainest means: each person's policy, asked about each entry."""
    entries, seen = list(IdentityMap.objects.of("xiaoshou", "customer")), {}
    for policy in Rulebook().policies(User.objects.all()):
        reach = policy.reach("xiaoshou", "customer")
        if any(tool.system == "xiaoshou" for tool in policy.tools):
            seen[policy.user.username] = {e.pk for e in entries if reach.admitting(e.owners)}
    return seen


def random_write(draw):
    people = list(User.objects.filter(username__startswith="p_"))
    person, other = draw.sample(people, 2)
    scope = draw.choice(
        [
            {"all": True},
            {"region": draw.sample("NESW", 2)},
            {"region": "$user.region", "department_id": draw.choice("ab")},
            {"department_id": "$user.department_id"},
            {"sales_user_id": str(other.pk)},
        ]
    )
    some = IdentityMap.objects.filter(source_entity_id__in=map(str, draw.sample(range(10, 70), 9)))
    some = some.filter(**CRM)
    draw.choice(
        [
            lambda: DataScope.objects.get_or_create(user=person, **CRM, scope=scope),
            lambda: DataScope.objects.get_or_create(role_id="internal_sales", **CRM, scope=scope),
            lambda: DataScope.objects.filter(user=person).delete(),
            lambda: RoleAssignment.objects.filter(user=person).delete(),
            lambda: User.objects.filter(pk=person.pk).update(department_id=draw.choice("abc")),
            lambda: LinkedAccount.objects.filter(user=person).update(user=other),
            lambda: some.update(sales_user=person, region="N"),
            lambda: some.delete(),
            lambda: IdentityMap.objects.create(**CRM, source_entity_id=draw.random(), region="E"),
        ]
    )()


def test_counts_equal_a_plain_recount_for_random_changes(demo):
    draw = random.Random(1)
    for n in range(6):
        place = {"department_id": "ab"[n % 2], "region": "NES"[n % 3]}
        person = UserFactory(username=f"p_{n}", roles=["internal_sales"], **place)
        person.linked_accounts.create(system="xiaoshou", account_id=f"s{n}")
    give_scope(user("p_0"), "xiaoshou/customer", {"department_id": "$user.department_id"})
    give_scope(user("p_1"), "xiaoshou/customer", {"all": True})
    give_scope(user("p_2"), "xiaoshou/customer", {"region": ["N", "W"]})
    IdentityMap.objects.bulk_create(
        IdentityMap(
            **CRM,
            source_entity_id=n,
            stated_sales=f"xiaoshou:s{draw.randrange(7)}",
            stated_region=draw.choice("NESW"),
        )
        for n in range(10, 70)
    )
    before = everybodys_records()
    for seed in range(40):
        with previewing(COMMAND_LINE) as preview:
            draw = random.Random(seed)
            for _ in range(1 + seed % 4):
                random_write(draw)
            after = everybodys_records()
        had, has = (lambda n, seen=seen: seen.get(n, set()) for seen in (before, after))
        expected = {n: (len(has(n) - had(n)), len(had(n) - has(n))) for n in before | after}
        for group in preview.impact.groups:
            for change in (c for c in group.records if c.entity == "xiaoshou/customer"):
                gained, lost = zip(*map(expected.pop, group.usernames), strict=True)
                assert (change.gained.least, change.gained.most) == (min(gained), max(gained)), seed
                assert (change.lost.least, change.lost.most) == (min(lost), max(lost)), seed
        assert set(expected.values()) <= {(0, 0)}, seed


def test_a_preview_makes_as_many_queries_for_many_people_as_for_one(demo):
    counts = []
    for added in (0, 30):
        UserFactory.create_batch(added, roles=["internal_sales"])
        with CaptureQueriesContext(connection) as queries:
            lines_of(lambda: DataScope.objects.filter(role="internal_sales").delete())
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_scope_with_thousands_of_holders_is_counted_from_their_records_alone(demo, monkeypatch):
    monkeypatch.setattr(census, "MOST_GROUPS", 12)
    people = User.objects.bulk_create(User(username=f"u{n}", region=f"r{n}") for n in range(5100))
    RoleAssignment.objects.bulk_create(RoleAssignment(user=u, role_id="customer") for u in people)
    IdentityMap.objects.bulk_create(
        IdentityMap(**CRM, source_entity_id=f"new{n}", region=f"r{n % 12}") for n in range(30)
    )
    scope = DataScope(**CRM, role_id="customer", scope={"region": "$user.region"})
    assert records_in_scope(scope) == (30, False)


def test_values_that_no_scope_names_do_not_stop_the_count(demo, monkeypatch):
    monkeypatch.setattr(census, "MOST_GROUPS", 5)
    IdentityMap.objects.bulk_create(
        IdentityMap(**CRM, source_entity_id=f"new{n}", region="north", customer_id=f"C{n}")
        for n in range(30)
    )
    give_scope(user("sales1"), "xiaoshou/customer", {"customer_id": "C7"})
    lines = lines_of(lambda: give_scope(user("sales1"), "xiaoshou/customer", {"region": "north"}))
    assert len(lines) == 2
    assert "+ 29 records" in lines[1]


def test_what_a_cap_leaves_out_is_said(demo, monkeypatch):
    monkeypatch.setattr(census, "MOST_GROUPS", 1)
    monkeypatch.setattr(impact, "MOST_GROUPS", 1)

    def write():
        give_scope(user("sales1"), "xiaoshou/customer", {"region": ["华南", "华北"]})
        user("tech1").role_assignments.all().delete()

    assert lines_of(write) == [
        "sales1:",
        "  ~ other records of xiaoshou/customer, not counted",
        "1 more people are affected, in ways that are not listed.",
        "Some records were not counted, because their owners are too varied.",
    ]


def test_a_preview_cannot_be_saved_by_a_real_change_around_it(demo):
    with transaction.atomic(), pytest.raises(RuntimeError), guarded_change(COMMAND_LINE):
        lines_of(entry("xiaoshou/customer", 1).delete)
    assert entry("xiaoshou/customer", 1)


def test_a_preview_says_that_an_expiry_is_beyond_it(demo):
    held = user("sales1").role_assignments
    assert lines_of(lambda: held.update(expires_at="2999-01-01T00:00Z")) == [
        "Nobody gains or loses anything.",
        "This shows today's access. The change also sets or moves an expiry.",
    ]


def test_a_preview_says_so_too_when_a_file_replaces_a_scope_to_move_its_expiry(demo):
    document = export_document()
    [scope] = document.roles["internal_sales"].scopes
    scope.expires_at = datetime(2999, 1, 1, tzinfo=UTC)
    assert "moves an expiry" in lines_of(lambda: apply_document(document))[-1]
    scope.where = {"all": True}
    assert "moves an expiry" not in lines_of(lambda: apply_document(document))[-1]
