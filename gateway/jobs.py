"""Runs the periodic jobs on one replica at a time: the one that holds the lease."""

import logging
import secrets
import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, Self

from django.db import OperationalError, connection
from django.db.models import Q
from django.db.models.functions import Now

from gateway.models import Lease

logger = logging.getLogger(__name__)

LEASE = "jobs"
LEASE_SECONDS = 10.0
RETRY_SECONDS = 60.0
STOP_SECONDS = 3.0


@dataclass(frozen=True)
class Job:
    name: str
    run: Callable[[], object]
    pause_seconds: float


class LeaseLost(OperationalError):
    """Ends a job whose replica has been replaced, at its next statement."""


class Scheduler:
    """Each job has a thread, so a long one delays neither the others nor the lease's renewal."""

    def __init__(self, jobs: Sequence[Job], *, lease_seconds: float = LEASE_SECONDS) -> None:
        self.holder = f"{socket.gethostname()[:80]}/{secrets.token_hex(4)}"
        self.failures = dict.fromkeys([LEASE, *(job.name for job in jobs)], 0)
        self._lease_seconds = lease_seconds
        self._held_until = 0.0
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_lease, name=LEASE, daemon=True)
        self._runners = [
            threading.Thread(target=partial(self._repeat, job), name=job.name, daemon=True)
            for job in jobs
        ]

    @property
    def is_leader(self) -> bool:
        return time.monotonic() < self._held_until

    def __enter__(self) -> Self:
        for thread in (self._keeper, *self._runners):
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._keeper.join(2 * STOP_SECONDS)

    def _keep_lease(self) -> None:
        while not self._stopping.is_set():
            self._attempt(LEASE, self._claim)
            self._stopping.wait(self._lease_seconds / 5)
        ends = time.monotonic() + STOP_SECONDS
        for runner in self._runners:
            runner.join(max(0, ends - time.monotonic()))
        self._held_until = 0.0
        self._attempt(LEASE, Lease.objects.filter(name=LEASE, holder=self.holder).delete)

    def _claim(self) -> None:
        asked = time.monotonic()
        terms = {
            "holder": self.holder,
            "expires_at": Now() + timedelta(seconds=self._lease_seconds),
        }
        mine_or_free = Q(holder=self.holder) | Q(expires_at__lte=Now())
        if (
            Lease.objects.filter(mine_or_free, name=LEASE).update(**terms)
            or Lease.objects.get_or_create(name=LEASE, defaults=terms)[1]
        ):
            if not self._held_until:
                logger.info("This replica now runs the periodic jobs.")
            self._held_until = asked + self._lease_seconds
        elif self._held_until:
            logger.warning("Another replica has taken over the periodic jobs.")
            self._held_until = 0.0

    def _repeat(self, job: Job) -> None:
        with connection.execute_wrapper(self._unless_replaced):
            while not self._stopping.is_set():
                if self.is_leader:
                    succeeded = self._attempt(job.name, job.run)
                    pause = job.pause_seconds
                    self._stopping.wait(pause if succeeded else min(pause, RETRY_SECONDS))
                else:
                    self._stopping.wait(self._lease_seconds / 40)

    def _unless_replaced(self, execute: Callable[..., Any], *statement: Any) -> Any:
        # A late renewal alone ends nothing: on SQLite, the job's own transaction may delay it.
        if not self._held_until:
            raise LeaseLost
        return execute(*statement)

    def _attempt(self, name: str, work: Callable[[], object]) -> bool:
        try:
            try:
                work()
            finally:
                connection.close()
        except LeaseLost:
            logger.info("A periodic job was left to another replica.", extra={"job": name})
        except Exception:
            self.failures[name] += 1
            logger.exception("A periodic job failed, and will be tried again.", extra={"job": name})
        else:
            return True
        return False
