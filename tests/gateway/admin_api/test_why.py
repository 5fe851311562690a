from urllib.parse import urlencode

from accounts.models import RoleAssignment, User
from policies.access import records_in_scope
from policies.models import DataScope, IdentityMap, ToolPermission
from policies.sentences import scope_sentence
from tests.api import refusal, user
from tests.factories import UserFactory, give_scope, grant

GETTERS = {
    "ticket": ("gongdan.get_ticket", "ticket_id", str),
    "customer": ("xiaoshou.get_customer", "customer_id", int),
}


def why(api, **query):
    response = api.admin("pa", "GET", f"why?{urlencode(query)}")
    assert response.status_code == 200, response.content
    assert b"CUST-" not in response.content
    return response.json()


def failed(explanation):
    return next(step for step in explanation["steps"] if not step["passed"])


def test_why_and_who_can_see_agree_with_real_calls(api):
    give_scope(user("cust1"), "gongdan/ticket", {"customer_id": "CUST-0004"})
    give_scope(user("tech1"), "*/*", {"customer_id": "$user.tenant_id"})
    User.objects.filter(username="tech1").update(tenant_id="CUST-0002")
    boss = UserFactory(username="boss", roles=["internal_sales"], department_id="sales")
    give_scope(boss, "xiaoshou/customer", {"department_id": "$user.department_id"})
    names = list(User.objects.values_list("username", flat=True))
    for entry in IdentityMap.objects.filter(entity_type__in=GETTERS)[::2]:
        (tool, argument, kind), record = GETTERS[entry.entity_type], entry.source_entity_id
        given = [
            n for n in names if api.call(n, tool, **{argument: kind(record)}).status_code == 200
        ]
        assert [n for n in names if why(api, user=n, tool=tool, record=record)["allowed"]] == given
        query = f"source_system={entry.source_system}&entity_type={entry.entity_type}"
        seen = api.admin("pa", "GET", f"who-can-see?{query}&record={entry.alias or record}").json()
        assert [viewer["username"] for viewer in seen["viewers"]] == given
        assert seen["total"] == len(given)


def test_a_request_id_leads_to_the_unlinked_account_that_would_mend_the_refusal(api):
    request_id = api.call("sales1", "xiaoshou.get_customer", customer_id=3)["X-Request-ID"]
    explanation = why(api, request_id=request_id)
    assert explanation["logged"]["text"] == "The record was outside the person's scopes."
    step = failed(explanation)
    assert step["text"] == "No scope matches the record. It differs in: salesperson."
    assert "“xiaoshou: Demo Sales Two”, which is linked to nobody" in step["remedy"]
    assert [rule["text"] for rule in step["rules"]] == [
        "Role internal_sales: Records whose salesperson is the person themselves"
    ]
    user("sales1").linked_accounts.create(system="gongdan", account_id="unrelated")
    assert not why(api, request_id=request_id)["allowed"]
    give_scope(user("sales1"), "xiaoshou/customer", {"region": "华南"})
    again = why(api, request_id=request_id)
    assert (again["allowed"], again["logged"]["outcome"]) == (True, "denied")


def test_each_refusal_names_its_rule_and_its_remedy(api):
    ask = {"user": "tech1", "tool": "gongdan.get_ticket"}
    assert why(api, **ask)["allowed"]
    assert failed(why(api, **ask, record="nope"))["name"] == "map"
    deny = grant(user("tech1"), ask["tool"], allow=False)
    assert [rule["id"] for rule in failed(why(api, **ask))["rules"]] == [deny.pk]
    deny.delete()
    RoleAssignment.objects.filter(user=user("tech1")).update(expires_at="2001-01-01T00:00Z")
    assert "internal_tech, which has the tool, has expired" in failed(why(api, **ask))["remedy"]
    User.objects.filter(username="tech1").update(is_active=False)
    assert failed(why(api, **ask))["remedy"] == "Reactivate the person."

    remedy = failed(why(api, user="ops1", tool="xiaoshou.get_customer"))["remedy"]
    assert remedy.endswith("a role that has it: internal_sales.")
    assert failed(why(api, user="sa", tool="admin.grant"))["text"] == "There is no such tool."
    UserFactory(username="codeless", roles=["customer"])
    step = failed(why(api, user="codeless", tool=ask["tool"], record="TK-2026-77E0E4"))
    assert step["remedy"].startswith("Fill in the person's customer code")


def test_a_list_of_ones_own_does_not_give_everything_in_reach(api):
    ask = {"user": "ops1", "record": "TK-2026-77E0E4"}
    assert why(api, **ask, tool="gongdan.search_tickets")["allowed"]
    assert api.data("ops1", "gongdan.get_own_tickets") == []
    assert not why(api, **ask, tool="gongdan.get_own_tickets")["allowed"]


def test_questions_that_name_nothing_get_a_clear_error(api):
    for query, status in [("user=x&tool=a.b", 404), ("request_id=x", 404), ("user=sa", 400)]:
        assert api.admin("pa", "GET", f"why?{query}").status_code == status
    assert refusal(api.admin("pa", "GET", "who-can-see")) == (400, "invalid_params")
    assert refusal(api.send("ops1", "GET", "/api/admin/why?user=ops1&tool=a.b"))[0] == 403


def test_a_persons_access_matches_what_they_are_given(api):
    access = api.admin("pa", "GET", f"users/{user('cust1').pk}/access").json()
    listed = api.send("cust1", "GET", "/api/capabilities").json()["tools"]
    assert [tool["key"] for tool in access["tools"]] == sorted(tool["key"] for tool in listed)
    grants = ToolPermission.objects.filter(role="customer").values_list("pk", flat=True)
    assert {tool["rules"][0]["id"] for tool in access["tools"]} == set(grants)
    answer = api.answer("cust1", "gongdan.get_own_tickets")
    assert [scope["records"] for scope in access["scopes"]] == [len(answer["data"]), 0]
    fields = sorted(item["field"] for item in access["fields"] if item["rows"] == "gongdan/ticket")
    assert fields == answer["meta"]["masked_fields"]


def test_a_scope_reads_as_a_sentence_and_counts_what_its_holders_reach(demo):
    scope = {"region": ["华东", "华北"], "sales_user_id": [str(user("sales1").pk), "$self"]}
    assert scope_sentence(scope) == (
        "Records whose salesperson is sales1 or the person themselves "
        "and whose region is 华东 or 华北"
    )
    assert "CUST-0001" not in scope_sentence({"customer_id": "CUST-0001"}, ["permission_admin"])
    assert "CUST-0001" in scope_sentence({"customer_id": "CUST-0001"}, ["super_admin"])

    UserFactory(roles=["customer"], customer_id="CUST-0002")
    tickets = {"role_id": "customer", "source_system": "gongdan", "entity_type": "ticket"}
    for scope, count in [({"customer_id": "$user.customer_id"}, 5), ({"all": True}, 10), ({}, 0)]:
        assert records_in_scope(DataScope(**tickets, scope=scope)) == (count, False)


def test_a_remedy_never_mixes_staff_and_customer_roles(api):
    staff = failed(why(api, user="sales1", tool="gongdan.get_ticket"))["remedy"]
    assert staff.endswith("a role that has it: internal_ops, internal_tech.")
    assert "internal" not in failed(why(api, user="cust1", tool="gongdan.search_tickets"))["remedy"]
