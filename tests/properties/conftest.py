import pytest

from tests.properties.stage import Stage


@pytest.fixture
def stage(demo, standins):
    return Stage(standins)
