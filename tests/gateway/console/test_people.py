import json
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from accounts.models import LinkedAccount, RoleAssignment, Token, User
from accounts.signin.verifier import Identity
from accounts.tokens import issue_token
from config.errors import Conflict
from gateway.arrivals import user_for
from policies.models import DataScope, ToolPermission
from tests.api import user
from tests.factories import UserFactory, grant
from tests.gateway.console.visitor import Visitor, url


@pytest.fixture
def pa(demo):
    return Visitor("pa")


def in_days(days):
    return timezone.localdate() + timedelta(days)


def test_role_is_given_to_many_with_a_last_day(pa):
    people = UserFactory.create_batch(3)
    assert "Choose today" in pa.act("give_role", people, role="customer", until=in_days(-1)).text
    pa.act("give_role", people, role="internal_tech", until=in_days(3))
    given = RoleAssignment.objects.filter(user__in=people)
    facts = [(g.role_id, g.granted_by.username, timezone.localdate(g.expires_at)) for g in given]
    assert facts == [("internal_tech", "pa", in_days(3))] * 3
    assert len(pa.get("/admin/").context["expiring"]) == 3


def test_dates_are_read_alike_in_chinese(pa):
    pa.defaults["HTTP_ACCEPT_LANGUAGE"] = "zh-CN"
    pa.act("give_role", [user("tech1")], role="internal_tech", until=in_days(3))
    held = user("tech1").role_assignments.get()
    assert timezone.localdate(held.expires_at) == in_days(3)
    assert 'lang="zh-hans"' in pa.edit(held).text
    assert user("tech1").role_assignments.get().expires_at == held.expires_at


def test_colleague_covers_with_the_same_records_until_the_last_day(pa, api):
    assert api.call("tech1", "xiaoshou.search_customers").status_code == 403
    grant(user("tech1"), "xiaoshou.get_allocations", allow=False)
    pa.act("cover", [user("sales1")], substitute=user("tech1").pk, until=in_days(5))
    assert sorted(row["id"] for row in api.data("tech1", "xiaoshou.search_customers")) == [1, 2]
    assert api.call("tech1", "xiaoshou.get_allocations").status_code == 403
    lent = [*ToolPermission.objects.filter(user=user("tech1"), allow=True)]
    lent += DataScope.objects.filter(user=user("tech1"))
    assert {timezone.localdate(rule.expires_at) for rule in lent} == {in_days(5)}


def test_cover_ends_when_the_lenders_own_role_does(pa):
    ends = timezone.now() + timedelta(1)
    user("sales1").role_assignments.update(expires_at=ends)
    pa.act("cover", [user("sales1")], substitute=user("tech1").pk, until=in_days(30))
    assert DataScope.objects.get(user=user("tech1")).expires_at == ends


def test_customer_cannot_cover_for_staff(pa):
    response = pa.act("cover", [user("ops1")], substitute=user("cust1").pk, until=in_days(1))
    assert "member of staff" in response.text
    assert not DataScope.objects.exclude(user=None).exists()


def test_offboarding_ends_access_and_lists_the_records_to_hand_over(pa, api):
    successor = UserFactory(roles=["internal_sales"])
    assert api.call("sales1", "xiaoshou.search_customers").status_code == 200
    left = list(pa.act("offboard", [user("sales1")]).context["cl"].result_list)
    assert api.call("sales1", "xiaoshou.search_customers").status_code == 401
    assert not Token.objects.filter(user=user("sales1")).exists()
    customers = [record for record in left if record.entity_type == "customer"]
    assert sorted(record.source_entity_id for record in customers) == ["1", "2"]
    back = pa.act("hand_over", customers, attribute="sales_user_id", person=user("sales1").pk)
    assert "sales1 is deactivated" in back.text
    pa.act("hand_over", customers, attribute="sales_user_id", person=successor.pk)
    assert len(api.data(successor.username, "xiaoshou.search_customers")) == 2
    assert pa.get(url(type(left[0])), {"owner": "left"}).context["cl"].result_count == 0


def test_only_unambiguous_members_of_staff_are_suggested(pa):
    by_email = UserFactory(email="SALES2@example.com")
    UserFactory.create_batch(2, display_name="demo.frontline")
    UserFactory(email="demo.specialist@example.com", roles=["customer"])
    assert [one.user for one in pa.get("/admin/").context["suggested"]] == [by_email]
    pa.act("approve_suggestions", list(LinkedAccount.objects.all()))
    assert by_email.linked_accounts.get().account_id == "2"
    assert LinkedAccount.objects.filter(user=None).count() == 2


def test_persons_page_links_each_tool_scope_and_field_to_its_rule(pa):
    page = pa.read(url(User, "access", user("sales1").pk))
    tool = ToolPermission.objects.get(role="internal_sales", tool="xiaoshou.get_customer")
    scope = DataScope.objects.get(role="internal_sales")
    assert url(ToolPermission, "change", tool.pk) in page
    assert url(DataScope, "change", scope.pk) in page
    assert "2 records" in page
    assert "unit_cost" in page
    assert "gongdan.search_tickets" not in page


@pytest.mark.parametrize("twin", ["Sales1", "Ｓales1", "ÉMILE"])
def test_no_way_of_naming_a_user_makes_a_twin(pa, api, tmp_path, twin):
    UserFactory(username="émile")
    file, tech = tmp_path / "policy.yaml", user("tech1")
    file.write_text(f"users: {{{twin}: {{}}}}")
    names = list(User.objects.values_list("username"))
    for command in (
        ("user", "create", twin),
        ("createsuperuser", "--noinput", "--username", twin),
        ("policy", "apply", file),
    ):
        with pytest.raises(Conflict, match="too like"):
            call_command(*command)
    assert "too like" in pa.submit(url(User, "add"), username=twin).text
    assert "too like" in pa.edit(tech, username=twin).text
    assert api.admin("pa", "POST", "users", {"username": twin}).status_code == 409
    assert api.admin("pa", "PATCH", f"users/{tech.pk}", {"username": twin}).status_code == 409
    assert list(User.objects.values_list("username")) == names
    arrived = user_for(Identity("new", "chat", twin, "", "", 0), "rest")
    assert arrived.username.startswith(f"{User.normalize_username(twin)}-")


def test_user_is_renamed_in_case_alone_and_older_twins_can_be_edited(pa):
    assert "changed successfully" in pa.edit(user("tech1"), username="Tech1").text
    assert "changed successfully" in pa.edit(UserFactory(username="OPS1"), region="north").text


@pytest.mark.parametrize(
    ("model", "action"), [(User, "give_role"), (LinkedAccount, "approve_suggestions")]
)
def test_button_on_home_with_nothing_ticked_comes_back_and_says_so(pa, model, action):
    response = pa.post(url(model), {"action": action, "next": "/admin/"}, follow=True)
    assert response.redirect_chain == [("/admin/", 302)]
    assert "Tick at least one" in response.text


def test_cover_that_would_lend_nothing_is_refused(pa):
    sales, until = user("sales1"), in_days(1)
    assert "somebody other" in pa.act("cover", [sales], substitute=sales.pk, until=until).text
    idle = [UserFactory()]
    assert "nothing to lend" in pa.act("cover", idle, substitute=sales.pk, until=until).text


def test_cover_outlasts_a_role_that_gives_the_colleague_the_same_tools(pa, api):
    tech, ends = user("tech1"), timezone.now() + timedelta(1)
    RoleAssignment.objects.create(user=tech, role_id="internal_sales", expires_at=ends)
    pa.act("cover", [user("sales1")], substitute=tech.pk, until=in_days(30))
    tech.role_assignments.filter(role="internal_sales").update(expires_at=timezone.now())
    assert len(api.data("tech1", "xiaoshou.search_customers")) == 2
    assert not ToolPermission.objects.filter(user=tech, tool="kb.search").exists()


def test_scope_that_two_people_hold_with_its_attributes_in_another_order_is_lent_once(pa):
    away, tech = UserFactory.create_batch(2), user("tech1")
    scopes = [{"region": "east", "tenant_id": "t1"}, {"tenant_id": "t1", "region": "east"}]
    for person, scope in zip(away, scopes, strict=True):
        DataScope.objects.create(user=person, source_system="*", entity_type="*", scope=scope)
    assert "Scopes: 1." in pa.act("cover", away, substitute=tech.pk, until=in_days(3)).text


def test_fixture_finds_a_stored_scope_with_its_attributes_in_another_order(demo, tmp_path):
    records = {"source_system": "xiaoshou", "entity_type": "customer"}
    stored = {"region": "east", "tenant_id": "t1"}
    DataScope.objects.create(role_id="internal_tech", **records, scope=stored)
    fields = {"role": "internal_tech", **records, "scope": dict(reversed(stored.items()))}
    fixture = tmp_path / "scopes.json"
    fixture.write_text(json.dumps([{"model": "policies.datascope", "fields": fields}]))
    call_command("loaddata", fixture, verbosity=0)
    assert DataScope.objects.filter(role="internal_tech", **records).count() == 1


@pytest.mark.parametrize(
    ("first", "second", "lent"),
    [
        ({"region": "east"}, {"region": ["east"]}, 1),
        ({"region": ["east", "west"]}, {"region": ["west", "east", "west"]}, 1),
        ({"tenant_id": 42}, {"tenant_id": "42"}, 1),
        ({"region": "east"}, {"region": ["east", "west"]}, 2),
        ({"region": "east"}, {"region": "East"}, 2),
    ],
)
def test_scope_that_is_only_spelt_another_way_is_lent_once(pa, first, second, lent):
    away, tech = UserFactory.create_batch(2), user("tech1")
    for person, scope in zip(away, [first, second], strict=True):
        DataScope.objects.create(user=person, source_system="*", entity_type="*", scope=scope)
    assert f"Scopes: {lent}." in pa.act("cover", away, substitute=tech.pk, until=in_days(3)).text


def test_revoking_a_token_leads_back_to_the_list_as_it_was_filtered(pa):
    issue_token(user("tech1"))
    page = url(Token, "delete", Token.objects.get().pk) + "?_changelist_filters=q%3Dtech1"
    done = pa.resend(pa.submit(page))
    assert not Token.objects.exists()
    assert done.wsgi_request.get_full_path() == f"{url(Token)}?q=tech1"
