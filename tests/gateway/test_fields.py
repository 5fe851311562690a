import json
import re

import pytest
from django.core.exceptions import ValidationError

from tests.api import audit_row, refusal
from tests.factories import restrict

GET = "gongdan.get_ticket"


@pytest.fixture
def ticket(company):
    return company.tickets_of("CUST-0001")[0]


def seen_by(api, username, ticket):
    return api.data(username, GET, ticket_id=ticket["id"])


def test_baseline_gives_each_role_its_own_view_of_one_ticket(api, ticket):
    customer, ops, admin = (seen_by(api, name, ticket) for name in ("cust1", "ops1", "sa"))
    assert (customer["contactInfo"], customer["customer"]["customerCode"]) == ("***", "***")
    assert "urges" not in customer
    assert "email" not in customer["assignedEngineer"]
    assert (ops["contactInfo"], ops["customer"]["customerCode"]) == (
        ticket["contactInfo"],
        "CUST-0001",
    )
    assert "Bearer ***" in ops["requestExample"]
    assert "apiKey" not in ops
    assert (admin["requestExample"], admin["apiKey"]) == (
        ticket["requestExample"],
        ticket["apiKey"],
    )


def test_undeclared_field_reaches_only_the_super_admin_and_is_named_only_in_the_audit_row(
    api, ticket
):
    ticket.update(
        newColumn="fresh", framework={"inner": "fresh"}, attachmentUrls=[[{"x": "fresh"}]]
    )
    response = api.call("ops1", GET, ticket_id=ticket["id"])
    assert not re.search("fresh|newColumn", response.content.decode())
    assert {"newColumn", "framework.inner"} <= set(
        audit_row(response).response_summary["undeclared_fields"]
    )
    assert json.dumps(seen_by(api, "sa", ticket)).count("fresh") == 3


@pytest.mark.parametrize("value", [None, 7, ["canary"], {"phone": "canary"}, [{"a": ["canary"]}]])
@pytest.mark.parametrize("policy", ["drop", "mask", "hash"])
def test_nothing_of_a_restricted_field_survives_whatever_its_type(api, ticket, policy, value):
    restrict("gongdan/ticket", "framework", policy)
    ticket["framework"] = value
    shown = seen_by(api, "sa", ticket).get("framework", "gone")
    assert re.fullmatch({"drop": "gone", "mask": r"\*\*\*", "hash": "[0-9a-f]{12}"}[policy], shown)


def test_scrub_reaches_into_lists_and_objects(api, ticket):
    restrict("gongdan/ticket", "framework", "scrub")
    ticket["framework"] = ["password=one", [{"note": ["password=two"]}]]
    assert seen_by(api, "sa", ticket)["framework"] == ["password=***", [{"note": ["password=***"]}]]


def test_hash_is_equal_for_equal_values_and_depends_on_the_server_key(api, ticket, settings):
    restrict("gongdan/ticket", "platform", "hash")
    restrict("gongdan/ticket", "modelUsed", "hash")
    ticket["modelUsed"] = ticket["platform"]
    first = seen_by(api, "ops1", ticket)
    settings.SECRET_KEY = "another key"
    assert first["platform"] == first["modelUsed"] != seen_by(api, "ops1", ticket)["platform"]


@pytest.mark.parametrize("policies", [("hash", "drop"), ("drop", "hash")])
def test_strictest_policy_wins_in_either_order(api, ticket, policies):
    for policy in policies:
        restrict("gongdan/ticket", "platform", policy)
    assert "platform" not in seen_by(api, "ops1", ticket)


@pytest.mark.parametrize(
    ("path", "masked"),
    [
        ("createdBy", ["createdBy", "customer.createdBy"]),
        ("CUSTOMER.createdby", ["customer.createdBy"]),
        ("urges.note", ["urges.note"]),
        ("closeRequested*", ["closeRequestedAt", "closeRequestedBy"]),
        ("assignedEngineer", ["assignedEngineer"]),
    ],
)
def test_path_matches_by_name_depth_glob_and_any_case(api, ticket, path, masked):
    restrict("gongdan/ticket", path, "mask", "internal_ops")
    answer = api.answer("sa", GET, ticket_id=ticket["id"])
    assert answer["meta"]["masked_fields"] == masked
    for dotted in masked:
        value = answer["data"]
        for name in dotted.split("."):
            value = (value[0] if isinstance(value, list) else value)[name]
        assert value == "***"
    assert "***" not in (seen_by(api, "ops1", ticket)["createdBy"], answer["data"]["id"])


def test_entitys_policy_covers_its_child_rows(api, company, ticket):
    company.add_message(ticket["id"], "Use password=hunter2 for now")
    messages = api.data("cust1", "gongdan.list_messages", ticket_id=ticket["id"])
    assert messages[-1]["content"] == "Use password=*** for now"
    allocation = api.data("sales1", "xiaoshou.get_allocations")[0]
    assert "total_price" in allocation
    assert not {"unit_cost", "total_cost", "profit_amount"} & allocation.keys()


@pytest.mark.parametrize(
    ("path", "tool", "params"),
    [
        ("status", "gongdan.search_tickets", {"status": "open"}),
        ("createdAt", "gongdan.search_tickets", {"created_after": "2020-01-01"}),
        ("ticketNumber", "gongdan.list_messages", {"ticket_id": "TK-2026-77E0E4"}),
        (
            "customer",
            "gongdan.create_ticket",
            {"customer": "bank", "description": "x", "platform": "xm"},
        ),
    ],
)
def test_filter_on_a_restricted_field_is_refused_before_the_upstream_hears(
    api, standins, path, tool, params
):
    assert api.data("ops1", tool, **params)
    restrict("gongdan/ticket", path, "hash")
    standins.gongdan.requests.clear()
    assert refusal(api.call("ops1", tool, **params)) == (403, "argument_denied")
    assert not standins.gongdan.requests


@pytest.mark.parametrize(
    ("target", "expected"),
    [("gongdan/ticket", (403, "argument_denied")), ("gongdan/message", (200, None))],
)
def test_lookup_by_number_obeys_the_tickets_policies_and_not_those_of_its_messages(
    api, ticket, target, expected
):
    # The pattern fits a ticket's `ticketNumber` and a message's `ticketId`.
    restrict(target, "ticket*", "mask")
    by_number = api.call("ops1", "gongdan.list_messages", ticket_id=ticket["ticketNumber"])
    assert refusal(by_number) == expected
    assert api.call("ops1", "gongdan.list_messages", ticket_id=ticket["id"]).status_code == 200


def test_search_looks_only_at_what_the_caller_is_shown(api, company, ticket):
    ticket.update(contactInfo="ring 5550100", description="Broken. password=hunter2")

    def found(username, q):
        return len(api.data(username, "gongdan.search_tickets", q=q))

    assert (found("ops1", "5550100"), found("tech1", "5550100")) == (1, 0)
    assert (found("sa", "hunter2"), found("ops1", "hunter2"), found("ops1", "broken")) == (1, 0, 1)


@pytest.mark.parametrize(
    ("target", "path"),
    [
        *[("gongdan/ticket", path) for path in ("colour", "customer.colour", "", "a..b")],
        *[("gongdan/invoice", "id"), ("billing/*", "id")],
    ],
)
def test_policy_for_something_unknown_cannot_be_saved(demo, target, path):
    restrict("gongdan/*", "colour", "drop")
    with pytest.raises(ValidationError):
        restrict(target, path, "drop")


def test_allocations_cannot_be_filtered_by_a_hidden_customer_id(api):
    restrict("xiaoshou/allocation", "customer_id", "mask")
    response = api.call("sales1", "xiaoshou.get_allocations", customer_id=1)
    assert refusal(response) == (403, "argument_denied")
