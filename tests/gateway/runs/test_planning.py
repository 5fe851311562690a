import pytest

from accounts.models import LinkedAccount
from policies.models import FieldPolicy
from tests.api import audit_row, refusal
from tests.gateway.runs.actions import (
    IN_PROGRESS,
    PENDING,
    PENDING_ID,
    SOMEONE_ELSES,
    action,
    message,
    move,
    new_ticket,
    read_ticket,
    states,
)


def test_a_plan_is_stored_and_nothing_is_done(copilot, standins):
    run = copilot.plan("tech1", read_ticket(), message())
    assert states(run) == ["plan_ready", "pending", "pending"]
    assert [step["requires_confirmation"] for step in run["actions"]] == [False, True]
    assert copilot.get("tech1", run).json() == run
    assert standins.gongdan.writes == []


@pytest.mark.parametrize(
    "body",
    [
        {},
        [],
        {"actions": []},
        {"actions": [read_ticket()] * 21},
        {"actions": [read_ticket()], "request": "my tickets"},
        {"actions": [read_ticket()], "confirmed": True},
        {"actions": [read_ticket() | {"requires_confirmation": False}]},
        {"actions": [action("gongdan.get_ticket", ticket_id=IN_PROGRESS, url="x")]},
        {"actions": [message(ticket={"$step": 1})]},
        {"actions": [read_ticket(), message(ticket={"$step": 1})]},
        {"actions": [new_ticket(), message(ticket={"$step": True})]},
        {"actions": [new_ticket(), message(content={"$step": 1})]},
        {"actions": [new_ticket(), message(content="", ticket={"$step": 1})]},
        {"request": " "},
        {"request": "a" * 2001},
        {"request": "my tickets", "context": {"user_id": "someone"}},
        {"request": "my tickets", "context": {"customer_id": 2**63 * 1.5}},
        b"{",
    ],
)
def test_a_malformed_body_is_refused_and_stores_nothing(copilot, body):
    assert refusal(copilot.create("cust1", body)) == (400, "invalid_params")
    assert copilot.send("cust1", "GET", "runs").json()["results"] == []


@pytest.mark.parametrize(
    ("refused", "code"),
    [
        (move("CLOSED"), "tool_denied"),
        (action("shell.exec", command="ls"), "tool_denied"),
        (action("admin.users"), "tool_denied"),
        (message(ticket=SOMEONE_ELSES), "not_found"),
        (new_ticket(customer="Demo Harbour Bank"), "argument_denied"),
    ],
)
def test_a_step_is_refused_and_audited_as_a_direct_call_is(api, copilot, standins, refused, code):
    direct = api.send("cust1", "POST", "/api/tools/call", refused)
    planned = copilot.create("cust1", {"actions": [read_ticket(), refused]})
    assert refusal(planned) == refusal(direct) == (direct.status_code, code)
    assert planned.json()["error"]["details"] == {"step": 2}
    rows = [audit_row(response) for response in (direct, planned)]
    assert len({(row.action, row.tool_key, row.meta["reason"]) for row in rows}) == 1
    assert standins.gongdan.writes == []


def test_the_plan_shows_the_values_that_defaults_and_names_come_to(copilot, standins):
    run = copilot.plan("ops1", new_ticket(customer="robotics"), read_ticket(PENDING_ID))
    created, read = run["actions"]
    assert created["params"]["customer"] == "Demo Robotics"
    assert read["record"] == PENDING
    sent = copilot.execute("ops1", run).json()["actions"][0]["result"]["data"]
    assert sent["modelUsed"] == created["params"]["model_used"] == "not provided"


def test_the_plan_names_the_default_engineer_and_holds_to_them(api, copilot, standins):
    accounts = LinkedAccount.objects.filter(system="gongdan")
    owner = api.send("ops1", "GET", "/api/me").json()["user"]["id"]
    accounts.filter(name="demo.frontline").update(user=owner)
    run = copilot.plan("ops1", move("ACCEPTED", PENDING))
    assert run["actions"][0]["params"]["engineer"] == "demo.frontline"

    accounts.update(user=None)
    accounts.filter(name="tech1").update(user=owner)
    assert copilot.execute("ops1", run).json()["actions"][0]["error"]["code"] == "conflict"
    assert standins.gongdan.writes == []


def test_a_name_that_has_come_to_mean_another_customer_is_not_used(copilot, standins, company):
    run = copilot.plan("ops1", new_ticket(customer="Demo Robotics"))
    first, second, *_ = company.ticket_customers.values()
    first["name"], second["name"] = second["name"], first["name"]
    assert states(copilot.execute("ops1", run).json()) == ["failed", "failed"]
    assert standins.gongdan.writes == []


def test_a_key_is_needed_and_belongs_to_one_request_of_one_user(copilot):
    body = {"actions": [message()]}
    assert refusal(copilot.send("tech1", "POST", "runs", body)) == (400, "invalid_params")
    first, again = copilot.create("tech1", body, "k"), copilot.create("tech1", body, "k")
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert refusal(copilot.create("tech1", {"actions": [message("Else.")]}, "k")) == (
        409,
        "conflict",
    )
    assert copilot.create("ops1", body, "k").json()["id"] != first.json()["id"]


def test_a_replayed_key_shows_results_only_to_a_token_that_may_read_runs(copilot):
    body = {"actions": [read_ticket()]}
    copilot.execute("tech1", copilot.create("tech1", body, "k").json())
    assert copilot.create("tech1", body, "k").json()["actions"][0]["result"]
    replayed = copilot.create("tech1", body, "k", scopes=["tools:call"]).json()
    assert replayed["actions"][0]["result"] is None


def test_capabilities_list_the_callers_tools_and_check_a_selection(api, copilot):
    answer = copilot.send("cust1", "GET", "capabilities").json()
    listed = api.send("cust1", "GET", "/api/capabilities").json()["tools"]
    assert [tool["key"] for tool in answer["tools"]] == [tool["key"] for tool in listed]
    for ticket, status in [(IN_PROGRESS, 200), (SOMEONE_ELSES, 404)]:
        body = {"context": {"ticket_id": ticket}}
        assert copilot.send("cust1", "POST", "capabilities", body).status_code == status


def test_lists_page_filter_and_search_and_history_holds_what_is_over(copilot):
    done, waiting = copilot.run("tech1", message("Über")), copilot.plan("tech1", message())
    copilot.plan("ops1", message())

    def page(path):
        return copilot.send("tech1", "GET", path, scopes=["copilot:read"]).json()

    def ids(path):
        return [run["id"] for run in page(path)["results"]]

    assert ids("runs") == [waiting["id"], done["id"]]
    assert ids("history") == ids("runs?q=%C3%BCBER") == ids("runs?state=completed") == [done["id"]]
    assert ids(page("runs?limit=1")["next"].partition("copilot/")[2]) == [done["id"]]
    assert page("history")["results"][0]["actions"][0]["result"] is None
    for bad in ("state=asleep", "q=%00", "cursor=cD1ub25zZW5zZQ=="):
        assert page(f"runs?{bad}")["error"]["code"] == "invalid_params"


@pytest.mark.parametrize("status", ["PENDING", "IN_PROGRESS", "CLOSED"])
def test_an_impossible_move_is_not_offered_for_approval(api, copilot, status):
    direct = api.send("tech1", "POST", "/api/tools/call", move(status))
    planned = copilot.create("tech1", {"actions": [message(), move(status)]})
    for response in direct, planned:
        assert refusal(response) == (422, "upstream_rejected")
        assert response.json()["error"]["details"]["current_status"] == "IN_PROGRESS"
    assert copilot.send("tech1", "GET", "runs").json()["results"] == []


def test_planning_tells_nothing_of_a_restricted_status(api, copilot):
    FieldPolicy.objects.create(
        source_system="gongdan", entity_type="ticket", field_path="status", policy="mask"
    )
    direct = api.send("tech1", "POST", "/api/tools/call", move("CLOSED"))
    assert refusal(direct) == (409, "confirmation_required")
    assert copilot.plan("tech1", move("CLOSED"))["state"] == "plan_ready"
