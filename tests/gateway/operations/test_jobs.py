import threading
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from gateway.jobs import Job, LeaseLost, Scheduler
from gateway.models import Lease
from tests.gateway.operations.conftest import eventually

pytestmark = pytest.mark.usefixtures("committed")


@pytest.fixture
def committed(django_db_setup, django_db_blocker):
    """Threads need real commits. Only the lease is written, so no table has to be flushed."""
    with django_db_blocker.unblock():
        yield
        Lease.objects.all().delete()


def scheduler(*work, lease_seconds=1.0):
    jobs = [Job(f"job{n}", run, pause_seconds=0.01) for n, run in enumerate(work)]
    return Scheduler(jobs, lease_seconds=lease_seconds)


def test_one_replica_runs_the_jobs_and_hands_them_over_when_it_stops():
    ran = []
    first = scheduler(lambda: ran.append("first"), lease_seconds=60)
    second = scheduler(lambda: ran.append("second"))
    first._claim()
    with second:
        with first:
            eventually(lambda: len(ran) > 30)
            assert set(ran) == {"first"}
        eventually(lambda: "second" in ran)


def test_the_jobs_move_when_a_dead_holders_lease_runs_out():
    expiry = timezone.now() + timedelta(seconds=0.5)
    Lease.objects.create(name="jobs", holder="dead", expires_at=expiry)
    ran = []
    with scheduler(lambda: ran.append(timezone.now())):
        eventually(lambda: ran)
    assert ran[0] >= expiry


def test_a_long_job_delays_neither_another_job_nor_the_renewal():
    finish, quick = threading.Event(), []
    with scheduler(finish.wait, lambda: quick.append(1)):
        eventually(lambda: len(quick) > 3)
        granted = Lease.objects.get().expires_at
        eventually(lambda: Lease.objects.get().expires_at > granted)
        finish.set()


def test_a_job_that_fails_is_counted_and_tried_again():
    def fail():
        raise OperationalError

    with scheduler(fail) as running:
        eventually(lambda: running.failures["job0"] > 1)


def test_a_running_job_is_stopped_once_another_replica_has_the_lease():
    began, stopped = threading.Event(), threading.Event()

    def endless():
        began.set()
        with pytest.raises(LeaseLost):
            eventually(lambda: Lease.objects.count() < 0)
        stopped.set()

    with scheduler(endless):
        assert began.wait(30)
        Lease.objects.update(holder="other", expires_at=timezone.now() + timedelta(minutes=1))
        assert stopped.wait(30)
    assert Lease.objects.get().holder == "other"
