import threading
import time
from dataclasses import replace

import pytest

from audit.models import AuditLog
from config.errors import Unavailable
from tests.api import refusal
from tests.live import free_port
from tools import breaker, http
from tools.registry import registry
from tools.standins import Reply, faults

SEARCH = "xiaoshou.search_customers"
FAILED = (502, "upstream_error")


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(http, "RETRY", http.RETRY.new(backoff_factor=0.001))


def page(*items):
    return faults.always(200, {"total": len(items), "items": list(items)})


@pytest.mark.parametrize(
    "fault",
    [
        *(faults.html_page(), faults.wrong_shape(), faults.drop_before(), faults.always(401)),
        *(faults.always(200, body) for body in (b"", b"null", [], {"items": {}, "total": 1})),
        *(page("row"), page({}), page({"id": [1]}), page({"id": 1, "sales_user_id": {"id": 1}})),
    ],
)
def test_strange_answer_is_a_502_and_never_data(api, standins, fault):
    standins.xiaoshou.fault = fault
    assert refusal(api.call("sales1", SEARCH)) == FAILED
    assert refusal(api.call("sales1", "xiaoshou.get_allocations")) == FAILED


def test_json_after_a_byte_order_mark_is_read(api, standins):
    body = '{"total": 1, "items": [{"id": 1, "customer_name": "Acme"}]}'.encode("utf-8-sig")
    standins.xiaoshou.fault = faults.always(200, body)
    assert [row["customer_name"] for row in api.data("sales1", SEARCH)] == ["Acme"]


def test_upstream_that_is_down_is_a_502_even_for_a_write(api, settings):
    settings.UPSTREAM_SETTINGS["GONGDAN_API_URL"] = f"http://127.0.0.1:{free_port()}"
    registry.cache_clear()
    assert refusal(api.call("cust1", "gongdan.get_own_tickets")) == FAILED
    with pytest.raises(http.UpstreamError):
        http.Upstream(registry().clients["gongdan"]).send("POST", "/tickets")


@pytest.mark.parametrize("fault", [faults.hang, faults.drip])
def test_slow_answer_ends_at_the_calls_deadline(api, standins, monkeypatch, fault):
    tools = registry().tools
    monkeypatch.setitem(tools, SEARCH, replace(tools[SEARCH], seconds=0.2))
    standins.xiaoshou.fault = fault()
    assert refusal(api.call("sales1", SEARCH)) == (504, "upstream_timeout")
    assert len(standins.xiaoshou.requests) == 1


def test_answer_over_the_size_cap_is_refused_and_spoils_no_later_one(standins):
    upstream = http.Upstream(registry().clients["xiaoshou"])
    with pytest.raises(http.UpstreamError):
        upstream.get("/customers", max_bytes=100)
    assert upstream.get("/customers")["total"] == 5


@pytest.mark.parametrize(
    ("status", "times", "requests", "expected"),
    [(502, 2, 3, 200), (504, 3, 3, 502), (500, 1, 1, 502)],
)
def test_read_is_retried_briefly_on_overload_only(api, standins, status, times, requests, expected):
    standins.xiaoshou.fault = faults.fail(times, status)
    assert api.call("sales1", SEARCH).status_code == expected
    assert len(standins.xiaoshou.requests) == requests


@pytest.mark.parametrize(("retry_after", "pauses", "expected"), [(2, [2], 200), (60, [], 502)])
def test_retry_after_is_honoured_unless_it_is_too_long(
    api, standins, monkeypatch, retry_after, pauses, expected
):
    slept = []
    monkeypatch.setattr(
        http, "time", type("Clock", (), {"monotonic": time.monotonic, "sleep": slept.append})
    )
    standins.xiaoshou.fault = faults.fail(1, 503, retry_after)
    assert api.call("sales1", SEARCH).status_code == expected
    assert slept == pauses


def test_cookie_is_not_kept_and_redirect_is_not_followed(api, standins):
    standins.xiaoshou.fault = faults.set_cookie()
    api.data("sales1", SEARCH)
    standins.xiaoshou.fault = faults.redirect(f"{standins.gongdan.url}/api/health")
    assert refusal(api.call("sales1", SEARCH)) == FAILED
    assert "Cookie" not in standins.xiaoshou.requests[-1].headers
    assert not standins.gongdan.requests


@pytest.mark.parametrize("status", [200, 400, 403, 500])
def test_upstreams_words_reach_no_answer_log_or_audit_row(api, standins, caplog, status):
    key = standins.xiaoshou.key
    standins.xiaoshou.fault = lambda request: Reply(status, {"items": [{"id": key}], "total": key})
    told = api.call("sales1", SEARCH).content.decode()
    assert key not in told + caplog.text + str(list(AuditLog.objects.values()))


def test_request_id_goes_to_the_upstream(api, standins):
    request_id = api.answer("sales1", SEARCH)["meta"]["request_id"]
    assert standins.xiaoshou.requests[0].headers["X-Request-ID"] == request_id


def test_breaker_opens_after_repeated_failures_and_closes_by_itself(api, standins, monkeypatch):
    standins.xiaoshou.fault = faults.always(503)
    for _ in range(breaker.FAILURES_TO_OPEN):
        assert refusal(api.call("sales1", SEARCH)) == FAILED
    standins.xiaoshou.fault = None
    standins.xiaoshou.requests.clear()
    assert refusal(api.call("sales1", SEARCH)) == (503, "unavailable")
    assert not standins.xiaoshou.requests
    later = type("Clock", (), {"monotonic": lambda: time.monotonic() + breaker.PAUSE_SECONDS})
    monkeypatch.setattr(breaker, "time", later)
    assert api.data("sales1", SEARCH) == api.data("sales1", SEARCH)


def test_system_that_hangs_fills_only_its_own_slots(api, standins, monkeypatch):
    monkeypatch.setattr(http, "SLOT_WAIT_SECONDS", 0.01)
    crm, released, arrived = (
        registry().clients["xiaoshou"],
        threading.Event(),
        threading.Semaphore(0),
    )

    def hang(request):
        arrived.release()
        released.wait(60)

    standins.xiaoshou.fault = hang
    stuck = [
        threading.Thread(target=http.Upstream(crm).get, args=["/customers"])
        for _ in range(http.CALLS_AT_ONCE)
    ]
    try:
        for thread in stuck:
            thread.start()
            assert arrived.acquire(timeout=30)
        with pytest.raises(Unavailable):
            http.Upstream(crm).get("/customers")
        assert len(api.data("cust1", "gongdan.get_own_tickets")) == 3
        assert all(thread.is_alive() for thread in stuck)
    finally:
        released.set()
    for thread in stuck:
        thread.join()
    assert api.data("sales1", SEARCH)


@pytest.mark.parametrize("path", ["", "/", "/api", "/api/external", "/api/external/"])
def test_address_works_with_or_without_its_base_path(api, standins, settings, path):
    settings.UPSTREAM_SETTINGS["SUPER_OPS_API_URL"] = standins.xiaoshou.url + path
    registry.cache_clear()
    assert api.data("sales1", SEARCH)
