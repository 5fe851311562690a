"""Corners of the decisions that the baseline's rules and users never reach."""

from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from accounts.models import User
from accounts.tokens import issue_token
from audit.log import Author
from config.errors import Forbidden, InvalidParams
from policies.changes import COMMAND_LINE, guarded_change
from policies.constraints import meets
from policies.fields import pseudonym
from policies.identity import MapView, record_id
from policies.models import FieldPolicy, Tool
from policies.policy import Verdict
from policies.rulebook import Rulebook
from policies.scopes import MAX_VALUES, Owners, check_scope
from tests.api import refusal, user
from tests.factories import UserFactory, give_scope, grant, restrict
from tools.registry import registry

SEARCH, GET = "xiaoshou.search_customers", "gongdan.get_ticket"


def policy_of(person):
    return Rulebook().policy(str(person.pk))


@pytest.fixture
def ticket(company):
    return company.tickets_of("CUST-0001")[0]


def test_an_inactive_users_policy_allows_nothing(demo):
    User.objects.update(is_active=False)
    policy = policy_of(user("sa"))
    assert (policy.is_admin, policy.tools) == (False, [])


def test_a_tool_that_was_never_migrated_in_is_unknown(demo):
    Tool.objects.filter(key=SEARCH).delete()
    assert policy_of(user("sa")).decide_tool(SEARCH).verdict is Verdict.UNKNOWN_TOOL


def test_a_scope_reaches_no_other_system_or_entity(demo):
    person = UserFactory()
    give_scope(person, "cloudcost/*", {"all": True})
    give_scope(person, "xiaoshou/customer", {"all": True})
    policy = policy_of(person)
    assert policy.reach("xiaoshou", "customer").is_everything
    assert not policy.reach("gongdan", "ticket").alternatives
    assert not policy.reach("xiaoshou", "contract").alternatives


def test_a_reach_within_another_needs_both(demo):
    first, second = UserFactory(), UserFactory()
    give_scope(first, "gongdan/ticket", {"region": "north"})
    give_scope(second, "gongdan/ticket", {"tenant_id": "one"})
    mine, theirs = (policy_of(person).reach("gongdan", "ticket") for person in (first, second))
    both = mine.within(theirs)
    assert both.admitting(Owners(region="north", tenant_id="one"))
    assert not both.admitting(Owners(region="north"))
    assert not both.admitting(Owners(tenant_id="one"))


def test_a_scope_expires_on_time_though_another_rule_lasts_longer(api, monkeypatch):
    person, soon = UserFactory(), timezone.now() + timedelta(hours=1)
    grant(person, SEARCH, expires_at=soon + timedelta(days=1))
    give_scope(person, "xiaoshou/customer", {"all": True}, expires_at=soon)
    assert api.data(person.username, SEARCH)
    monkeypatch.setattr(timezone, "now", lambda: soon)
    assert api.data(person.username, SEARCH) == []


def test_a_scope_takes_a_limited_number_of_values():
    check_scope({"region": ["north"] * MAX_VALUES})
    with pytest.raises(ValidationError):
        check_scope({"region": ["north"] * (MAX_VALUES + 1)})


def test_one_exempt_role_is_enough_and_having_no_role_is_not(api, ticket):
    nobody = UserFactory()
    grant(nobody, GET), give_scope(nobody, "gongdan/ticket", {"all": True})
    both = UserFactory(roles=["internal_ops", "internal_tech"])
    seen = [api.data(p.username, GET, ticket_id=ticket["id"]) for p in (nobody, both)]
    assert [row["contactInfo"] for row in seen] == ["***", ticket["contactInfo"]]


def test_a_field_policy_leaves_other_systems_alone(api, ticket):
    restrict("xiaoshou/*", "platform", "drop")
    assert "platform" in api.data("ops1", GET, ticket_id=ticket["id"])


def test_a_policy_that_plain_sql_misspelt_drops_the_field(api, ticket):
    FieldPolicy.objects.filter(field_path="contactInfo").update(policy="msak")
    assert "contactInfo" not in api.data("cust1", GET, ticket_id=ticket["id"])


def test_an_objects_pseudonym_ignores_the_order_of_its_keys():
    assert pseudonym({"a": 1, "b": 2}) == pseudonym({"b": 2, "a": 1})


@pytest.mark.parametrize("tool", [GET, "gongdan.list_messages"])
def test_a_hidden_number_cannot_be_looked_up(api, standins, ticket, tool):
    restrict("gongdan/ticket", "ticketNumber", "mask")
    response = api.call("ops1", tool, ticket_id=ticket["ticketNumber"])
    assert refusal(response) == (403, "argument_denied")
    assert not standins.gongdan.requests


def test_rows_cannot_be_grouped_by_a_hidden_field(api):
    days = {"start_date": "2024-03-01", "end_date": "2024-03-02"}
    restrict("cloudcost/*", "product", "mask")
    assert api.call("ops1", "cloudcost.get_daily_report", **days).status_code == 200
    response = api.call("ops1", "cloudcost.get_daily_report", **days, group_by="product")
    assert refusal(response) == (403, "argument_denied")


def test_a_constraints_format_is_enforced():
    schema = {"properties": {"q": {"format": "email"}}}
    assert meets(schema, {"q": "a@example.com"})
    assert not meets(schema, {"q": "anything"})


@pytest.mark.parametrize("value", ["a" * 256, "a\0", " ", None, True, 1.5])
def test_an_id_that_the_map_cannot_hold_is_no_id(value):
    with pytest.raises(ValueError, match="no usable id"):
        record_id(value)


@pytest.mark.parametrize("values", [{"customer_id": "***abc"}, {"metadata": {"a": [2.0**64]}}])
def test_a_bulk_write_cannot_store_a_masked_code_or_a_huge_number(demo, values):
    with pytest.raises(InvalidParams), guarded_change(COMMAND_LINE):
        User.objects.filter(username="cust1").update(**values)


@pytest.mark.parametrize(
    ("username", "write", "reason"),
    [
        ("ops1", lambda: grant(user("tech1"), SEARCH), "not_an_admin"),
        ("pa", lambda: issue_token(user("pa"), scopes=["admin"]), "own_access"),
        (
            "pa",
            lambda: FieldPolicy.objects.filter(field_path="contactInfo").update(policy="hash"),
            "own_access",
        ),
    ],
    ids=["no admin", "own token", "weaker mask"],
)
def test_the_guard_refuses_whatever_a_view_lets_through(demo, username, write, reason):
    author = Author("console", "", str(user(username).pk), username)
    with pytest.raises(Forbidden) as refused, guarded_change(author):
        write()
    assert refused.value.reason == reason


def test_a_row_fetched_before_its_record_changed_hands_is_nobodys(demo, ticket):
    [entity] = [entity for system, entity in registry().entities() if system == "gongdan"]
    now = timezone.now()

    def owners(code, fetched_at):
        row = ticket | {"customer": {"customerCode": code}}
        view = MapView()
        return view.owners_of_rows("gongdan", entity, [row], fetched_at=fetched_at, create=False)[0]

    assert owners("CUST-0002", now).customer_id == "CUST-0002"
    assert owners("CUST-0001", now - timedelta(seconds=1)) == Owners(ticket["id"])
