import pytest

from tools.registry import registry


@pytest.fixture
def configure(standins, settings):
    """Changes the operator's settings for the upstreams. None unsets one."""

    def change(**changes):
        merged = settings.UPSTREAM_SETTINGS | changes
        settings.UPSTREAM_SETTINGS = {name: value for name, value in merged.items() if value}
        registry.cache_clear()

    return change
