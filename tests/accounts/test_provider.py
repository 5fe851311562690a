"""A provider that is down, slow or set up wrongly."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts.signin import provider as signin
from accounts.signin.provider import ProviderDown, check_provider
from config.errors import GatewayError
from tests.api import refusal
from tests.provider import ABSENT, DISCOVERY, KEYS

SALES = "demo-sales1"


@pytest.mark.parametrize("fault", ["error", "garbage", "cut", "hang"])
def test_a_failing_provider_gives_503_while_personal_tokens_work(
    provider, me, api, client, pass_time, monkeypatch, fault
):
    provider.fault = fault
    with monkeypatch.context() as patch:
        patch.setattr(signin, "TIMEOUT", 0.2)
        response = me(provider.token(SALES))
        assert refusal(response) == (503, "unavailable")
        assert "sign-in service" in response.json()["error"]["message"]
        headers = {"Authorization": f"Bearer {provider.token(SALES)}"}
        assert client.post("/mcp", {}, "application/json", headers=headers).status_code == 503
        page = client.get("/oidc/start")
    assert (page.status_code, "sign-in service" in page.text) == (503, True)
    assert client.get("/sign-in").status_code == 200
    assert api.data("sales1", "xiaoshou.search_customers")

    provider.fault = None
    pass_time(signin.PAUSE + signin.TIMEOUT)
    assert me(provider.token(SALES)).status_code == 200


def test_known_keys_carry_a_short_outage_but_not_a_long_one(provider, me, pass_time):
    assert me(provider.token(SALES)).status_code == 200
    provider.fault = "error"
    pass_time(signin.RENEWED_AFTER)
    assert me(token := provider.token(SALES)).status_code == 200
    pass_time(signin.KEYS_LIVE - signin.RENEWED_AFTER)
    assert refusal(me(token)) == (503, "unavailable")


def test_only_one_request_waits_for_a_provider_that_has_been_failing(provider, pass_time):
    source = signin.provider()
    provider.fault = "error"
    with pytest.raises(ProviderDown):
        source.published()
    provider.fault = "hang"
    pass_time(signin.PAUSE)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(source.published)
        while provider.hits[DISCOVERY] < 2:
            assert not provider.released.wait(0.01)
        with pytest.raises(ProviderDown):
            source.published()
        provider.released.set()
        assert waiting.result().keys
    assert provider.hits[DISCOVERY] == 2


def test_the_keys_can_come_from_an_address_of_their_own(provider, me, settings):
    provider.discovery = {"jwks_uri": f"{provider.url}/nowhere"}
    settings.OIDC_JWKS_URL = provider.url + KEYS
    assert me(provider.token(SALES)).status_code == 200


def test_the_check_passes_good_settings_and_advises_on_weak_ones(provider, settings):
    assert check_provider() == []
    settings.OIDC_TRUSTED_CLIENTS = []
    assert ["OIDC_TRUSTED_CLIENTS" in line for line in check_provider()] == [True]


@pytest.mark.parametrize(
    ("changed", "discovery", "told"),
    [
        ({"OIDC_ORGANIZATION": ""}, {}, "Set OIDC_ORGANIZATION"),
        ({"OIDC_CLIENT_ID": "", "OIDC_TRUSTED_CLIENTS": []}, {}, "Set OIDC_CLIENT_ID"),
        ({"OIDC_ISSUER": "no-scheme"}, {}, "Check the address"),
        ({}, {"issuer": "https://sso.example.com"}, "calls itself 'https://sso.example.com'"),
        ({}, {"authorization_endpoint": ABSENT}, "no authorization_endpoint"),
    ],
)
def test_the_check_says_how_to_mend_wrong_settings(provider, settings, changed, discovery, told):
    provider.discovery = discovery
    for name, value in changed.items():
        setattr(settings, name, value)
    with pytest.raises(GatewayError, match=told):
        check_provider()
