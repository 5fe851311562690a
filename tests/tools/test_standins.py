"""The stand-ins keep the quirks that the adapters' tests rely on them to have."""

import io
import json
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from threading import Barrier, Event
from xml.etree import ElementTree

import openpyxl
import pytest
import urllib3

from tools.standins import UNMAPPED_TICKET_ID, StandIns, demo_company, faults, large_company

HTTP = urllib3.PoolManager(retries=False, timeout=10, maxsize=4)
TICKET = dict.fromkeys(["accountInfo", "modelUsed", "description", "requestExample"], "text")
TICKET["platform"] = "xm"


@pytest.fixture(scope="module")
def running():
    with StandIns() as standins:
        yield standins


@pytest.fixture
def world(running):
    running.reset()
    return running


def send(standin, line, body=None, *, key=None, code=None):
    method, path = line.split()
    key = key or standin.key
    sent = {"X-Api-Key": key, "api-key": key, "Authorization": f"Bearer {key}"}
    if code is not None:
        sent["X-Customer-Code"] = code
    return HTTP.request(method, standin.url + path, json=body, headers=sent)


def create_ticket(world, code):
    customer_id = world.company.ticket_customer(code)["id"]
    return send(world.gongdan, f"POST /api/tickets/for-customer/{customer_id}", TICKET)


@pytest.mark.parametrize(
    ("system", "line", "body", "refused"),
    [
        ("gongdan", "GET /api/tickets", None, 401),
        ("xiaoshou", "GET /api/external/customers", None, 401),
        ("cloudcost", "GET /api/service-accounts/1", None, 401),
        ("kb", "POST /api/v1/search", {"query": "timeout"}, 401),
        ("serper", "POST /search", {"q": "robots"}, 403),
        ("jina", "POST /", {"q": "robots"}, 401),
        ("sandbox", "POST /api/sandbox", {}, 401),
        ("doc", "POST /api/v1/generate", {"prompt": "A plan", "output_type": "word"}, 401),
    ],
)
def test_every_system_takes_its_own_key_only(world, system, line, body, refused):
    standin = getattr(world, system)
    assert send(standin, line, body).status == 200
    assert send(standin, line, body, key="wrong").status == refused


@pytest.mark.parametrize(
    ("system", "line", "status"),
    [
        ("gongdan", "GET /api/tickets?page=0", 500),
        ("gongdan", "GET /api/tickets?status=open", 500),
        ("gongdan", "GET /api/tickets/own", 404),
        ("gongdan", "POST /api/tickets", 404),
        ("xiaoshou", "GET /api/external/customers?page_size=501", 422),
        ("xiaoshou", "GET /api/external/customers?updated_since=2026-01-01T00:00:00+08:00", 400),
        ("xiaoshou", "GET /api/external/customers/CUST-0001", 422),
        ("xiaoshou", "GET /api/external/customers/", 307),
        ("xiaoshou", "GET /api/external/customers/99/insight/facts", 200),
        ("xiaoshou", "POST /api/external/customers", 405),
        ("cloudcost", "GET /api/service-accounts", 307),
        ("cloudcost", "GET /api/dashboard/overview", 422),
        ("cloudcost", "GET /api/dashboard/overview?month=2026-13", 500),
    ],
)
def test_odd_requests_get_the_real_systems_status(world, system, line, status):
    assert send(getattr(world, system), line).status == status


def test_demo_company_has_constant_ids_and_an_unmapped_ticket_of_no_demo_user():
    company = demo_company()
    assert list(company.tickets) == list(demo_company().tickets)
    assert len(company.tickets) == 11
    assert UNMAPPED_TICKET_ID not in [each["id"] for each in company.tickets_of("CUST-0001")]
    assert company.tickets[UNMAPPED_TICKET_ID]["assignedEngineerId"] is None


def test_only_the_planted_keys_speak_of_secrets():
    company = demo_company()
    assert any("apiKey" in ticket for ticket in company.tickets_of("CUST-0001"))
    for ticket in company.tickets.values():
        ticket.pop("apiKey", None)
        ticket.pop("secret_token", None)
    text = json.dumps(vars(company)).lower()
    assert "secret" not in text
    assert "apikey" not in text


def test_customer_code_narrows_the_tickets_but_a_blank_one_is_the_administrator(world):
    assert send(world.gongdan, "GET /api/tickets", code="CUST-0001").json()["total"] == 3
    assert send(world.gongdan, "GET /api/tickets", code="").json()["total"] == 11
    assert send(world.gongdan, "GET /api/tickets", code="cust-0001").status == 401
    foreign = f"GET /api/tickets/{UNMAPPED_TICKET_ID}"
    assert send(world.gongdan, foreign, code="CUST-0001").status == 403


def test_a_normal_customers_fourth_ticket_of_the_day_is_refused(world):
    assert [create_ticket(world, "CUST-0002").status for _ in range(4)] == [201, 201, 201, 400]
    assert [create_ticket(world, "CUST-0001").status for _ in range(4)] == [201] * 4


def test_a_bare_accept_leaves_a_ticket_unassignable(world):
    first, second = (create_ticket(world, "CUST-0001").json()["id"] for _ in range(2))
    engineer = {"engineerId": world.company.engineer("tech1")["id"]}
    send(world.gongdan, f"PUT /api/tickets/{first}/status", {"status": "ACCEPTED"})
    assert send(world.gongdan, f"PUT /api/tickets/{first}/assign", engineer).status == 400
    assigned = send(world.gongdan, f"PUT /api/tickets/{second}/assign", engineer).json()
    assert (assigned["status"], assigned["assignedEngineer"]["username"]) == ("ACCEPTED", "tech1")


def test_a_message_is_trimmed_and_keeps_only_web_links(world):
    path = f"/api/tickets/{UNMAPPED_TICKET_ID}/messages"
    body = {"content": " 你好 ", "attachmentUrls": ["ftp://example.com/a", "https://example.com/b"]}
    assert send(world.gongdan, f"POST {path}", body).status == 201
    [message] = send(world.gongdan, f"GET {path}").json()
    assert (message["content"], message["attachmentUrls"]) == ("你好", ["https://example.com/b"])


def test_edits_to_a_large_company_show_in_the_next_page(world):
    world.reset(large_company(tickets=1200, customers=300))
    company = world.company
    assert (len(company.tickets), len(company.crm_customers)) == (1200, 300)
    tech1 = company.engineer("tech1")["id"]
    assert sum(each["assignedEngineerId"] == tech1 for each in company.tickets.values()) == 30

    def page(query=""):
        return send(world.gongdan, f"GET /api/tickets?pageSize=500&{query}").json()["tickets"]

    assert len(page()) == 100
    closed = page("status=CLOSED")[0]["id"]
    company.tickets[closed]["status"] = "PENDING"
    assert closed in [row["id"] for row in page("status=PENDING")]
    del company.tickets[closed]
    newest = company.add_ticket("CUST-0003")
    assert page()[0]["id"] == newest["id"]


def test_a_reassigned_customer_shows_as_updated_and_its_detail_lacks_list_fields(world):
    since = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    world.company.reassign(1, 2)
    page = send(world.xiaoshou, f"GET /api/external/customers?updated_since={since}").json()
    [row] = page["items"]
    detail = send(world.xiaoshou, "GET /api/external/customers/1").json()
    assert detail["sales_user_id"] == 2
    assert row.keys() - detail.keys() == {"operation_user_id", "current_resource_count"}


def test_overview_counts_spend_that_the_daily_report_leaves_out(world):
    today = datetime.now(UTC).date()
    report = f"daily-report?start_date={today:%Y-%m}-01&end_date={today}"
    world.company.daily_costs[:] = [r for r in world.company.daily_costs if r["date"] <= str(today)]
    rows = send(world.cloudcost, f"GET /api/service-accounts/{report}").json()
    overview = send(world.cloudcost, f"GET /api/dashboard/overview?month={today:%Y-%m}").json()
    assert rows[-1]["date"] == str(today)
    assert overview["total_cost"] == pytest.approx(sum(row["cost"] for row in rows) + 12.5)


def test_a_machine_token_opens_cloudcost_until_it_expires(world):
    cloud = world.cloudcost
    grant = {"grant_type": "client_credentials", "client_id": cloud.client_id}
    url = f"{cloud.url}/api/login/oauth/access_token"
    assert HTTP.request("POST", url, json=grant | {"client_secret": "wrong"}).status == 401
    form = grant | {"client_secret": cloud.client_secret}
    token = HTTP.request("POST", url, fields=form, encode_multipart=False).json()["access_token"]
    accounts, bearer = f"{cloud.url}/api/service-accounts/", {"Authorization": f"Bearer {token}"}
    assert HTTP.request("GET", accounts, headers=bearer).headers["X-Total-Count"] == "3"
    cloud.expire_tokens()
    assert HTTP.request("GET", accounts, headers=bearer).status == 401


@pytest.mark.parametrize(("query", "title"), [("timeouts", "timeout"), ("怎么开发票", "发票")])
def test_knowledge_base_finds_english_and_chinese(world, query, title):
    results = send(world.kb, "POST /api/v1/search", {"query": query}).json()["results"]
    assert title in results[0]["title"]


def test_no_hits_is_an_empty_list_from_serper_and_an_error_from_jina(world):
    world.serper.hits = world.jina.hits = 0
    assert send(world.serper, "POST /search", {"q": "robots"}).json()["organic"] == []
    assert send(world.jina, "POST /", {"q": "robots"}).status == 422


def test_a_sandbox_starts_when_polled_and_runs_no_code(world):
    box = send(world.sandbox, "POST /api/sandbox", {"name": "one"}).json()
    run = f"POST /toolbox/{box['id']}/process/code-run"
    code = {"code": "print(1)", "language": "python"}
    assert send(world.sandbox, run, code).status == 400
    assert send(world.sandbox, "GET /api/sandbox/one").json()["state"] == "started"
    assert "did not run" in send(world.sandbox, run, code).json()["result"]
    assert send(world.sandbox, "DELETE /api/sandbox/one").status == 200
    assert not world.sandbox.sandboxes


@pytest.mark.parametrize("kind", ["word", "ppt", "table"])
def test_a_generated_file_is_well_formed_and_says_it_is_made_up(world, kind):
    made = send(world.doc, "POST /api/v1/generate", {"prompt": "A plan", "output_type": kind})
    file = io.BytesIO(send(world.doc, f"GET {made.json()['url']}").data)
    with zipfile.ZipFile(file) as archive:
        parts = [ElementTree.fromstring(archive.read(name)) for name in archive.namelist()]
    assert any("made up" in "".join(part.itertext()) for part in parts)
    if kind == "table":
        assert "made up" in openpyxl.load_workbook(file).active["A1"].value


@pytest.mark.parametrize(("fault", "tickets"), [(faults.drop_before, 11), (faults.drop_after, 12)])
def test_a_dropped_connection_may_or_may_not_have_done_the_work(world, fault, tickets):
    world.gongdan.fault = fault()
    with pytest.raises(urllib3.exceptions.ProtocolError):
        create_ticket(world, "CUST-0001")
    assert len(world.company.tickets) == tickets
    assert [write.json for write in world.gongdan.writes] == [TICKET]


def test_a_failing_system_recovers_and_other_routes_are_spared(world):
    world.gongdan.fault = faults.only(faults.fail(2, 503, retry_after=1), path="/tickets")
    assert send(world.gongdan, "GET /api/health").status == 200
    answers = [send(world.gongdan, "GET /api/tickets") for _ in range(3)]
    assert [answer.status for answer in answers] == [503, 503, 200]
    assert answers[0].headers["Retry-After"] == "1"


@pytest.mark.parametrize("fault", [faults.drip(0.0001), faults.set_cookie()])
def test_a_dripped_or_cookied_answer_is_still_the_true_one(world, fault):
    world.cloudcost.fault = fault
    assert send(world.cloudcost, "GET /api/health").json() == {"status": "ok"}


def test_reset_releases_a_hung_request_and_clears_the_log(world):
    arrived = Event()
    world.gongdan.fault = lambda request: arrived.set() or faults.hang()(request)
    with ThreadPoolExecutor() as pool:
        hung = pool.submit(send, world.gongdan, "GET /api/health")
        assert arrived.wait(10)
        world.reset()
        assert isinstance(hung.exception(), urllib3.exceptions.ProtocolError)
    assert len(world.gongdan.requests) == 0
    assert send(world.gongdan, "GET /api/health").status == 200


def test_peak_counts_the_requests_in_flight_together(world):
    together = Barrier(3, timeout=10)

    def wait_for_the_others(request):
        together.wait()

    world.gongdan.fault = wait_for_the_others
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: send(world.gongdan, "GET /api/health"), range(6)))
    assert (world.gongdan.peak, len(world.gongdan.requests)) == (3, 6)


@pytest.mark.parametrize("ending", ["signal", "end of input"])
def test_the_command_prints_its_settings_and_serves_until_told_to_stop(ending):
    command = [sys.executable, "-m", "tools.standins", "--tickets", "40", "--until-eof"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        settings = json.loads(process.stdout.readline())
        key = {"X-Api-Key": settings["GONGDAN_API_KEY"]}
        page = HTTP.request("GET", settings["GONGDAN_API_URL"] + "/api/tickets", headers=key)
        assert page.json()["total"] == 40
        if ending == "signal":
            process.terminate()
        else:
            process.stdin.close()
        assert process.wait(10) == 0
