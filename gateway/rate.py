"""The limit on calls per user: in Redis if there is one, else in memory that workers share."""

import logging
import math
import multiprocessing
import time
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from typing import NamedTuple, cast

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from limits import RateLimitItem, parse_many
from limits.errors import ConfigurationError, StorageError
from limits.storage import RedisStorage
from redis import Redis, RedisError

from config.errors import RateLimited

logger = logging.getLogger(__name__)

REDIS_SECONDS = 0.5
REDIS_PAUSE_SECONDS = 5.0
AUDITED_ONE_BY_ONE = 50
AUDITED_EVERY = 100


class Window(NamedTuple):
    calls: int
    seconds_left: float


class OverLimit(RateLimited):
    def __init__(self, *, refusals: int, wait: int) -> None:
        message = f"You have made too many calls. Wait {wait} seconds."
        super().__init__(message, details={"retry_after": wait}, reason="rate_limit")
        self.refusals = refusals

    @property
    def deserves_a_row(self) -> bool:
        """A flood is summed up, or one token could fill the audit log's disk."""
        return self.refusals <= AUDITED_ONE_BY_ONE or self.refusals % AUDITED_EVERY == 0


class HostWindows:
    """A hash table of fixed windows, which a worker shares when it is handed it at its start."""

    SLOTS = 65_536
    PROBES = 32

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._lock = context.Lock()
        self._users = context.RawArray("Q", self.SLOTS)
        self._calls = context.RawArray("Q", self.SLOTS)
        self._ends = context.RawArray("d", self.SLOTS)

    def count(self, user_id: str, seconds: int) -> Window:
        user = int.from_bytes(blake2b(user_id.encode(), digest_size=8).digest())
        # A worker that is killed here leaves the lock taken, so the next one takes it over.
        self._lock.acquire(timeout=1)
        try:
            now, slot = time.monotonic(), self._slot(user)
            if self._users[slot] != user or self._ends[slot] <= now:
                self._users[slot], self._calls[slot], self._ends[slot] = user, 0, now + seconds
            self._calls[slot] += 1
            return Window(self._calls[slot], self._ends[slot] - now)
        finally:
            with suppress(ValueError):
                self._lock.release()

    def _slot(self, user: int) -> int:
        first = user % (self.SLOTS - self.PROBES)
        nearby = range(first, first + self.PROBES)
        for slot in nearby:
            if self._users[slot] in (user, 0):
                return slot
        return min(nearby, key=lambda slot: self._ends[slot])


class RedisWindows:
    def __init__(self, url: str) -> None:
        try:
            self._storage = RedisStorage(
                url.replace("valkey", "redis", 1) if url.startswith("valkey") else url,
                wrap_exceptions=True,
                socket_timeout=REDIS_SECONDS,
                socket_connect_timeout=REDIS_SECONDS,
            )
            # An unknown option in the query would otherwise fail every call. This opens nothing.
            pool = cast(Redis, self._storage.storage).connection_pool
            pool.connection_class(**pool.connection_kwargs)
        except (TypeError, ValueError, ConfigurationError, RedisError):
            raise ImproperlyConfigured(
                "REDIS_URL must look like redis://host:6379/0, with only redis-py's options."
            ) from None
        self._next_try = 0.0

    def answers(self) -> bool:
        return self._storage.check()

    def count(self, user_id: str, limit: RateLimitItem) -> Window | None:
        """None while Redis is down."""
        if time.monotonic() < self._next_try:
            return None
        key = limit.key_for("enterprise-gateway", user_id)
        try:
            calls = self._storage.incr(key, limit.get_expiry())
            ends = self._storage.get_expiry(key) if calls > limit.amount else 0.0
        except StorageError:
            self._next_try = time.monotonic() + REDIS_PAUSE_SECONDS
            logger.warning("Redis is unavailable, so each replica counts calls by itself.")
            return None
        return Window(calls, ends - time.time())


class Limiter:
    def __init__(self, rate: str, redis_url: str) -> None:
        try:
            (self.limit,) = parse_many(rate)
        except ValueError:
            raise ImproperlyConfigured(
                f"RATE_LIMIT must look like 600/minute, not {rate!r}."
            ) from None
        if not self.limit.amount:
            raise ImproperlyConfigured("RATE_LIMIT must be above 0, which would refuse every call.")
        self.host = HostWindows()
        self._redis = RedisWindows(redis_url) if redis_url else None

    def reaches_redis(self) -> bool:
        """Also true where there is none to reach."""
        return not self._redis or self._redis.answers()

    def count(self, user_id: str) -> None:
        # The host always counts, so that it is up to date when Redis fails.
        window = self.host.count(user_id, self.limit.get_expiry())
        if self._redis:
            window = self._redis.count(user_id, self.limit) or window
        if (refusals := window.calls - self.limit.amount) > 0:
            raise OverLimit(refusals=refusals, wait=max(1, math.ceil(window.seconds_left)))


limiter = cache(Limiter)


def current_limiter() -> Limiter:
    return limiter(settings.RATE_LIMIT, settings.REDIS_URL)


def count_call(user_id: str) -> None:
    current_limiter().count(user_id)
