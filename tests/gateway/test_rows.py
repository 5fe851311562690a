import pytest
from django.core.exceptions import ValidationError

from accounts.models import LinkedAccount, User
from audit.models import AuditLog
from policies.models import DataScope, IdentityMap, System
from tests.api import audit_row, refusal, user
from tests.factories import UserFactory, entry, give_scope, grant, restrict
from tools.standins import UNMAPPED_TICKET_ID

SEARCH = "xiaoshou.search_customers"
ALLOCATIONS = "xiaoshou.get_allocations"
OWN = "gongdan.get_own_tickets"


def ids(api, username, tool=SEARCH, **params):
    return [row["id"] for row in api.data(username, tool, **params)]


def without_request_id(response):
    return response.status_code, response.content.decode().replace(response["X-Request-ID"], "")


def analyst_with(*scopes, **fields):
    analyst = UserFactory(**fields)
    grant(analyst, SEARCH)
    for scope in scopes:
        give_scope(analyst, "xiaoshou/customer", scope)
    return analyst.username


def test_salesperson_gets_their_customers_and_the_audit_row_has_the_proof(api):
    response = api.call("sales1", SEARCH)
    meta, row = response.json()["meta"], audit_row(response)
    assert (meta["filtered_count"], meta["dropped_count"], meta["total"]) == (3, 0, 2)
    assert row.response_summary["ids"] == ["1", "2"]
    assert row.response_summary["masked_fields"] == meta["masked_fields"]
    assert {rule.partition(":")[0] for rule in row.meta["rules"]} == {
        *("tool_permission", "data_scope", "field_policy")
    }
    assert (row.username, row.user_id, row.meta["route"]) == ("sales1", user("sales1").pk, "rest")


@pytest.mark.parametrize(
    ("scopes", "expected"),
    [
        ([], []),
        ([{"all": True}], [1, 2, 3, 4, 5]),
        ([{"region": ["华东", "华北"]}], [1, 2, 4]),
        ([{"region": "华东", "customer_id": "CUST-0002"}], [2]),
        ([{"region": "华南"}, {"source_entity_id": 5}], [3, 5]),
        ([{"department_id": "$user.department_id"}], [1, 2]),
        ([{"sales_user_id": "de300000-0000-4000-8000-000000000003"}], [1, 2]),
        ([{"customer_id": "$user.customer_id"}, {"region": "$user.region"}], []),
        ([{"sales_user_id": "$self"}, {"owner_user_id": "$self"}], []),
    ],
)
def test_terms_all_match_scopes_are_alternatives_and_empty_matches_nothing(api, scopes, expected):
    assert ids(api, analyst_with(*scopes, department_id="sales")) == expected


@pytest.mark.parametrize(
    "scope",
    [
        *({}, [], "all", {"all": False}, {"all": True, "region": "x"}, {"colour": "red"}),
        *({"region": []}, {"region": ""}, {"region": None}, {"region": [["x"]]}, {"region": True}),
        *({"region": "$self"}, {"region": "$user.password"}, {"sales_user_id": "sales1"}),
    ],
)
def test_bad_scope_cannot_be_saved_and_matches_nothing_if_forced_in(api, scope):
    with pytest.raises(ValidationError):
        give_scope(user("sales1"), "xiaoshou/customer", scope)
    DataScope.objects.update(scope=scope)
    assert ids(api, "sales1") == []


@pytest.mark.parametrize("target", ["crm/customer", "xiaoshou/ticket", "*/nothing"])
def test_scope_for_an_unknown_system_or_entity_cannot_be_saved(demo, target):
    with pytest.raises(ValidationError):
        give_scope(user("sales1"), target, {"all": True})


def test_search_for_a_colleagues_customer_looks_like_one_for_nobodys(api):
    assert ids(api, "sales1", q="robotics DEMO") == [1]
    theirs, nobodys = (api.call("sales1", SEARCH, q=name) for name in ("Harbour", "Nobody"))
    assert without_request_id(theirs) == without_request_id(nobodys)
    assert theirs.json()["meta"]["filtered_count"] is None


def test_missing_hidden_and_unmapped_records_look_alike(api, company):
    hidden = company.tickets_of("CUST-0002")[0]
    unmapped = company.add_ticket("CUST-0001")
    references = ["00000000-0000-4000-8000-000000000000", "TK-2026-000000"]
    references += [ticket[name] for ticket in (hidden, unmapped) for name in ("id", "ticketNumber")]
    responses = [api.call("cust1", "gongdan.get_ticket", ticket_id=each) for each in references]
    assert len({without_request_id(response) for response in responses}) == 1
    assert refusal(responses[0]) == (404, "not_found")
    reasons = [audit_row(response).meta["reason"] for response in responses]
    assert reasons == ["no_such_record"] * 2 + ["out_of_scope"] * 2 + ["unmapped"] * 2


def test_ticket_is_found_by_its_number_in_any_case(api, company):
    ticket = company.tickets_of("CUST-0001")[0]
    found = api.data("cust1", "gongdan.get_ticket", ticket_id=ticket["ticketNumber"].lower())
    assert found["id"] == ticket["id"]


def test_unmapped_row_is_dropped_even_for_the_super_admin(api):
    answer = api.answer("sa", "gongdan.search_tickets")
    assert (len(answer["data"]), answer["meta"]["dropped_count"]) == (10, 1)
    missing = AuditLog.objects.get(action="missing_identity_map")
    assert missing.response_summary["ids"] == [UNMAPPED_TICKET_ID]


def test_unknown_record_is_mapped_on_first_sight_when_auto_map_is_on(api, company):
    System.objects.update(auto_map=True)
    ticket = company.add_ticket("CUST-0001")
    assert ticket["id"] in ids(api, "cust1", OWN)
    assert entry("gongdan/ticket", UNMAPPED_TICKET_ID).owners.customer_id == "CUST-0004"


def test_own_tickets_of_an_operator_who_sees_everything_are_only_theirs(api):
    assert ids(api, "ops1", OWN) == []
    assert len(ids(api, "tech1", OWN)) == 3
    made = api.data(
        "ops1", "gongdan.create_ticket", description="x", platform="xm", customer="bank"
    )
    assert ids(api, "ops1", OWN) == [made["id"]]


@pytest.mark.parametrize("tool", [SEARCH, ALLOCATIONS])
def test_reassigned_customer_leaves_old_salesperson_at_once(api, company, tool):
    def customers():
        return {row.get("customer_id", row["id"]) for row in api.data("sales1", tool)}

    assert customers() == {1, 2}
    company.reassign(1, 2)
    company.reassign(3, 1)
    assert customers() == {2, 3}
    assert entry("xiaoshou/customer", 1).match_sales == "xiaoshou:2"


@pytest.mark.parametrize(
    "tool", ["xiaoshou.get_customer", "xiaoshou.get_customer_insight", ALLOCATIONS]
)
@pytest.mark.parametrize("loss", ["reassigned", "deleted"])
def test_named_customer_is_checked_before_anything_under_it_is_read(api, standins, tool, loss):
    assert api.data("sales1", tool, customer_id=1)
    if loss == "deleted":
        del standins.company.crm_customers[1]
    else:
        standins.company.reassign(1, None)
    standins.xiaoshou.requests.clear()
    assert refusal(api.call("sales1", tool, customer_id=1)) == (404, "not_found")
    assert len(standins.xiaoshou.requests) == 1


def test_allocation_goes_by_its_customer_and_not_by_its_own_id(api, company):
    assert [company.allocations[n]["customer_id"] for n in (1, 2)] == [3, 4]
    assert ids(api, "sales1", ALLOCATIONS) == [3, 4, 5]
    del company.crm_customers[2]
    assert ids(api, "sales1", ALLOCATIONS) == [3, 5]


def test_key_that_a_row_lacks_changes_nothing(api, company):
    company.crm_customers[1]["operation_user_id"] = 7
    api.data("sa", SEARCH)
    assert "operation_user_id" not in api.data("sa", "xiaoshou.get_customer", customer_id=1)
    assert entry("xiaoshou/customer", 1).match_operation == "xiaoshou:7"


def test_link_and_department_apply_at_once(api):
    seller = UserFactory(roles=["internal_sales"])
    manager = analyst_with({"department_id": "north"})
    assert ids(api, seller.username) == []
    LinkedAccount.objects.filter(system="xiaoshou", account_id="2").update(user=seller)
    assert (ids(api, seller.username), ids(api, manager)) == ([3, 4], [])
    User.objects.filter(pk=seller.pk).update(department_id="north")
    assert ids(api, manager) == [3, 4]


def test_pin_beats_the_upstream_until_it_is_lifted(api):
    assert ids(api, "sales1") == [1, 2]
    IdentityMap.objects.of("xiaoshou", "customer").filter(source_entity_id="3").update(
        sales_user=user("sales1")
    )
    nobodys = entry("xiaoshou/customer", 1)
    nobodys.pin("sales_user_id", None)
    nobodys.save()
    assert ids(api, "sales1") == [2, 3]
    nobodys.unpin("sales_user_id")
    nobodys.save()
    assert ids(api, "sales1") == [1, 2, 3]


def test_rows_are_chosen_before_their_id_and_owner_are_masked(api):
    for path in ("id", "sales_user_id"):
        restrict("xiaoshou/customer", path, "mask")
    rows = api.walk("sales1", SEARCH, limit=1)
    assert [(row["id"], row["customer_name"]) for row in rows] == [
        ("***", "Demo Robotics"),
        ("***", "示例物流"),
    ]


def test_old_server_that_ignores_the_customer_header_leaks_nothing(api, standins, company):
    System.objects.update(auto_map=True)
    for _ in range(120):
        company.add_ticket("CUST-0003")
    api.data("sa", "gongdan.search_tickets", limit=500)
    standins.gongdan.honours_customer_code = False
    assert set(ids(api, "cust1", OWN)) == {
        ticket["id"] for ticket in company.tickets_of("CUST-0001")
    }
    assert standins.gongdan.requests[-1].headers["X-Customer-Code"] == "CUST-0001"


def test_call_makes_the_same_queries_for_one_row_and_for_five_hundred(
    api, company, django_assert_num_queries
):
    System.objects.update(auto_map=True)
    for _ in range(498):
        company.add_crm_customer(sales_user_id=1)
    api.walk("sales1", SEARCH, limit=500)
    for limit in (1, 500):
        IdentityMap.objects.filter(source_entity_id="5").update(tenant_id=str(limit))
        # After a change to the map: its size, the plan and the entries. Always: revision and audit.
        for queries in (5, 2):
            with django_assert_num_queries(queries):
                assert len(ids(api, "sales1", limit=limit)) == limit
