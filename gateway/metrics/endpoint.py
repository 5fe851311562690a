"""Serves the metrics on a port of their own, with those that are read from the database."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import CommandError
from django.db import Error as DatabaseFault
from django.db import connection
from django.utils import timezone
from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from audit.sealing import seal_lag
from gateway.jobs import Scheduler
from policies.models import System
from tools.registry import registry


@contextmanager
def serving_metrics(scheduler: Scheduler) -> Iterator[None]:
    host, port = settings.METRICS_HOST, settings.METRICS_PORT
    collected = CollectorRegistry()
    MultiProcessCollector(collected)  # type: ignore[no-untyped-call]
    collected.register(State(scheduler))
    try:
        server, _ = start_http_server(port, host, collected)
    except (OSError, OverflowError) as error:
        message = f"Cannot serve metrics on {host}:{port} ({error}). Check METRICS_PORT."
        raise CommandError(message) from None
    with server:
        try:
            yield
        finally:
            server.shutdown()


class State(Collector):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "gateway_jobs_leader", "Whether this replica runs the jobs.", self._scheduler.is_leader
        )
        failures = CounterMetricFamily("gateway_job_failures", "Failed job runs.", labels=["job"])
        for name, count in self._scheduler.failures.items():
            failures.add_metric([name], count)
        yield failures
        try:
            stored = [_sync_ages(), _seal_lag()]
        except DatabaseFault:
            stored = []
        finally:
            connection.close()
        yield GaugeMetricFamily("gateway_database_up", "Whether it answered.", bool(stored))
        yield from stored


def _sync_ages() -> Metric:
    ages = GaugeMetricFamily(
        "gateway_sync_age_seconds", "Time since the last sync; +Inf if none.", labels=["system"]
    )
    synced = {key for key, _ in registry().entities()} & registry().clients.keys()
    for system in System.objects.filter(key__in=synced, is_enabled=True):
        last = system.last_sync
        age = (timezone.now() - last).total_seconds() if last else float("inf")
        ages.add_metric([system.key], age)
    return ages


def _seal_lag() -> Metric:
    return GaugeMetricFamily(
        "gateway_seal_lag_seconds", "Age of the oldest unsealed audit row.", seal_lag()
    )
