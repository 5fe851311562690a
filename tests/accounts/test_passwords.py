"""Password sign-in, its lockout, and the demo's pick-a-user page."""

from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.db.models import F
from django.test import Client

from accounts.models import User
from audit.models import AuditLog
from tests.api import audit_row, user

PASSWORD = "a long made-up password"


@pytest.fixture(autouse=True)
def _passwords(demo):
    for person in map(user, ("sa", "ops1")):
        person.set_password(PASSWORD)
        person.save()


def attempt(username, password=PASSWORD, *, client=None, headers=None, **fields):
    form = {"username": username, "password": password, **fields}
    return (client or Client()).post("/sign-in", form, headers=headers)


def test_the_console_leads_to_the_one_sign_in_page_and_back(client):
    page = client.get("/admin/", follow=True)
    assert page.request["PATH_INFO"] == "/sign-in"
    response = attempt("sa", client=client, next=page.context["next"])
    assert response["Location"] == "/admin/"
    assert client.get("/admin/").status_code == 200
    row = audit_row(response)
    assert (row.action, row.username, row.meta["credential"]) == ("sign_in", "sa", "password")


def test_the_console_takes_no_password_of_its_own(client):
    client.post("/admin/login/", {"username": "sa", "password": PASSWORD})
    assert client.get("/api/me").status_code == 401


@pytest.mark.parametrize("wanted", ["https://example.com/", "//example.com", "/\\example.com"])
def test_a_password_sign_in_never_leads_to_another_host(wanted):
    assert attempt("sa", next=wanted)["Location"] == "/"


def test_wrong_passwords_lock_one_account_for_a_while_and_nobody_else():
    for n in range(5):
        last = attempt("sa", "wrong", headers={"X-Forwarded-For": f"192.0.2.{n}"})
    assert (last.status_code, "15 minutes" in last.text) == (429, True)
    locked = attempt("sa")
    assert (locked.status_code, audit_row(locked).meta["reason"]) == (429, "locked_out")
    assert attempt("ops1").status_code == 302
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert attempt("sa").status_code == 302


def test_a_failure_is_audited_without_what_was_typed():
    known, unknown = attempt("sa", "typed-secret"), attempt("typed-secret", "x")
    assert [audit_row(r).username for r in (known, unknown)] == ["sa", ""]
    assert all("username or password is wrong" in r.text for r in (known, unknown))
    assert "typed-secret" not in repr(list(AuditLog.objects.values()))


@pytest.mark.parametrize("username", ["", "s\0a", "x" * 5000, "cust1"])
def test_an_odd_name_or_an_account_without_a_password_is_refused(username):
    assert "username or password is wrong" in attempt(username, "!").text


def test_a_deactivated_user_cannot_sign_in():
    User.objects.filter(username="ops1").update(is_active=False)
    assert attempt("ops1").status_code == 200


def test_a_new_sign_in_id_ends_a_persons_sessions(client):
    attempt("ops1", client=client)
    assert client.get("/").status_code == 200
    User.objects.filter(username="ops1").update(casdoor_sub="somebody-else")
    assert client.get("/").status_code == 302


@pytest.mark.parametrize("is_demo", [True, False])
def test_a_user_can_be_picked_in_the_demo_only(client, settings, is_demo):
    settings.DEMO = is_demo
    assert ("cust1" in client.get("/sign-in").text) is is_demo
    client.post("/sign-in/demo", {"username": "cust1"})
    assert client.get("/api/me").status_code == (200 if is_demo else 401)


def test_without_a_provider_its_routes_do_not_exist(client):
    assert "company account" not in client.get("/sign-in").text
    assert client.get("/oidc/start").status_code == client.get("/oidc/callback").status_code == 404


@pytest.mark.parametrize(
    ("wanted", "page"), [("/connect", "/connect"), ("//example.com", "/"), ("/sign-in", "/")]
)
def test_somebody_signed_in_gets_the_sign_in_page_only_in_the_demo(client, settings, wanted, page):
    attempt("ops1", client=client)
    settings.DEMO = False
    assert client.get("/sign-in", {"next": wanted}, follow=True).request["PATH_INFO"] == page
    settings.DEMO = True
    assert "Pick a user" in client.get("/sign-in", {"next": wanted}).text
