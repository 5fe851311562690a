import pytest
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection

from policies.triggers import WATCHED
from tests.api import Api
from tests.live import Installation
from tools.registry import registry
from tools.standins import StandIns

pytest_plugins = ["tests.flushing"]


@pytest.fixture(scope="session")
def running_standins():
    with StandIns() as running:
        yield running


@pytest.fixture
def standins(running_standins, settings):
    """Fresh stand-ins of every system, with this process's gateway pointed at them."""
    running_standins.reset()
    settings.UPSTREAM_SETTINGS = dict(running_standins.settings)
    registry.cache_clear()
    yield running_standins
    running_standins.reset()
    registry.cache_clear()


@pytest.fixture
def company(standins):
    return standins.company


@pytest.fixture(scope="session")
def demo_rows():
    """What `loaddata baseline demo` writes, which is quicker to copy than to load."""
    return {}


@pytest.fixture
def demo(db, standins, demo_rows):
    """The baseline, and the demo's users and map: sa, pa, sales1, ops1, tech1 and cust1."""
    if not demo_rows:
        call_command("loaddata", "baseline", "demo", verbosity=0)
        demo_rows.update({model: list(model.objects.all()) for model in WATCHED})
        return
    for model, rows in demo_rows.items():
        if model._meta.pk.name == "key":
            fields = [f.name for f in model._meta.concrete_fields if not f.primary_key]
            model.objects.bulk_create(
                rows, update_conflicts=True, unique_fields=["key"], update_fields=fields
            )
        else:
            model.objects.bulk_create(rows)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(WATCHED)):
            cursor.execute(statement)


@pytest.fixture
def api(demo):
    """The REST API in this process, called with real personal tokens."""
    return Api()


@pytest.fixture
def installation(tmp_path):
    """An empty installation, whose commands and servers run as real processes."""
    with Installation(tmp_path / "data") as made:
        yield made
