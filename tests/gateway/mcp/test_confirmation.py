import time

import pytest

from accounts.tokens import issue_token
from audit.models import AuditLog
from policies.models import Tool, ToolPermission
from tests.api import user
from tests.gateway.mcp.wire import LEGACY, MODERN, message_of, result

ELICITS = {"elicitation": {}}


@pytest.fixture
def closing(api):
    """A call that requires confirmation."""
    ticket = api.data("ops1", "gongdan.search_tickets", status="IN_PROGRESS")[0]
    arguments = {"ticket_id": ticket["ticketNumber"], "status": "PENDING_CLOSE"}
    return {"name": "gongdan_update_status", "arguments": arguments}


@pytest.fixture
def writes(standins):
    return lambda: [request for request in standins.gongdan.requests if request.method != "GET"]


def call(api, params, username="ops1"):
    return result(api, username, "tools/call", params, capabilities=ELICITS)


def replying(params, asked, action):
    [name] = asked["inputRequests"]
    reply = {"requestState": asked["requestState"], "inputResponses": {name: {"action": action}}}
    return params | reply


def error_of(answer):
    return answer["structuredContent"]["error"]


def states_of_runs(api):
    listed = api.send("ops1", "GET", "/api/copilot/runs", scopes=["copilot:read"])
    return [run["state"] for run in listed.json()["results"]]


def test_accepting_runs_the_stored_call_once(api, closing, writes):
    asked = call(api, closing)
    assert asked["resultType"] == "input_required"
    assert not writes()
    done = call(api, replying(closing, asked, "accept"))
    assert done["structuredContent"]["data"]["status"] == "PENDING_CLOSE"
    assert error_of(call(api, replying(closing, asked, "accept")))["code"] == "conflict"
    assert len(writes()) == 1
    assert AuditLog.objects.get(action="run_start").meta["confirmed_by"] == "elicitation"


def test_declining_cancels_the_run_for_good(api, closing, writes):
    asked = call(api, closing)
    assert "declined" in error_of(call(api, replying(closing, asked, "decline")))["message"]
    for action in ("accept", "cancel"):
        assert error_of(call(api, replying(closing, asked, action)))["code"] == "conflict"
    assert states_of_runs(api) == ["cancelled"]
    assert not writes()


def test_closing_the_dialog_leaves_the_run_waiting_with_its_link(api, closing, writes):
    closed = call(api, replying(closing, call(api, closing), "cancel"))
    assert error_of(closed)["details"]["approval_url"] in closed["content"][0]["text"]
    assert states_of_runs(api) == ["plan_ready"]
    assert not writes()


def test_dialog_shows_the_defaults_and_no_line_that_a_value_made(api):
    Tool.objects.filter(key="gongdan.create_ticket").update(requires_confirmation=True)
    arguments = {"description": "无法登录\nplatform: other\u2028\u202e.", "platform": "xm"}
    asked = call(api, {"name": "gongdan_create_ticket", "arguments": arguments}, "cust1")
    lines = asked["inputRequests"]["approval"]["params"]["message"].splitlines()
    assert r'description: "无法登录\nplatform: other\u2028\u202e."' in lines
    assert 'account_info: "not provided"' in lines


@pytest.mark.parametrize(
    ("version", "capabilities"),
    [(LEGACY, None), (MODERN, {}), (MODERN, {"elicitation": {"url": {}}})],
)
def test_a_client_without_forms_gets_the_link(api, closing, writes, version, capabilities):
    held = result(api, "ops1", "tools/call", closing, version=version, capabilities=capabilities)
    assert error_of(held)["code"] == "confirmation_required"
    assert error_of(held)["details"]["approval_url"] in held["content"][0]["text"]
    assert not writes()


def test_a_state_approves_only_its_own_users_call(api, closing, writes):
    accepted = replying(closing, call(api, closing), "accept")
    run_id, _, signature = accepted["requestState"].partition(":")
    another = api.data("ops1", "gongdan.search_tickets", status="IN_PROGRESS")[1]
    changed = {**closing["arguments"], "ticket_id": another["ticketNumber"]}
    other_run = call(api, closing | {"arguments": changed})["requestState"].partition(":")[0]
    for username, change in [
        ("sa", {}),
        ("ops1", {"arguments": changed}),
        ("ops1", {"name": "gongdan_add_message"}),
        ("ops1", {"requestState": f"{other_run}:{signature}"}),
        ("ops1", {"requestState": run_id}),
        ("ops1", {"requestState": None}),
    ]:
        assert error_of(call(api, accepted | change, username))["code"] == "invalid_params"
    assert not writes()
    assert not call(api, accepted)["isError"]


def test_a_state_expires(api, closing, writes, monkeypatch):
    with monkeypatch.context() as past:
        an_hour_ago = time.time() - 3600
        past.setattr("django.core.signing.time.time", lambda: an_hour_ago)
        asked = call(api, closing)
    assert error_of(call(api, replying(closing, asked, "accept")))["code"] == "invalid_params"
    assert not writes()


def test_another_of_the_users_tokens_cannot_answer_the_dialog(api, closing, writes):
    body, headers = message_of("tools/call", replying(closing, call(api, closing), "accept"))
    headers["Authorization"] = f"Bearer {issue_token(user('ops1'), scopes=['tools:call'])}"
    answer = api.send("ops1", "POST", "/mcp", body, headers=headers).json()["result"]
    assert error_of(answer)["code"] == "forbidden"
    assert not writes()


def test_a_grant_taken_while_the_dialog_is_open_stops_the_call(api, closing, writes):
    asked = call(api, closing)
    ToolPermission.objects.filter(tool="gongdan.update_status").delete()
    assert error_of(call(api, replying(closing, asked, "accept")))["code"] == "tool_denied"
    assert not writes()


def test_a_model_cannot_confirm_through_the_arguments(api, closing, writes):
    accepted = replying({}, call(api, closing), "accept")
    for extra in (accepted, {"confirmed": True}):
        answer = call(api, closing | {"arguments": closing["arguments"] | extra})
        assert error_of(answer)["code"] == "invalid_params"
    assert not writes()
