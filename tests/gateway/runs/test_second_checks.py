"""What a run checks when it is planned, and again when it runs or is read."""

import pytest

from accounts.models import RoleAssignment
from audit.models import AuditLog
from gateway.runs import execution, results
from policies.models import System, Tool, ToolPermission
from tests.api import audit_row, user
from tests.factories import restrict
from tests.gateway.runs.actions import (
    IN_PROGRESS_ID,
    action,
    message,
    new_ticket,
    read_ticket,
    states,
)
from tests.gateway.test_every_route import essence

FIELDS = "user_id", "tool_key", "action", "outcome", "request", "response_summary", "meta"
LOSSES = {
    "no_grant": lambda: ToolPermission.objects.all().delete(),
    "tool_disabled": lambda: Tool.objects.update(is_enabled=False),
    "system_disabled": lambda: System.objects.update(is_enabled=False),
}


def denial(response):
    rows = AuditLog.objects.filter(request_id=response["X-Request-ID"], action="deny")
    [row] = essence(list(rows.values(*FIELDS)))
    row["meta"].pop("operation", None)
    return row


@pytest.mark.parametrize("reason", LOSSES)
def test_an_unlisted_tool_in_a_run_is_refused_and_audited_as_on_other_routes(
    api, copilot, standins, reason
):
    waiting = copilot.plan("tech1", message())
    LOSSES[reason]()
    standins.gongdan.requests.clear()
    direct = api.send("tech1", "POST", "/api/tools/call", message())
    planned = copilot.create("tech1", {"actions": [message()]})
    executed = copilot.execute("tech1", waiting)

    told = essence(direct.json()["error"])
    assert (told["code"], audit_row(direct).meta["reason"]) == ("tool_denied", reason)
    assert essence(planned.json()["error"]) == told | {"details": {"step": 1}}
    assert essence(executed.json()["actions"][0]["error"]) == told
    assert denial(planned) == denial(executed) == denial(direct)
    assert not standins.gongdan.requests


def test_a_read_that_comes_to_need_approval_in_mid_run_is_not_made(copilot, monkeypatch):
    run, call_tool = copilot.plan("tech1", read_ticket(), read_ticket()), execution.call_tool

    def call_then_require_approval(*arguments, **options):
        answer = call_tool(*arguments, **options)
        Tool.objects.update(requires_confirmation=True)
        return answer

    monkeypatch.setattr(execution, "call_tool", call_then_require_approval)
    assert states(copilot.execute("tech1", run, {}).json()) == ["partial", "completed", "failed"]


def test_a_plan_does_not_show_a_number_that_is_hidden(copilot):
    restrict("gongdan/ticket", "ticketNumber", "mask")
    [step] = copilot.plan("tech1", message(ticket=IN_PROGRESS_ID))["actions"]
    assert step["record"] is None


def test_a_plan_does_not_show_a_customers_name_that_is_hidden(copilot):
    restrict("gongdan/ticket", "customer.name", "mask")
    assert "Demo Robotics" not in str(copilot.plan("cust1", new_ticket()))


def test_a_stored_undeclared_field_goes_with_the_super_admins_role(copilot, company):
    company.tickets[IN_PROGRESS_ID]["addedYesterday"] = "value"
    run = copilot.run("sa", read_ticket())
    assert "addedYesterday" in run["actions"][0]["result"]["data"]
    RoleAssignment.objects.filter(user=user("sa")).update(role="internal_ops")
    assert "addedYesterday" not in copilot.get("sa", run).json()["actions"][0]["result"]["data"]


def test_a_result_that_is_too_large_is_not_kept(copilot, monkeypatch):
    monkeypatch.setattr(results, "MAX_RESULT_BYTES", 100)
    [step] = copilot.run("tech1", action("gongdan.get_own_tickets"))["actions"]
    assert (step["state"], step["result"]) == ("completed", None)
    assert "too large" in step["withheld"]
