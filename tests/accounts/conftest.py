import pytest

from accounts.signin import provider as signin
from gateway import callers
from tests.provider import CHAT, Provider


@pytest.fixture
def provider(demo, settings):
    """A local provider that this process's gateway trusts. Its `demo-sales1` is sales1."""
    signin._provider_at.cache_clear()
    callers._audit_refusal.cache_clear()
    with Provider() as running:
        for name, value in running.environment.items():
            setattr(settings, name, value)
        settings.OIDC_TRUSTED_CLIENTS = [CHAT]
        yield running


@pytest.fixture
def pass_time(monkeypatch):
    """Moves on the clock by which the provider's keys age."""

    class Clock:
        ahead = 0
        real = signin.time.monotonic

        def monotonic(self):
            return self.real() + self.ahead

    monkeypatch.setattr(signin, "time", clock := Clock())

    def move(seconds):
        clock.ahead += seconds

    return move


@pytest.fixture
def me(client):
    return lambda token: client.get("/api/me", headers={"Authorization": f"Bearer {token}"})
