import pytest

from gateway.runs.isolation import EVERYONE, owned_by
from gateway.runs.models import Step
from policies.models import DataScope, ToolPermission
from tests.api import audit_row, user
from tests.factories import give_scope, restrict
from tests.gateway.runs.actions import IN_PROGRESS_ID, action, message, read_ticket
from tools.standins import faults

MY_TICKETS = action("gongdan.get_own_tickets")


def read_again(copilot, username, run):
    [step] = copilot.get(username, run).json()["actions"]
    assert step["state"] == "completed"
    assert (step["result"] is None) == bool(step["withheld"])
    return step["result"]


@pytest.mark.parametrize("step", [read_ticket(), message(), MY_TICKETS], ids=lambda a: a["tool"])
@pytest.mark.parametrize("loss", ["grant", "scope", "reassigned upstream", "deleted", "no answer"])
def test_a_result_is_withheld_once_access_is_lost(copilot, standins, company, step, loss):
    run = copilot.run("tech1", step)
    assert read_again(copilot, "tech1", run) == run["actions"][0]["result"] is not None
    match loss:
        case "grant":
            ToolPermission.objects.filter(tool=step["tool"]).delete()
        case "scope":
            DataScope.objects.filter(role="internal_tech").delete()
        case "reassigned upstream":
            company.tickets[IN_PROGRESS_ID]["assignedEngineerId"] = None
        case "deleted":
            del company.tickets[IN_PROGRESS_ID]
        case "no answer":
            standins.gongdan.fault = faults.always(500)
    assert read_again(copilot, "tech1", run) is None


def test_stored_allocations_leave_with_their_customer(copilot, company):
    run = copilot.run("sales1", action("xiaoshou.get_allocations"))
    assert read_again(copilot, "sales1", run)["data"]
    company.crm_customers[1]["sales_user_id"] = 2
    assert read_again(copilot, "sales1", run) is None


def test_the_whole_companys_figure_is_withheld_from_a_narrowed_scope(copilot):
    run = copilot.run("ops1", action("cloudcost.get_overview"))
    assert read_again(copilot, "ops1", run)["data"]
    DataScope.objects.filter(role="internal_ops").delete()
    give_scope(user("ops1"), "cloudcost/service_account", {"customer_id": "CUST-0001"})
    assert read_again(copilot, "ops1", run) is None


def test_newer_field_policies_apply_and_nothing_is_hashed_twice(copilot):
    restrict("gongdan/ticket", "modelUsed", "hash")
    run = copilot.run("tech1", read_ticket())
    first = run["actions"][0]["result"]["data"]
    restrict("gongdan/ticket", "description", "mask")
    restrict("gongdan/ticket", "priority", "drop")
    restrict("gongdan/ticket", "platform", "hash")
    again = read_again(copilot, "tech1", run)
    del first["priority"]
    assert again["data"] == first | {"description": "***", "platform": "***"}
    assert {"priority", "platform", "contactInfo"} <= set(again["meta"]["masked_fields"])


def test_no_hidden_field_is_stored_and_reading_is_audited(copilot, company):
    company.tickets[IN_PROGRESS_ID].update(contactInfo="555-0100", description="a \0 b")
    run = copilot.run("tech1", read_ticket())
    with owned_by(EVERYONE):
        assert "555-0100" not in str(list(Step.objects.values()))
    response = copilot.get("tech1", run)
    assert response.json()["actions"][0]["result"]["data"]["description"] == "a \0 b"
    row = audit_row(response)
    assert (row.action, row.response_summary["ids"]) == ("run_read", [IN_PROGRESS_ID])
