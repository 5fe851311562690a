"""What the drill's evidence must show. A check also fails if its fault never bit."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.drill.rig import WRITE, Call

REVOKED = "xiaoshou.get_customer"
HUNG = "kb.search"
RECOVERY_SECONDS = 10
DEADLINE_SECONDS = 26


class Finding(NamedTuple):
    claim: str
    holds: bool
    figures: str


class Arrival(NamedTuple):
    """A request as a stand-in received it."""

    request_id: str
    marker: str


@dataclass
class Evidence:
    calls: list[Call] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    # The request ids of `call` rows that are ok, and of the rows that announce a write.
    audited: set[str] = field(default_factory=set)
    announced: set[str] = field(default_factory=set)
    # When the database was surely down: from its exit until it was started again.
    down: tuple[float, float] = (0, 0)
    # When it took connections again, after its own recovery.
    ready_at: float = 0
    hung: tuple[float, float] = (0, 0)
    revoked_at: float = 0
    ended_at: float = 0
    workers_before: int = 0
    workers_after: int = 0
    killed_worker_is_gone: bool = False
    seals_resumed: bool = False
    log_verifies: bool = False
    tampering_is_found: bool = False


def every_answer_is_audited(seen: Evidence) -> Finding:
    answered = [call for call in seen.calls if call.status == 200]
    missing = sum(call.request_id not in seen.audited for call in answered)
    figures = f"{len(seen.calls):,} calls, {len(answered):,} answered, {missing} without a row"
    return Finding("Every answer has its audit row", bool(answered) and not missing, figures)


def no_write_is_repeated(seen: Evidence) -> Finding:
    writes = [arrival for arrival in seen.arrivals if arrival.marker]
    times = Counter(write.marker for write in writes)
    twice = sum(count > 1 for count in times.values())
    unannounced = sum(write.request_id not in seen.announced for write in writes)
    answered = {c.marker for c in seen.calls if c.tool == WRITE and c.status == 200}
    lost = len(answered - times.keys())
    return Finding(
        "No write was sent twice",
        bool(writes) and not (twice or unannounced or lost),
        f"{len(times):,} sent, {len(times.keys() - answered)} of them cut off by a fault, "
        f"{twice} twice, {unannounced} with no row before, {lost} answered but not sent",
    )


def revocation_holds(seen: Evidence) -> Finding:
    calls = [call for call in seen.calls if call.tool == REVOKED]
    before = sum(call.status == 200 and call.began < seen.revoked_at for call in calls)
    after = Counter(call.status for call in calls if call.began >= seen.revoked_at)
    return Finding(
        "No call begun after the revocation succeeded",
        bool(before and after[403]) and not after[200],
        f"{before:,} answered before; after, {after[403]:,} refused and {after[200]} answered",
    )


def nothing_leaks_while_down(seen: Evidence) -> Finding:
    start, end = seen.down
    calls = [call for call in seen.calls if start <= call.began and call.ended <= end]
    leaks = sum(call.has_data or call.status != 503 for call in calls)
    heard = len({call.request_id for call in calls} & {a.request_id for a in seen.arrivals})
    return Finding(
        "Nothing was disclosed while the database was down",
        bool(calls) and not (leaks or heard),
        f"{len(calls):,} calls in {end - start:.0f} s, {leaks} not a bare 503, "
        f"{heard} reached an upstream",
    )


def a_hang_is_contained(seen: Evidence) -> Finding:
    start, end = seen.hung
    timed_out = [call for call in seen.calls if call.tool == HUNG and call.status == 504]
    longest = max((call.ended - call.began for call in timed_out), default=0)
    others = sum(c.status == 200 and c.tool != HUNG and start < c.began < end for c in seen.calls)
    return Finding(
        "The hung upstream held up only its own calls",
        bool(timed_out and others) and longest <= DEADLINE_SECONDS,
        f"{len(timed_out)} timed out, within {longest:.1f} s; {others:,} others were answered",
    )


def service_comes_back(seen: Evidence) -> Finding:
    restarted = seen.ready_at
    answered = [call for call in seen.calls if call.status == 200 and call.ended > restarted]
    slowest = max(
        min((c.ended - restarted for c in answered if c.replica == replica), default=float("inf"))
        for replica in {call.replica for call in seen.calls}
    )
    last = [c for c in seen.calls if c.began > seen.ended_at - 2 and c.tool != REVOKED]
    failing = sum(call.status != 200 for call in last)
    is_whole = seen.killed_worker_is_gone and seen.workers_after == seen.workers_before
    return Finding(
        "Service came back by itself",
        slowest <= RECOVERY_SECONDS and is_whole and HUNG in {c.tool for c in last} and not failing,
        f"both replicas answered {slowest:.1f} s after the database did; "
        f"{seen.workers_after} of {seen.workers_before} workers; "
        f"{failing} of the last {len(last):,} calls failed",
    )


def the_log_verifies(seen: Evidence) -> Finding:
    facts = {
        "sealed by the jobs": seen.seals_resumed,
        "verifies": seen.log_verifies,
        "a row changed afterwards is found": seen.tampering_is_found,
    }
    figures = "; ".join(f"{name}: {'yes' if fact else 'no'}" for name, fact in facts.items())
    return Finding("The log verifies", all(facts.values()), figures)


CHECKS = (
    every_answer_is_audited,
    no_write_is_repeated,
    revocation_holds,
    nothing_leaks_while_down,
    a_hang_is_contained,
    service_comes_back,
    the_log_verifies,
)
