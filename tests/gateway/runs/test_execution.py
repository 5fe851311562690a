from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import Token, User
from audit.models import AuditLog
from config.errors import Conflict, Forbidden
from gateway.callers import caller_for
from gateway.runs import execution
from gateway.runs.isolation import EVERYONE, owned_by
from gateway.runs.models import Run, Step
from gateway.runs.sweep import sweep_runs
from policies.models import System, Tool, ToolPermission
from tests.api import audit_row, refusal, user
from tests.gateway.runs.actions import (
    PENDING,
    action,
    message,
    move,
    new_ticket,
    read_ticket,
    states,
)
from tools.standins import faults

CALL, READ, EXECUTE = "tools:call", "copilot:read", "copilot:execute"
LOSSES = {
    "grant": lambda: ToolPermission.objects.filter(tool="gongdan.add_message").delete(),
    "tool": lambda: Tool.objects.filter(key="gongdan.add_message").update(is_enabled=False),
    "system": lambda: System.objects.filter(key="gongdan").update(is_enabled=False),
    "token": lambda: Token.objects.all().delete(),
    "token's time": lambda: Token.objects.update(expires_at=timezone.now()),
    "token's scope": lambda: Token.objects.update(scopes=[CALL]),
    "user": lambda: User.objects.filter(username="tech1").update(is_active=False),
}


def age(days, field):
    with owned_by(EVERYONE):
        Run.objects.exclude(**{field: None}).update(**{field: timezone.now() - timedelta(days)})


def stored(run):
    with owned_by(EVERYONE):
        steps = Step.objects.filter(run=run["id"]).values_list("state", flat=True)
        return [*Run.objects.filter(pk=run["id"]).values_list("state", flat=True), *steps]


@pytest.mark.parametrize("step", [message(), action("ai_search.web", query="outage")])
def test_a_write_or_external_step_needs_confirmed_true(copilot, standins, step):
    run = copilot.plan("tech1", read_ticket(), step)
    for body in ({}, {"confirmed": False}):
        assert refusal(copilot.execute("tech1", run, body)) == (409, "confirmation_required")
    for body in ({"confirmed": "true"}, {"confirmed": 1}):
        assert refusal(copilot.execute("tech1", run, body)) == (400, "invalid_params")
    assert standins.gongdan.writes == standins.serper.writes == []
    assert copilot.execute("tech1", run).json()["state"] == "completed"


def test_a_plan_that_only_reads_needs_no_confirmation_until_an_admin_asks_for_it(copilot):
    first, second = (copilot.plan("tech1", read_ticket()) for _ in range(2))
    assert copilot.execute("tech1", first, b"").json()["state"] == "completed"
    Tool.objects.filter(key="gongdan.get_ticket").update(requires_confirmation=True)
    assert refusal(copilot.execute("tech1", second, b"")) == (409, "confirmation_required")


def test_an_approval_runs_only_its_stored_plan_and_only_once(copilot, standins):
    approved, other = copilot.plan("tech1", message("Yes.")), copilot.plan("tech1", message("No."))
    for extra in ({"actions": [message("No.")]}, {"run_id": other["id"]}):
        response = copilot.execute("tech1", approved, {"confirmed": True, **extra})
        assert refusal(response) == (400, "invalid_params")
    assert copilot.execute("tech1", approved).status_code == 200
    assert refusal(copilot.execute("tech1", approved)) == (409, "conflict")
    assert refusal(copilot.cancel("tech1", approved)) == (409, "conflict")
    assert refusal(copilot.execute("tech1", other, {})) == (409, "confirmation_required")
    assert [write.body for write in standins.gongdan.writes] == [b'{"content":"Yes."}']


def test_each_operation_needs_its_scopes(copilot):
    run = copilot.plan("tech1", message())
    refused = [
        copilot.get("tech1", run, scopes=[CALL, EXECUTE]),
        copilot.send("tech1", "GET", "history", scopes=[CALL]),
        copilot.send("tech1", "GET", "capabilities", scopes=[CALL]),
        copilot.create("tech1", {"request": "my tickets"}, scopes=[READ, EXECUTE]),
        copilot.cancel("tech1", run, scopes=[READ, EXECUTE]),
        copilot.execute("tech1", run, scopes=[CALL, READ]),
        copilot.execute("tech1", run, scopes=[READ, EXECUTE]),
    ]
    assert {refusal(response) for response in refused} == {(403, "forbidden")}
    assert {audit_row(response).action for response in refused} == {"deny"}
    assert copilot.execute("tech1", run, scopes=[CALL, EXECUTE]).status_code == 200
    assert copilot.get("tech1", run, scopes=[READ]).json()["actions"][0]["result"]


def test_a_run_is_its_owners_alone(copilot):
    run = copilot.plan("tech1", message())
    for operation in (copilot.get, copilot.execute, copilot.cancel):
        for target in (run, {"id": "nonsense"}):
            assert refusal(operation("sa", target)) == (404, "not_found")


def test_the_rate_limit_applies(copilot, settings):
    run = copilot.plan("tech1", message())
    settings.RATE_LIMIT = "1/hour"
    assert copilot.get("tech1", run).status_code == 200
    assert refusal(copilot.execute("tech1", run)) == (429, "rate_limited")


def test_a_cancelled_plan_never_runs(copilot):
    run = copilot.plan("tech1", message())
    for _ in range(2):
        assert states(copilot.cancel("tech1", run).json()) == ["cancelled", "skipped"]
    assert refusal(copilot.execute("tech1", run)) == (409, "conflict")


def test_an_expired_plan_never_runs(copilot, standins):
    run = copilot.plan("tech1", message())
    age(0, "due_at")
    assert refusal(copilot.execute("tech1", run)) == (409, "conflict")
    assert "expired" in copilot.get("tech1", run).json()["reason"]
    assert standins.gongdan.writes == []


def test_a_step_uses_the_record_that_an_earlier_one_created(copilot):
    accept = move("ACCEPTED", {"$step": 1}, engineer="tech1")
    run = copilot.run("ops1", new_ticket(customer="Demo Robotics"), accept)
    created, accepted = (step["result"]["data"] for step in run["actions"])
    assert (accepted["id"], accepted["status"]) == (created["id"], "ACCEPTED")


def test_a_failed_step_stops_the_run_and_earlier_results_stay(copilot):
    run = copilot.run("tech1", move("PENDING_CLOSE"), move("PENDING"), message())
    assert states(run) == ["partial", "completed", "failed", "skipped"]
    assert run["actions"][0]["result"]["data"]["status"] == "PENDING_CLOSE"
    assert run["actions"][1]["error"]["code"] == "upstream_rejected"


def test_a_write_with_no_answer_is_of_unknown_outcome(copilot, standins):
    standins.gongdan.fault = faults.only(faults.drop_after(), method="POST")
    assert states(copilot.run("tech1", message(), message())) == ["failed", "unknown", "skipped"]
    assert len(standins.gongdan.writes) == 1


@pytest.mark.parametrize("loss", LOSSES)
def test_what_is_lost_after_one_step_stops_the_next(copilot, standins, monkeypatch, loss):
    run, call_tool = copilot.plan("tech1", message(), message()), execution.call_tool

    def call_then_lose(*arguments, **options):
        answer = call_tool(*arguments, **options)
        LOSSES[loss]()
        return answer

    monkeypatch.setattr(execution, "call_tool", call_then_lose)
    response = copilot.execute("tech1", run)
    assert stored(run) == ["partial", "completed", "failed"]
    assert len(standins.gongdan.writes) == 1
    assert b"authorRole" not in response.content or loss == "token's scope"


def test_a_deactivated_users_pending_run_is_refused(copilot):
    run = copilot.plan("tech1", message())
    LOSSES["user"]()
    assert refusal(copilot.execute("tech1", run)) == (401, "unauthenticated")


def test_a_chats_own_prompt_approves_only_the_call_that_it_made(api, copilot, standins):
    response = api.send("tech1", "POST", "/api/tools/call", move("PENDING_CLOSE"))
    run_id, made_by = response.json()["error"]["details"]["run_id"], audit_row(response).meta
    planned = copilot.create("tech1", {"actions": [message()]}, scopes=()).json()

    def approve(run_id, route=made_by["route"], credential=made_by["credential"]):
        caller = caller_for(str(user("tech1").pk), route, credential, frozenset([CALL]))
        return execution.execute_held_call(caller, run_id)

    for other in [(planned["id"], "copilot"), (run_id, "mcp"), (run_id, "rest", "session")]:
        with pytest.raises(Forbidden):
            approve(*other)
    assert approve(run_id)["data"]["status"] == "PENDING_CLOSE"
    with pytest.raises(Conflict):
        approve(run_id)
    assert len(standins.gongdan.writes) == 1


def test_every_transition_is_audited_without_any_text(copilot):
    def actions(run):
        rows = AuditLog.objects.filter(meta__run_id=run["id"]).exclude(action="run_read")
        return " ".join(rows.order_by("id").values_list("action", flat=True))

    good = copilot.ask("tech1", "reply to TK-2026-77E0E4: zebra")
    copilot.execute("tech1", good)
    cancelled = copilot.cancel("tech1", copilot.plan("tech1", message("zebra"))).json()
    started = "run_plan run_start action_start write call"
    assert actions(good) == f"{started} action_complete run_complete"
    refused = copilot.run("ops1", move("ACCEPTED", PENDING, engineer="demo.specialist"))
    assert actions(refused) == f"{started} action_fail run_fail"
    assert actions(cancelled) == "run_plan run_cancel"
    assert actions(copilot.ask("tech1", "feed the zebra")) == "run_plan"
    assert "zebra" not in str(list(AuditLog.objects.values()))


def test_the_sweep_expires_plans_then_forgets_results_and_keys_then_runs(copilot):
    body = {"actions": [read_ticket()]}
    done, waiting = copilot.create("tech1", body, "k").json(), copilot.plan("ops1", message())
    copilot.execute("tech1", done)
    sweep_runs()
    assert stored(waiting) == ["plan_ready", "pending"]

    age(0, "due_at")
    age(6, "finished_at")
    sweep_runs()
    assert stored(waiting) == ["cancelled", "skipped"]
    assert copilot.create("tech1", body, "k").json()["actions"][0]["result"]

    age(8, "finished_at")
    user("ops1").delete()
    sweep_runs()
    assert "too old" in copilot.get("tech1", done).json()["actions"][0]["withheld"]
    assert copilot.create("tech1", body, "k").status_code == 201

    age(91, "finished_at")
    sweep_runs()
    assert stored(done) == stored(waiting) == []
