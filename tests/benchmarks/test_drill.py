from dataclasses import replace

import pytest

from benchmarks.drill import checks
from benchmarks.drill.checks import HUNG, REVOKED, Arrival, Evidence
from benchmarks.drill.rig import WRITE, Call

READ = "gongdan.get_ticket"


def call(tool, began, status, name, seconds=0.1):
    return Call(tool, "a", began, began + seconds, status, name, name, status == 200)


GOOD = Evidence(
    calls=[
        call(REVOKED, 1, 200, "granted"),
        call(HUNG, 3, 504, "hung", seconds=24),
        call(WRITE, 4, 200, "write"),
        call(READ, 13, 503, "down"),
        call(READ, 19, 200, "back"),
        call(REVOKED, 27, 403, "revoked"),
        call(HUNG, 39, 200, "last"),
    ],
    arrivals=[Arrival("write", "write")],
    audited={"granted", "write", "back", "last", "extra"},
    announced={"write"},
    down=(12, 18),
    ready_at=18.5,
    hung=(3, 30),
    revoked_at=26,
    ended_at=40,
    workers_before=4,
    workers_after=4,
    killed_worker_is_gone=True,
    seals_resumed=True,
    log_verifies=True,
    tampering_is_found=True,
)


def also(*arguments, **options):
    return {"calls": [*GOOD.calls, call(*arguments, "extra", **options)]}


def without(name):
    return {"calls": [made for made in GOOD.calls if made.request_id != name]}


def test_a_good_run_passes_every_check():
    assert all(check(GOOD).holds for check in checks.CHECKS)


@pytest.mark.parametrize(
    ("check", "change"),
    [
        (checks.every_answer_is_audited, {"audited": GOOD.audited - {"back"}}),
        (checks.no_write_is_repeated, {"arrivals": GOOD.arrivals * 2}),
        (checks.no_write_is_repeated, {"announced": set()}),
        (checks.no_write_is_repeated, also(WRITE, 5, 200)),
        (checks.revocation_holds, also(REVOKED, 26.01, 200)),
        (checks.revocation_holds, without("granted")),
        (checks.nothing_leaks_while_down, also(READ, 14, 200)),
        (checks.nothing_leaks_while_down, {"arrivals": [*GOOD.arrivals, Arrival("down", "")]}),
        (checks.nothing_leaks_while_down, without("down")),
        (checks.a_hang_is_contained, also(HUNG, 3, 504, seconds=27)),
        (checks.a_hang_is_contained, without("hung")),
        (checks.service_comes_back, without("back")),
        (checks.service_comes_back, also(READ, 39, 503)),
        (checks.service_comes_back, {"workers_after": 3}),
        (checks.the_log_verifies, {"log_verifies": False}),
        (checks.the_log_verifies, {"tampering_is_found": False}),
        (checks.the_log_verifies, {"seals_resumed": False}),
    ],
)
def test_each_broken_promise_fails_its_own_check(check, change):
    seen = replace(GOOD, **change)
    assert [other for other in checks.CHECKS if not other(seen).holds] == [check]
