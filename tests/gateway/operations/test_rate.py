import signal
import time

import pytest

from audit.models import AuditLog
from gateway import rate
from gateway.rate import HostWindows, Limiter, OverLimit


def admitted(limiters, calls):
    count = 0
    for n in range(calls):
        try:
            limiters[n % len(limiters)].count("user")
        except OverLimit as refusal:
            wait = refusal.details["retry_after"]
        else:
            count += 1
    assert 3000 < wait <= 3600
    return count


def test_each_user_has_a_window_that_starts_again_when_it_ends(monkeypatch):
    windows = HostWindows()
    assert [windows.count(user, 60).calls for user in "aabab"] == [1, 2, 1, 3, 2]
    later = time.monotonic() + 61
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert windows.count("a", 60).calls == 1


def test_a_full_table_forgets_the_window_that_ends_first(monkeypatch):
    monkeypatch.setattr(HostWindows, "SLOTS", HostWindows.PROBES + 1)
    windows = HostWindows()
    windows.count("lasting", 3600)
    assert {windows.count(f"user{n}", 60).calls for n in range(100)} == {1}
    assert windows.count("lasting", 3600).calls == 2


def test_a_lock_left_by_a_killed_worker_is_taken_over():
    windows = HostWindows()
    windows._lock.acquire()
    assert windows.count("a", 60).calls == 1
    assert windows._lock.acquire(block=False)


def test_replicas_share_one_exact_count_through_redis(redis_server):
    assert admitted([Limiter("10/hour", redis_server.url) for _ in range(3)], 30) == 10


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_without_redis_a_replica_goes_on_from_its_own_count(redis_server, fault, caplog):
    limiter = Limiter("10/hour", redis_server.url)
    for _ in range(4):
        limiter.count("user")
    redis_server.process.send_signal(fault)
    assert admitted([limiter], 30) == 6
    assert caplog.text.count("Redis is unavailable") == 1
    redis_server.process.kill()


def test_a_flood_of_refusals_is_summed_up_in_the_audit_log(api, settings, monkeypatch):
    settings.RATE_LIMIT = "1/day"
    rate.limiter.cache_clear()
    monkeypatch.setattr(rate, "AUDITED_ONE_BY_ONE", 2)
    monkeypatch.setattr(rate, "AUDITED_EVERY", 10)
    statuses = [api.call("cust1", "gongdan.get_own_tickets").status_code for _ in range(25)]
    assert statuses == [200] + [429] * 24
    rows = AuditLog.objects.filter(action="deny").order_by("id")
    assert [row.meta["refusals_in_window"] for row in rows] == [1, 2, 10, 20]
