"""Finding a call's record, person or customer tells nothing of a restricted field."""

import pytest

from tests.api import refusal
from tests.factories import restrict
from tests.gateway.runs.actions import IN_PROGRESS, PENDING, PENDING_ID

MOVE = "gongdan.update_status"


@pytest.mark.parametrize("engineer", [None, "nobody", "linked"])
def test_asking_to_accept_does_not_tell_whether_a_ticket_is_pending(api, company, engineer):
    restrict("gongdan/ticket", "status", "mask")
    if engineer == "linked":
        engineer = next(iter(company.engineers.values()))["username"]
    pending, taken = (
        api.call("ops1", MOVE, ticket_id=ticket, status="ACCEPTED", engineer=engineer)
        for ticket in (PENDING, IN_PROGRESS)
    )
    assert refusal(pending) == refusal(taken)


def test_accepting_still_assigns_when_the_status_is_restricted(api, company):
    restrict("gongdan/ticket", "status", "drop")
    engineer = next(iter(company.engineers.values()))
    held = api.call(
        "ops1", MOVE, ticket_id=PENDING, status="ACCEPTED", engineer=engineer["username"]
    )
    path = f"/api/copilot/runs/{held.json()['error']['details']['run_id']}/execute"
    api.send("ops1", "POST", path, {"confirmed": True}, scopes=("tools:call", "copilot:execute"))
    assert company.tickets[PENDING_ID]["assignedEngineerId"] == engineer["id"]


@pytest.mark.parametrize("path", ["assignedEngineer", "username"])
def test_a_restricted_engineers_name_cannot_be_guessed(api, company, path):
    restrict("gongdan/ticket", path, "mask")
    for name in (next(iter(company.engineers.values()))["username"], "nobody"):
        response = api.call("ops1", MOVE, ticket_id=PENDING, status="ACCEPTED", engineer=name)
        assert refusal(response) == (403, "argument_denied")


@pytest.mark.parametrize("tool", ["xiaoshou.get_customer", "xiaoshou.get_customer_insight"])
def test_a_restricted_customer_number_cannot_be_found_by_counting(api, tool):
    mine = api.data("sales1", "xiaoshou.search_customers")[0]["id"]
    assert api.data("sales1", tool, customer_id=mine)
    restrict("xiaoshou/customer", "id", "mask")
    for number in (mine, 999):
        assert refusal(api.call("sales1", tool, customer_id=number)) == (403, "argument_denied")


def test_a_restricted_customer_id_is_neither_listed_nor_confirmed(api, company):
    def file_for(customer):
        ticket = {"description": "It is slow.", "platform": "xm", "customer": customer}
        return api.call("ops1", "gongdan.create_ticket", **ticket)

    restrict("gongdan/ticket", "customerId", "mask")
    key = company.add_ticket_customer("CUST-7001", "Zenith One")["id"]
    company.add_ticket_customer("CUST-7002", "Zenith Two")
    ambiguous = file_for("zenith")
    assert {"name": "Zenith One"} in ambiguous.json()["error"]["details"]["candidates"]
    assert key not in ambiguous.text
    assert refusal(file_for(key)) == (404, "not_found")
    assert file_for("Zenith One").status_code == 200
