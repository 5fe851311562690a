"""Sign-in through the provider, with Django's client as the browser."""

from urllib.parse import parse_qsl, urlencode, urlsplit
from uuid import UUID

import pytest
from django.contrib.sessions.models import Session
from django.test import Client

from accounts.models import RoleAssignment, User
from audit.models import AuditLog
from gateway.workspace.signin import PASSWORD_BACKEND
from policies.changes import COMMAND_LINE, guarded_change
from tests.api import audit_row, user
from tests.provider import ABSENT, CHAT, CLIENT, LOGOUT

SALES = "demo-sales1"


def way_back(client, provider, sub, **query):
    return provider.approve(client.get(f"/oidc/start?{urlencode(query)}")["Location"], sub)


def sign_in(client, provider, sub, **query):
    return client.get(way_back(client, provider, sub, **query))


def set_active(username, is_active):
    with guarded_change(COMMAND_LINE):
        User.objects.filter(username=username).update(is_active=is_active)


def who(client):
    return client.get("/api/me").json().get("user", {}).get("username")


def test_a_person_is_matched_by_sub_and_returns_to_their_page(provider, client):
    provider.claims = {"preferred_username": "sa", "email": "sa@example.com"}
    response = sign_in(client, provider, SALES, next="/connect")
    assert (response["Location"], who(client)) == ("/connect", "sales1")
    row = audit_row(response)
    assert (row.action, row.outcome, row.username) == ("sign_in", "ok", "sales1")


@pytest.mark.parametrize("wanted", ["https://example.com/", "//example.com", "sign-out", "?x"])
def test_sign_in_leads_only_to_the_gateways_own_pages(provider, client, wanted):
    assert sign_in(client, provider, SALES, next=wanted)["Location"] == "/"


def test_a_newcomer_with_an_admins_email_waits_for_access(provider, client):
    provider.claims = {"preferred_username": "sa", "email": "sa@example.com", "isAdmin": True}
    sign_in(client, provider, "new")
    assert who(client).startswith("sa-")
    assert "Waiting for access" in client.get("/").text
    assert client.get("/admin/", follow=True).status_code == 403
    assert client.post("/connect", {"name": "chat", "days": 90}).status_code == 403
    admin = Client()
    admin.force_login(user("pa"), PASSWORD_BACKEND)
    assert who(client) in admin.get("/admin/").text.partition("Waiting for access")[2]


def test_somebody_whose_chat_named_nobody_is_labelled_once_by_the_browser(provider, me):
    def labels():
        return User.objects.values_list("display_name", "email").get(casdoor_sub="new")

    me(provider.token("new", **dict.fromkeys(("name", "displayName", "email"), ABSENT)))
    assert labels() == ("", "")
    for name in ("First", "Second"):
        provider.claims = {"displayName": name, "email": f"{name.lower()}@example.com"}
        sign_in(Client(), provider, "new")
        assert labels() == ("First", "first@example.com")


def test_no_token_or_claim_is_stored_or_logged(provider, client, me, caplog):
    sign_in(client, provider, "new")
    me(provider.token("other"))
    me(provider.token("other", owner="another-org"))
    sessions = [session.get_decoded() for session in Session.objects.all()]
    kept = repr([list(AuditLog.objects.values()), list(User.objects.values()), sessions])
    for secret in ("PLANTED-TOTP-SECRET", *(token[-40:] for token in provider.issued)):
        assert secret not in kept + caplog.text


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"nonce": "another"}, "wrong_nonce"),
        ({"nonce": ABSENT}, "wrong_nonce"),
        ({"iss": "https://sso.example.com"}, "wrong_issuer"),
        ({"aud": [CHAT], "azp": CHAT}, "wrong_audience"),
        ({"azp": CHAT}, "untrusted_client"),
        ({"owner": "another-org"}, "wrong_organization"),
        ({"exp": 1_000_000}, "expired"),
    ],
)
def test_a_wrong_id_token_signs_nobody_in(provider, client, claims, reason):
    provider.claims = claims
    response = sign_in(client, provider, SALES)
    assert (response.status_code, who(client)) == (401, None)
    assert audit_row(response).meta["reason"] == reason


def test_the_way_back_works_once_and_only_in_the_browser_that_left(provider, client):
    address = way_back(client, provider, SALES)
    assert Client().get(address).status_code == 401
    assert client.get(address).status_code == 302
    client.post("/sign-out")
    assert client.get(address).status_code == 401


def test_going_back_to_the_way_back_is_no_failure_for_somebody_signed_in(provider, client):
    address = way_back(client, provider, SALES)
    client.get(address)
    assert (client.get(address)["Location"], who(client)) == ("/", "sales1")
    assert AuditLog.objects.filter(action="sign_in").count() == 1


def test_a_link_with_an_error_signs_nobody_out(provider, client):
    sign_in(client, provider, SALES)
    assert client.get("/oidc/callback?error=access_denied")["Location"] == "/"
    assert client.get(way_back(client, provider, SALES) + "&error=x").status_code == 401
    assert who(client) == "sales1"


def test_failures_at_the_provider_lock_nobody_out(provider, client):
    for _ in range(6):
        address = way_back(client, provider, SALES)
        provider.codes.clear()
        assert audit_row(client.get(address)).meta["reason"] == "code_refused"
    sign_in(client, provider, SALES)
    assert who(client) == "sales1"


def test_a_wrong_client_secret_is_named_in_the_audit_log(provider, client, settings):
    settings.OIDC_CLIENT_SECRET = "wrong"
    assert audit_row(sign_in(client, provider, SALES)).meta["reason"] == "client_secret_refused"


def test_a_provider_that_fails_half_way_gives_503(provider, client):
    address = way_back(client, provider, SALES)
    provider.fault = "error"
    assert (client.get(address).status_code, who(client)) == (503, None)


def test_a_standard_provider_behind_a_proxy_works(provider, client, settings):
    settings.OIDC_ORGANIZATION, settings.PUBLIC_URL = "", "https://gateway.example.com"
    provider.claims = {"owner": ABSENT, "tokenType": ABSENT, "azp": ABSENT, "aud": CLIENT}
    provider.discovery = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    address = way_back(client, provider, SALES)
    assert address.startswith("https://gateway.example.com/oidc/callback?")
    client.get(address)
    assert who(client) == "sales1"


def test_signing_out_goes_on_to_the_provider_without_a_token(provider, client):
    sign_in(client, provider, SALES)
    response = client.post("/sign-out")
    onward = urlsplit(response["Refresh"].removeprefix("0; url="))
    assert (onward.path, who(client), audit_row(response).action) == (LOGOUT, None, "sign_out")
    assert dict(parse_qsl(onward.query)).keys() == {"client_id", "post_logout_redirect_uri"}


def test_signing_out_works_while_the_provider_is_down(provider, client, pass_time):
    sign_in(client, provider, SALES)
    provider.fault = "error"
    pass_time(1000)
    assert (client.post("/sign-out")["Location"], who(client)) == ("/sign-in", None)


def test_deactivation_ends_the_session_and_both_kinds_of_token(provider, client, api, me):
    sign_in(client, provider, SALES)
    cookie = client.cookies["sessionid"].value
    tokens = [provider.token(SALES), api.token("sales1")]

    def statuses():
        client.cookies["sessionid"] = cookie
        return [client.get("/api/me").status_code, *(me(token).status_code for token in tokens)]

    assert statuses() == [200, 200, 200]
    set_active("sales1", False)
    assert statuses() == [401, 401, 401]
    assert sign_in(Client(), provider, SALES).status_code == 403
    set_active("sales1", True)
    assert statuses() == [401, 200, 401]


@pytest.mark.parametrize("is_active", [True, False])
def test_a_deactivated_users_pending_run_cannot_be_executed(provider, client, api, is_active):
    User.objects.filter(username="ops1").update(casdoor_sub="ops")
    sign_in(client, provider, "ops")
    ticket_id = api.data("ops1", "gongdan.search_tickets", status="ACCEPTED")[0]["id"]
    asked = api.call("ops1", "gongdan.update_status", ticket_id=ticket_id, status="IN_PROGRESS")
    path = f"/api/copilot/runs/{asked.json()['error']['details']['run_id']}/execute"
    set_active("ops1", is_active)
    response = client.post(path, {"confirmed": True}, "application/json")
    status = api.data("sa", "gongdan.get_ticket", ticket_id=ticket_id)["status"]
    expected = (200, "IN_PROGRESS") if is_active else (401, "ACCEPTED")
    assert (response.status_code, status) == expected


def test_no_header_body_or_other_credential_gets_past_the_rate_limit(
    provider, client, api, settings
):
    sign_in(client, provider, "limited")
    name = who(client)
    RoleAssignment.objects.create(user=user(name), role_id="internal_sales")
    settings.RATE_LIMIT = "2/hour"
    statuses = []
    for n, token in enumerate([provider.token("limited"), api.token(name)] * 2):
        headers = {"X-Forwarded-For": f"192.0.2.{n}", "X-Real-IP": f"192.0.2.{n}"}
        headers["Authorization"] = f"Bearer {token}"
        body = {"tool": "xiaoshou.search_customers", "params": {"limit": n + 1}}
        response = client.post("/api/tools/call", body, "application/json", headers=headers)
        statuses.append(response.status_code)
    statuses.append(client.post("/tools/xiaoshou.search_customers").status_code)
    assert statuses == [200, 200, 429, 429, 429]


def test_each_tab_returns_to_its_own_page(provider, client):
    pages = ["/connect", "/runs/?state=plan_ready"]
    addresses = [way_back(client, provider, SALES, next=page) for page in pages]
    assert [client.get(address)["Location"] for address in addresses] == pages


@pytest.mark.parametrize(("ending", "fault"), [("&error=access_denied", None), ("", "error")])
def test_a_failed_sign_in_keeps_the_page_for_the_next_try(provider, client, ending, fault):
    address = way_back(client, provider, SALES, next="/connect")
    provider.fault = fault
    assert 'href="/sign-in?next=%2Fconnect"' in client.get(address + ending).text


@pytest.mark.parametrize(
    "form", ["/runs/plan", f"/runs/{UUID(int=1)}/approve", "/connect/tokens/1/revoke", "/connect"]
)
@pytest.mark.parametrize(
    ("referer", "page"),
    [("{}/runs/?q=a", "/runs/?q=a"), ("https://example.com/runs/", "/"), ("", "/")],
)
def test_a_form_sent_after_the_session_ended_leads_back_to_its_page(
    provider, client, settings, form, referer, page
):
    sent = client.post(form, headers={"Referer": referer.format(settings.PUBLIC_URL)})
    query = dict(parse_qsl(urlsplit(sent["Location"]).query))
    assert sign_in(client, provider, SALES, **query)["Location"] == page
    assert "so nothing was done" in client.get(page).text
