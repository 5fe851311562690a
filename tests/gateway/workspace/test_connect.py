import pytest
import yaml
from django.contrib.sessions.models import Session

from accounts.models import Token
from audit.models import AuditLog
from gateway.workspace import connect
from tests.api import user

FORM = {"name": "My chat", "days": 30}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@pytest.mark.parametrize("username", ["cust1", "pa", "sa"])
def test_a_token_is_shown_once_works_and_can_be_revoked(visit, client, username):
    browser = visit(username)
    made = browser.post("/connect", FORM)
    secret = made.context["secret"]
    assert secret in made.text
    sessions = [session.get_decoded() for session in Session.objects.all()]
    assert secret not in browser.get("/connect").text + repr([sessions, *AuditLog.objects.values()])
    assert client.get("/api/me", headers=bearer(secret)).json()["user"]["username"] == username
    revoked = browser.post(f"/connect/tokens/{Token.objects.get().pk}/revoke", follow=True)
    assert "“My chat” is revoked" in revoked.text
    assert client.get("/api/me", headers=bearer(secret)).status_code == 401
    changes = AuditLog.objects.filter(action="change", username=username, request__model="token")
    assert changes.count() == 2


def test_neither_the_owner_nor_the_scopes_of_a_token_can_be_chosen(visit):
    other = user("ops1").pk
    extra = {"user": other, "user_id": other, "username": "ops1", "scopes": "admin"}
    visit("sa").post("/connect", FORM | extra)
    token = Token.objects.get()
    assert (token.user.username, token.scopes) == ("sa", ["copilot:read", "tools:call"])


def test_somebody_elses_token_can_be_neither_seen_nor_revoked(visit):
    visit("ops1").post("/connect", FORM)
    token, admin = Token.objects.get(), visit("sa")
    assert token.prefix not in admin.get("/connect").text
    for pk in (token.pk, 10**30):
        assert admin.post(f"/connect/tokens/{pk}/revoke").status_code == 404
    assert Token.objects.exists()


def test_only_a_session_with_its_form_makes_a_token(visit, api, client, settings):
    settings.DEMO = True
    for headers in (bearer(api.token("ops1")), {"X-Dev-User": "ops1"}):
        assert client.post("/connect", FORM, headers=headers)["Location"].startswith("/sign-in")
    forged = visit("ops1", enforce_csrf_checks=True).post("/connect", FORM)
    assert (forged.status_code, "out of date" in forged.text) == (403, True)
    assert Token.objects.count() == 1


@pytest.mark.parametrize("wrong", [{"name": ""}, {"name": "x" * 101}, {"days": 0}])
def test_a_bad_form_makes_no_token(visit, wrong):
    assert visit("ops1").post("/connect", FORM | wrong).status_code == 400
    assert not Token.objects.exists()


def test_a_person_has_a_limited_number_of_tokens(visit, monkeypatch):
    monkeypatch.setattr(connect, "MAX_TOKENS", 2)
    client = visit("ops1")
    assert [client.post("/connect", FORM).status_code for _ in range(3)] == [200, 200, 409]


def test_the_settings_to_paste_name_the_public_address(visit, settings):
    settings.PUBLIC_URL = "https://gateway.example.com"
    context = visit("cust1").get("/connect").context
    server = yaml.safe_load(context["librechat"])["mcpServers"]["gateway"]
    assert server["url"] == context["mcp_url"] == "https://gateway.example.com/mcp"
    assert server["headers"] == {"Authorization": "Bearer {{GATEWAY_TOKEN}}"}
    assert "GATEWAY_TOKEN" in server["customUserVars"]
