import re

import pytest
from django.test import Client

from tests.api import user
from tests.gateway.runs.actions import IN_PROGRESS, message, move, new_ticket, states


@pytest.fixture
def browser(demo):
    def signed_in(username, **options):
        client = Client(**options)
        client.force_login(user(username), "django.contrib.auth.backends.ModelBackend")
        return client

    return signed_in


def ask(client, text, **fields):
    return client.post("/runs/plan", {"request": text, "key": "k", **fields}, follow=True)


def main(response):
    return re.search(r"<main>.*</main>", response.text, re.DOTALL)[0]


def test_a_request_that_only_reads_is_answered_at_once_with_links(browser):
    page = main(ask(browser("cust1"), "show my open tickets"))
    assert "Completed" in page
    assert f'href="/tools/gongdan.get_ticket?ticket_id={IN_PROGRESS}"' in page


def test_a_change_waits_and_is_approved_once_without_a_script(browser, standins):
    client = browser("tech1")
    url = ask(client, "reply to this ticket: Fixed.", ticket_id=IN_PROGRESS).request["PATH_INFO"]
    assert standins.gongdan.writes == []
    assert f"{url}approve" in client.get("/").text
    assert client.get(f"{url}approve").status_code == 405
    assert "Completed" in main(client.post(f"{url}approve", follow=True))
    assert "no longer waiting" in main(client.post(f"{url}approve", follow=True))
    assert len(standins.gongdan.writes) == 1


def test_a_form_sent_twice_makes_one_run_and_changed_text_another(browser):
    client = browser("tech1")
    texts = [f"close {IN_PROGRESS}", f"close {IN_PROGRESS}", f"reply to {IN_PROGRESS}: Hello."]
    first, again, changed = (ask(client, text).request["PATH_INFO"] for text in texts)
    assert first == again != changed


def test_the_approval_page_shows_final_values_as_text(browser, copilot):
    hostile = message("<script>alert(1)</script> \u202egnp.exe")
    run = copilot.plan("ops1", new_ticket(customer="robotics"), hostile)
    page = main(browser("ops1").get(run["approval_url"]))
    assert "Demo Robotics" in page
    assert page.count("not provided") == 3
    assert "&lt;script&gt;alert(1)&lt;/script&gt; \\u202egnp.exe" in page


def test_only_the_owner_in_their_browser_can_approve(api, browser, copilot):
    run = copilot.plan("tech1", move("PENDING_CLOSE"))
    path = f"/runs/{run['id']}/"
    assert browser("sa").get(path).status_code == 404
    assert browser("sa").post(f"{path}approve").status_code == 404
    assert browser("tech1", enforce_csrf_checks=True).post(f"{path}approve").status_code == 403
    assert api.send("tech1", "POST", f"{path}approve")["Location"].startswith("/sign-in")
    assert states(copilot.get("tech1", run).json()) == ["plan_ready", "pending"]
    browser("tech1").post(f"{path}cancel")
    assert copilot.get("tech1", run).json()["state"] == "cancelled"


def test_the_owners_session_executes_through_the_api(browser, copilot):
    path = f"/api/copilot/runs/{copilot.plan('tech1', message())['id']}/execute"
    response = browser("tech1").post(path, {"confirmed": True}, "application/json")
    assert response.json()["state"] == "completed"


def test_history_is_searched_by_words_and_state(browser, copilot):
    waiting, done = copilot.plan("tech1", message("已恢复")), copilot.run("tech1", message("Other"))
    client = browser("tech1")

    def found(**query):
        return re.findall(r'href="/runs/([\w-]+)/"', main(client.get("/runs/", query)))

    assert found() == [done["id"], waiting["id"]]
    assert found(q="恢复") == found(state="plan_ready") == [waiting["id"]]
    assert found(q="add a message") == found(q="添加留言") == found()
    assert found(q="\0") == found(q="%") == []


@pytest.mark.parametrize("text", [" ", "a" * 2001, "a\0"])
def test_a_request_that_cannot_be_stored_is_refused(browser, text):
    assert ask(browser("tech1"), text).status_code == 400


def test_the_api_is_browsable(browser, copilot):
    run, client = copilot.plan("tech1", message()), browser("tech1")
    for path in ("capabilities", "runs", "history", f"runs/{run['id']}"):
        response = client.get(f"/api/copilot/{path}", headers={"Accept": "text/html"})
        assert (response.status_code, response["Content-Type"][:9]) == (200, "text/html")


@pytest.mark.parametrize(("decision", "has_results"), [("approve", True), ("cancel", False)])
def test_the_panel_offers_results_only_for_a_plan_that_ran(browser, decision, has_results):
    tech = browser("tech1")
    path = tech.post("/runs/plan", {"request": f"reply to {IN_PROGRESS}: hi"})["Location"]
    card = tech.post(f"{path}{decision}", headers={"X-Run-Card": "panel"})
    assert ("See the results" in card.text) is has_results
