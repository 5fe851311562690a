import pytest

from audit.models import AuditLog
from policies.models import Tool, ToolPermission
from tests.api import audit_row, refusal
from tests.gateway.runs.actions import (
    ACCEPTED,
    IN_PROGRESS_ID,
    PENDING,
    message,
    move,
    new_ticket,
    read_ticket,
    states,
)
from tests.live import free_port
from tools.registry import registry
from tools.standins import faults


def call(api, username, body, key=None):
    headers = {} if key is None else {"Idempotency-Key": key}
    return api.send(username, "POST", "/api/tools/call", body, headers=headers)


def held_run(response):
    assert refusal(response) == (409, "confirmation_required")
    return {"id": response.json()["error"]["details"]["run_id"]}


def test_a_tool_that_requires_confirmation_waits_for_approval(api, copilot, standins, company):
    response = call(api, "tech1", move("PENDING_CLOSE"))
    run, error = held_run(response), response.json()["error"]
    assert error["details"]["approval_url"] == f"http://127.0.0.1:8000/runs/{run['id']}/"
    assert error["details"]["approval_url"] in error["message"]
    assert audit_row(response).meta["run_id"] == run["id"]
    assert standins.gongdan.writes == []

    assert states(copilot.execute("tech1", run).json()) == ["completed", "completed"]
    assert company.tickets[IN_PROGRESS_ID]["status"] == "PENDING_CLOSE"


def test_a_caller_cannot_confirm_in_the_call_itself(api, standins):
    as_argument = call(api, "tech1", move("PENDING_CLOSE", confirmed=True))
    in_body = call(api, "tech1", move("PENDING_CLOSE") | {"confirmed": True})
    assert refusal(as_argument) == refusal(in_body) == (400, "invalid_params")
    assert standins.gongdan.writes == []


def test_an_admin_can_make_any_tool_require_confirmation(api, copilot):
    Tool.objects.filter(key="gongdan.get_ticket").update(requires_confirmation=True)
    run = held_run(call(api, "tech1", read_ticket()))
    assert refusal(copilot.execute("tech1", run, {})) == (409, "confirmation_required")
    assert copilot.execute("tech1", run).json()["state"] == "completed"


def test_a_repeated_call_gets_the_approval_that_is_already_waiting(api, copilot):
    first, again = (held_run(call(api, "tech1", move("PENDING_CLOSE"))) for _ in range(2))
    assert first == again != held_run(call(api, "tech1", move("IN_PROGRESS", ACCEPTED)))
    copilot.cancel("tech1", first)
    assert held_run(call(api, "tech1", move("PENDING_CLOSE"))) != first


def test_the_key_of_a_held_call_gives_its_result_after_approval(api, copilot, standins):
    accept = move("ACCEPTED", PENDING, engineer="tech1")
    run = held_run(call(api, "ops1", accept, "k"))
    assert held_run(call(api, "ops1", accept, "k")) == run
    copilot.execute("ops1", run)
    assert call(api, "ops1", accept, "k").json()["data"]["status"] == "ACCEPTED"
    assert len(standins.gongdan.writes) == 1


@pytest.mark.parametrize("write", [message(), new_ticket()], ids=["message", "ticket"])
def test_a_write_under_one_key_happens_once(api, standins, write):
    first, again = call(api, "cust1", write, "k"), call(api, "cust1", write, "k")
    assert (first.status_code, again.status_code) == (200, 200)
    assert first.json() == again.json()
    assert len(standins.gongdan.writes) == 1
    assert audit_row(again).meta["replayed"] is True
    assert audit_row(again).response_summary["ids"] == audit_row(first).response_summary["ids"]


def test_a_key_belongs_to_one_request_of_one_user(api, standins):
    call(api, "tech1", message("One."), "k")
    assert refusal(call(api, "tech1", message("Two."), "k")) == (409, "conflict")
    assert call(api, "ops1", message("Two."), "k").status_code == 200
    assert len(standins.gongdan.writes) == 2


@pytest.mark.parametrize("key", ["", "k" * 256, "clé"])
def test_a_malformed_key_is_refused_before_the_write(api, standins, key):
    assert refusal(call(api, "tech1", message(), key)) == (400, "invalid_params")
    assert standins.gongdan.writes == []


def test_a_write_of_unknown_outcome_is_not_sent_again_under_its_key(api, standins):
    standins.gongdan.fault = faults.only(faults.drop_after(), method="POST")
    assert refusal(call(api, "tech1", message(), "k")) == (504, "outcome_unknown")
    standins.gongdan.fault = None
    assert refusal(call(api, "tech1", message(), "k")) == (504, "outcome_unknown")
    assert len(standins.gongdan.writes) == 1


def test_a_key_can_be_used_again_if_nothing_was_sent(api, standins):
    standins.gongdan.fault = faults.always(500)
    assert refusal(call(api, "tech1", message(), "k")) == (502, "upstream_error")
    standins.gongdan.fault = None
    assert call(api, "tech1", message(), "k").status_code == 200


@pytest.mark.parametrize(
    ("setting", "body"),
    [
        ("DOC_AGENT_URL", {"tool": "doc.generate", "params": {"prompt": "A report."}}),
        ("DAYTONA_API_URL", {"tool": "sandbox.run", "params": {"code": "print(1)"}}),
    ],
)
def test_a_key_can_be_used_again_if_the_write_found_no_connection(api, settings, setting, body):
    address = settings.UPSTREAM_SETTINGS[setting]
    settings.UPSTREAM_SETTINGS[setting] = f"http://127.0.0.1:{free_port()}"
    registry.cache_clear()
    assert refusal(call(api, "tech1", body, "k")) == (502, "upstream_error")
    settings.UPSTREAM_SETTINGS[setting] = address
    registry.cache_clear()
    assert call(api, "tech1", body, "k").status_code == 200


def test_a_replay_needs_the_grant(api):
    call(api, "tech1", message(), "k")
    ToolPermission.objects.filter(tool="gongdan.add_message").delete()
    assert refusal(call(api, "tech1", message(), "k")) == (403, "tool_denied")


def test_a_read_ignores_the_key(api):
    assert call(api, "tech1", read_ticket(), "k").status_code == 200
    assert call(api, "tech1", message(), "k").status_code == 200
    assert AuditLog.objects.filter(action="run_plan").count() == 1
