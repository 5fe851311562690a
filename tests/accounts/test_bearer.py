import time

import jwt
import pytest

from accounts.models import User
from accounts.signin import provider as signin
from accounts.signin import verifier
from audit.models import AuditLog
from policies.changes import COMMAND_LINE, guarded_change
from tests.api import audit_row, refusal, user
from tests.provider import ABSENT, CHAT, CLIENT, KEYS, ORGANIZATION, private_key

SALES = "demo-sales1"
REFUSED = (401, "unauthenticated")
PUBLIC = "http://127.0.0.1:8000"


def test_a_chats_token_calls_tools_as_its_holder(provider, client, api):
    response = client.post(
        "/api/tools/call",
        {"tool": "xiaoshou.search_customers"},
        "application/json",
        headers={"Authorization": f"Bearer {provider.token(SALES)}"},
    )
    assert response.json()["data"] == api.data("sales1", "xiaoshou.search_customers") != []
    row = audit_row(response)
    assert (row.username, row.meta["credential"]) == ("sales1", f"oidc:{CHAT}")


def test_every_form_of_a_good_token_is_accepted(provider, me):
    for changes in (
        {"client": CLIENT},
        {"aud": CHAT},
        {"aud": [f"{PUBLIC}/mcp"]},
        {"aud": [PUBLIC, "another-api"]},
        {"aud": [f"{CHAT}-org-{ORGANIZATION}"]},
        {"azp": ABSENT},
        {"azp": ABSENT, "client_id": CHAT, "aud": PUBLIC},
        {"nbf": int(time.time()) + 15, "iat": int(time.time()) + 15},
    ):
        assert me(provider.token(SALES, **changes)).status_code == 200, changes


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"iss": "https://sso.example.com"}, "wrong_issuer"),
        ({"aud": ["another-app"]}, "wrong_audience"),
        ({"aud": [f"{PUBLIC}/mcp"], "azp": "another-app"}, "untrusted_client"),
        ({"aud": [f"{PUBLIC}/mcp"], "azp": ABSENT}, "untrusted_client"),
        ({"aud": [CHAT, "another-app"], "azp": ABSENT}, "untrusted_client"),
        ({"owner": "another-org"}, "wrong_organization"),
        ({"owner": ABSENT}, "wrong_organization"),
        ({"header": {"kid": ABSENT}}, "no_key_id"),
        ({"tokenType": "refresh-token"}, "refresh_token"),
        ({"TokenType": "refresh-token"}, "refresh_token"),
        ({"type": "application"}, "machine_token"),
        ({"sub": "admin/sales1"}, "machine_token"),
        ({"sub": CHAT}, "machine_token"),
        ({"exp": 1_000_000}, "expired"),
        ({"nbf": 2**33}, "not_yet_valid"),
        ({"exp": ABSENT}, "malformed"),
        ({"sub": ""}, "malformed"),
        ({"sub": "a\0b"}, "malformed"),
        ({"sub": 7}, "malformed"),
    ],
)
def test_a_well_signed_token_of_the_wrong_kind_is_refused(provider, me, changes, reason):
    users = User.objects.count()
    response = me(provider.token(**{"sub": SALES} | changes))
    assert refusal(response) == REFUSED
    row = audit_row(response)
    assert (row.action, row.outcome, row.meta["reason"]) == ("sign_in", "denied", reason)
    assert User.objects.count() == users
    assert me(provider.token(SALES)).status_code == 200


def test_a_token_that_the_provider_did_not_sign_is_refused(provider, me):
    claims = jwt.decode(provider.token(SALES), options={"verify_signature": False})
    header = {"kid": provider.kid}
    for token in (
        provider.token(SALES, key=private_key("two")),
        provider.token(SALES, header={"kid": "unknown"}),
        jwt.encode(claims, None, "none", header),
        jwt.encode(claims, "k" * 32, "HS256", header),
        jwt.encode(claims, private_key("curve", "ES256"), "ES256", header),
        *("", "text", "a.b.c", "é.é.é", "a" * 100_000),
    ):
        assert refusal(me(token)) == REFUSED, token[:80]


def test_casdoor_tokens_are_refused_until_the_organization_is_set(provider, me, settings):
    settings.OIDC_ORGANIZATION = ""
    assert refusal(me(provider.token(SALES))) == REFUSED
    assert refusal(me(provider.token(SALES, owner=ABSENT))) == REFUSED


def test_a_standard_provider_with_elliptic_keys_works(provider, me, settings):
    settings.OIDC_ORGANIZATION = ""
    provider.key, provider.algorithm = private_key("curve", "ES256"), "ES256"
    assert me(provider.token(SALES, owner=ABSENT, tokenType=ABSENT)).status_code == 200


def test_no_token_is_accepted_without_an_issuer(provider, me, settings):
    token = provider.token(SALES)
    assert me(token).status_code == 200
    settings.OIDC_ISSUER = ""
    assert refusal(me(token)) == REFUSED


def test_a_newcomer_with_an_admins_name_email_and_claims_gets_nothing(provider, me):
    claims = {"preferred_username": "SA", "email": "sa@example.com", "email_verified": True}
    claims |= {"isAdmin": True, "roles": ["super_admin"], "groups": ["super_admin"]}
    first, second = (me(provider.token("new", **claims)).json() for _ in range(2))
    assert first == second
    assert first["user"]["username"].startswith("SA-")
    assert (first["roles"], first["casdoor_sub"]) == ([], "new")
    assert user("sa").casdoor_sub is None
    assert not User.objects.get(casdoor_sub="new").has_usable_password()
    assert AuditLog.objects.filter(action="sign_in", username=first["user"]["username"]).exists()


def test_odd_claims_never_stop_a_first_sign_in(provider, me):
    for n, (claims, username) in enumerate(
        [
            ({"preferred_username": ABSENT, "name": "林 乔", "email": ""}, "林-乔"),
            ({"preferred_username": "<b>\0", "name": "\ud800" + "x" * 999, "email": "no"}, "b"),
            ({"preferred_username": ["x"], "name": None, "email": 3}, "user"),
        ]
    ):
        assert me(provider.token(str(n), **claims)).json()["user"]["username"] == username


def test_an_admins_chat_token_opens_neither_the_admin_api_nor_a_page(provider, client):
    User.objects.filter(username="sa").update(casdoor_sub="boss")
    headers = {"Authorization": f"Bearer {provider.token('boss', scope='admin')}"}
    assert client.get("/api/me", headers=headers).json()["roles"] == ["super_admin"]
    assert refusal(client.get("/api/admin/users", headers=headers)) == (403, "forbidden")
    assert client.get("/connect", headers=headers).status_code == 302


def test_a_remembered_token_follows_its_user(provider, me):
    token = provider.token(SALES)
    assert me(token).json()["user"]["username"] == "sales1"
    with guarded_change(COMMAND_LINE):
        User.objects.filter(username="sales1").update(casdoor_sub=None)
        User.objects.filter(username="tech1").update(casdoor_sub=SALES)
    assert me(token).json()["user"]["username"] == "tech1"


def test_a_repeated_token_costs_one_query_and_no_signature_check(
    provider, me, monkeypatch, django_assert_num_queries
):
    token = provider.token(SALES)
    me(token)
    monkeypatch.delattr(jwt, "decode")
    with django_assert_num_queries(1):
        assert me(token).status_code == 200


def test_a_remembered_token_expires(provider, me):
    ends = int(time.time()) + 2
    token = provider.token(SALES, exp=ends - verifier.LEEWAY)
    assert me(token).status_code == 200
    time.sleep(max(0, ends - time.time()))
    assert refusal(me(token)) == REFUSED


@pytest.mark.parametrize("kid", ["cert-one", "cert-two"])
def test_a_rotated_key_is_taken_up_and_the_old_one_dropped(provider, me, pass_time, kid):
    old = provider.token(SALES)
    assert me(old).status_code == 200
    provider.kid, provider.key = kid, private_key("two")
    pass_time(signin.PAUSE)
    assert me(provider.token(SALES)).status_code == 200
    assert refusal(me(old)) == REFUSED


def test_a_remembered_token_does_not_outlive_the_key_set(provider, me, pass_time):
    token = provider.token(SALES)
    assert me(token).status_code == 200
    provider.key = private_key("two")
    pass_time(signin.KEYS_LIVE)
    assert refusal(me(token)) == REFUSED


def test_a_flood_of_bad_tokens_costs_one_fetch_and_one_audit_row(provider, me, monkeypatch):
    monkeypatch.setattr(signin, "PAUSE", 60)
    for n in range(20):
        assert refusal(me(provider.token(SALES, header={"kid": f"unknown-{n}"}))) == REFUSED
    assert provider.hits[KEYS] == 1
    assert AuditLog.objects.filter(action="sign_in").count() == 1
