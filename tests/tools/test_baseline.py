import pytest
from django.utils import timezone

from policies.models import DataScope, FieldPolicy, Tool
from scripts import tool_reference
from tests.api import user
from tests.factories import give_scope, grant
from tools.registry import registry
from tools.shapes import Effect

GRANTED = {
    "gongdan.get_own_tickets": "cust1 ops1 tech1",
    "gongdan.search_tickets": "ops1 tech1",
    "gongdan.get_ticket": "cust1 ops1 tech1",
    "gongdan.list_messages": "cust1 ops1 tech1",
    "gongdan.create_ticket": "cust1 ops1",
    "gongdan.add_message": "cust1 ops1 tech1",
    "gongdan.update_status": "ops1 tech1",
    "xiaoshou.search_customers": "sales1",
    "xiaoshou.get_customer": "sales1",
    "xiaoshou.get_customer_insight": "sales1",
    "xiaoshou.get_allocations": "sales1",
    "cloudcost.get_overview": "ops1",
    "cloudcost.get_daily_report": "ops1",
    "kb.search": "pa sales1 ops1 tech1",
    "ai_search.web": "sales1 ops1 tech1",
    "sandbox.run": "tech1",
    "doc.generate": "sales1 ops1 tech1",
}


def test_each_role_has_exactly_its_tools(api):
    for name in "sa", "pa", "sales1", "ops1", "tech1", "cust1":
        listed = {t["key"] for t in api.send(name, "GET", "/api/capabilities").json()["tools"]}
        assert listed == {key for key, who in GRANTED.items() if name in ["sa", *who.split()]}
    confirmed = Tool.objects.filter(requires_confirmation=True)
    assert [tool.key for tool in confirmed] == ["gongdan.update_status"]


def test_each_role_has_exactly_its_scopes(demo):
    scopes = DataScope.objects.values_list("role", "source_system", "entity_type", "scope")
    assert sorted(scopes, key=str) == [
        ("customer", "gongdan", "ticket", {"customer_id": "$user.customer_id"}),
        ("customer", "gongdan", "ticket", {"owner_user_id": "$self"}),
        ("internal_ops", "cloudcost", "*", {"all": True}),
        ("internal_ops", "gongdan", "ticket", {"all": True}),
        ("internal_sales", "xiaoshou", "customer", {"sales_user_id": "$self"}),
        ("internal_tech", "gongdan", "ticket", {"operation_user_id": "$self"}),
        ("internal_tech", "gongdan", "ticket", {"owner_user_id": "$self"}),
        ("super_admin", "*", "*", {"all": True}),
    ]


def test_each_field_has_its_policy_and_its_readers(demo):
    table = [
        ("gongdan", "contactInfo", "mask", "ops"),
        ("gongdan", "urges assignedEngineer.email", "drop", "ops tech"),
        ("gongdan", "accountInfo requestExample description content", "scrub", ""),
        ("xiaoshou", "current_month_consumption unit_cost total_cost profit_amount", "drop", "ops"),
        ("cloudcost", "*cost* credits_total mom_change_pct", "mask", "ops sales"),
        ("*", "customerCode customer_code customer_codes", "mask", "ops"),
        ("*", "apiKey api_key secret_*", "drop", ""),
    ]
    assert {
        (rule.source_system, rule.field_path, rule.policy): {role.key for role in rule.roles.all()}
        for rule in FieldPolicy.objects.all()
    } == {
        (system, field, policy): {"super_admin", *(f"internal_{role}" for role in roles.split())}
        for system, fields, policy, roles in table
        for field in fields.split()
    }


@pytest.mark.parametrize("name", ["sa", "pa", "sales1", "ops1", "tech1", "cust1"])
def test_planted_credentials_reach_only_the_super_admin_even_with_every_right(api, company, name):
    planted = {"apiKey": "planted", "secret_token": "planted"}
    for row in (*company.crm_customers.values(), *company.daily_costs, *company.articles):
        row.update(planted)
    ticket = next(key for key, row in company.tickets.items() if "apiKey" in row)
    today = str(timezone.localdate())
    values = {"ticket_id": ticket, "customer_id": 1, "start_date": today, "end_date": today}
    give_scope(user(name), "*/*", {"all": True})
    text = ""
    for tool in registry().tools.values():
        if tool.effect is not Effect.WRITE:
            grant(user(name), tool.key)
            required = tool.input_schema.get("required", ())
            text += str(api.answer(name, tool.key, **{n: values.get(n, "limit") for n in required}))
    assert ("apiKey" in text, "secret" in text) == (name == "sa", name == "sa")


def test_every_argument_is_described_for_a_model():
    for tool in registry().tools.values():
        assert all(part.get("description") for part in tool.input_schema["properties"].values())


def test_tool_reference_is_current():
    assert tool_reference.PAGE.read_text(encoding="utf-8") == tool_reference.current_page()
