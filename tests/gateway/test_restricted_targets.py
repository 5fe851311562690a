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
