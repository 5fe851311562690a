import gc
import os
import pickle
import time
from functools import lru_cache

import pytest
from django.core.management import call_command
from django.core.management.color import no_style
from django.core.signals import setting_changed
from django.db import connection
from django.dispatch import receiver

from gateway.rate import limiter
from policies.triggers import WATCHED
from tests.api import Api
from tests.live import Installation
from tools.registry import registry
from tools.standins import StandIns, demo_company

pytest_plugins = ["tests.flushing"]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests also wait: for servers, timeouts and pages."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    """What is imported stays, so the collector need not look at it again."""
    gc.freeze()


@receiver(setting_changed)
def forget_counted_calls(setting, **rest):
    """Or two tests that set the same limit would share its counts."""
    if setting == "RATE_LIMIT":
        limiter.cache_clear()


@pytest.fixture(scope="session")
def running_standins():
    with StandIns() as running:
        yield running


def fresh_company():
    """Quicker to load than to make again. Its dates count from now, so it is kept for a minute."""
    return pickle.loads(_stored_company(time.time() // 60))


@lru_cache(1)
def _stored_company(minute):
    return pickle.dumps(demo_company())


@pytest.fixture
def standins(running_standins, settings):
    """Fresh stand-ins of every system, with this process's gateway pointed at them."""
    running_standins.reset(fresh_company())
    settings.UPSTREAM_SETTINGS = dict(running_standins.settings)
    registry.cache_clear()
    yield running_standins
    running_standins.reset(fresh_company())
    registry.cache_clear()


@pytest.fixture
def company(standins):
    return standins.company


@pytest.fixture(scope="session")
def demo_statements():
    """SQL that writes what `loaddata baseline demo` does, in a small part of its time."""
    return []


@pytest.fixture
def demo(db, standins, demo_statements):
    """The baseline, and the demo's users and map: sa, pa, sales1, ops1, tech1 and cust1."""
    if not demo_statements:
        call_command("loaddata", "baseline", "demo", verbosity=0)
        demo_statements += statements_that_copy(WATCHED)
        return
    with connection.cursor() as cursor:
        for statement, values in demo_statements:
            cursor.execute(statement, values)


def statements_that_copy(models):
    with connection.cursor() as cursor:
        for model in models:
            table, key = model._meta.db_table, model._meta.pk.column
            names = [f'"{f.column}"' for f in model._meta.concrete_fields if not f.generated]
            cursor.execute(f"SELECT {', '.join(names)} FROM {table}")
            if rows := cursor.fetchall():
                places = ", ".join([f"({', '.join(['%s'] * len(names))})"] * len(rows))
                updates = ", ".join(f"{name} = EXCLUDED.{name}" for name in names)
                yield (
                    f"INSERT INTO {table} ({', '.join(names)}) VALUES {places} "
                    f'ON CONFLICT ("{key}") DO UPDATE SET {updates}',
                    [value for row in rows for value in row],
                )
    for statement in connection.ops.sequence_reset_sql(no_style(), list(models)):
        yield statement, None


@pytest.fixture
def api(demo):
    """The REST API in this process, called with real personal tokens."""
    return Api()


@pytest.fixture
def installation(tmp_path):
    """An empty installation, whose commands and servers run as real processes."""
    with Installation(tmp_path / "data") as made:
        yield made
