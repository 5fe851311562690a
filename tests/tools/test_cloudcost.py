from datetime import date

import pytest
from django.utils import timezone

from policies.models import IdentityMap
from policies.sync import sync_system
from tests.api import audit_row, refusal
from tests.factories import UserFactory, entry, give_scope, grant
from tools.adapters import cloudcost
from tools.adapters.cloudcost import month_before
from tools.http import Upstream
from tools.registry import registry
from tools.standins import faults

OVERVIEW, REPORT = "cloudcost.get_overview", "cloudcost.get_daily_report"
ACCOUNTS = "cloudcost/service_account"
MARCH = {"start_date": "2024-03-01", "end_date": "2024-03-31"}


@pytest.fixture(autouse=True)
def costs(company):
    company.daily_costs.clear()
    company.unregistered_costs[:] = [{"date": "2024-03-01", "cost": 5}]
    company.add_daily_cost(1, "2024-02-29", 0.2, product="EC2")
    company.add_daily_cost(1, "2024-03-01", 0.1, product="EC2", cost_at_list=1, credits_total=0.9)
    company.add_daily_cost(1, "2024-03-31", 0.2, product="S3")
    company.add_daily_cost(2, "2024-03-01", 700, product="EC2", currency="CNY")
    company.add_daily_cost(3, "2024-03-02", 40, product="Vertex")


def analyst(scope, role="internal_sales"):
    person = UserFactory(roles=[role])
    grant(person, OVERVIEW), grant(person, REPORT)
    if scope:
        give_scope(person, ACCOUNTS, scope)
    return person.username


def test_unrestricted_caller_gets_the_upstreams_figure_and_its_caveat(api):
    overview = api.data("ops1", OVERVIEW, month="2024-03")
    assert overview["total_cost"] == 745.3
    assert "may mix currencies" in overview["note"]


def test_overview_is_of_this_month_by_default(api, standins):
    month = f"{timezone.localdate():%Y-%m}"
    assert api.data("ops1", OVERVIEW)["month"] == month
    assert standins.cloudcost.requests[-1].query == {"month": month}


def test_scoped_caller_gets_exact_sums_of_their_own_account(api, standins):
    overview = api.data(analyst({"customer_id": "CUST-0001"}), OVERVIEW, month="2024-03")
    figures = {"currency": "USD", "total_cost": 0.3, "prev_month_cost": 0.2, "mom_change_pct": 50}
    assert overview.items() >= (figures | {"active_projects": 1}).items()
    assert overview["by_currency"] == [figures]
    assert not any("dashboard" in request.path for request in standins.cloudcost.requests)


def test_currencies_are_never_added_together(api):
    name = analyst({"customer_id": ["CUST-0001", "CUST-0003"]})
    overview = api.data(name, OVERVIEW, month="2024-03")
    assert overview["total_cost"] is overview["mom_change_pct"] is None
    assert [(f["currency"], f["total_cost"]) for f in overview["by_currency"]] == [
        ("CNY", 700),
        ("USD", 0.3),
    ]
    groups = api.data(name, REPORT, **MARCH, group_by="product", q="ec2")
    assert [(g["currency"], g["cost"]) for g in groups] == [("CNY", 700), ("USD", 0.1)]


def test_every_figure_is_masked_at_every_depth(api):
    name = analyst({"customer_id": "CUST-0001"}, "internal_tech")
    overview = api.data(name, OVERVIEW, month="2024-03")
    for figures in overview, *overview["by_currency"]:
        assert {figures[n] for n in ("total_cost", "prev_month_cost", "mom_change_pct")} == {"***"}
    for row in api.data(name, REPORT, **MARCH) + api.data(name, REPORT, **MARCH, group_by="date"):
        assert {row[n] for n in ("cost", "cost_at_list", "credits_total")} == {"***"}


def test_no_scope_is_a_refusal_and_an_empty_scope_is_zero(api):
    assert refusal(api.call(analyst(None), OVERVIEW)) == (403, "forbidden")
    assert api.data(analyst({"customer_id": "CUST-0099"}), OVERVIEW)["total_cost"] == 0


def test_shared_account_belongs_to_neither_customer(api):
    assert api.data(analyst({"customer_id": "CUST-0002"}), REPORT, **MARCH) == []
    assert len(api.data(analyst({"source_entity_id": "3"}), REPORT, **MARCH)) == 1


def test_account_that_becomes_shared_leaves_its_customer_at_once(api, company):
    name = analyst({"customer_id": "CUST-0001"})
    assert len(api.data(name, REPORT, **MARCH)) == 2
    company.cloud_accounts[1]["customer_codes"].append("CUST-0002")
    assert api.data(name, REPORT, **MARCH) == []


def test_group_has_no_list_price_unless_all_its_rows_do(api):
    first = api.data("ops1", REPORT, **MARCH, group_by="account", provider="aws")[0]
    assert (first["cost"], first["cost_at_list"], first["credits_total"]) == (0.3, None, 0.9)
    assert first["row_count"] == 2


def test_report_pages_in_a_steady_order_whatever_order_it_arrives_in(api, standins, company):
    standins.cloudcost.fault = faults.always(200, company.daily_costs[::-1])
    rows = api.walk("ops1", REPORT, **MARCH, limit=2)
    assert [row["cost"] for row in rows] == [0.2, 0.1, 700, 40, 0.2]


def test_report_too_large_for_one_answer_gives_the_same_rows_and_sums(api, company, monkeypatch):
    for day in range(1, 32):
        company.add_daily_cost(1, date(2024, 3, day), 0.1, product="Lambda")
    name = analyst({"customer_id": "CUST-0001"})
    whole = api.data(name, REPORT, **MARCH, limit=100)
    monkeypatch.setattr(cloudcost, "REPORT_BYTES", 2000)
    assert api.walk(name, REPORT, **MARCH, limit=5) == whole
    assert len(whole) == 33
    assert api.data(name, OVERVIEW, month="2024-03")["total_cost"] == 3.4


@pytest.mark.parametrize(
    ("tool", "params"),
    [
        (OVERVIEW, {"month": "2024-13"}),
        (OVERVIEW, {"month": "0000-01"}),
        (REPORT, MARCH | {"start_date": "2024-02-30"}),
        (REPORT, MARCH | {"start_date": "2024-04-01"}),
    ],
)
def test_impossible_dates_never_reach_the_upstream(api, standins, tool, params):
    assert refusal(api.call("ops1", tool, **params)) == (400, "invalid_params")
    assert not standins.cloudcost.requests


def test_only_a_number_enters_an_accounts_path(standins):
    upstream = Upstream(registry().clients["cloudcost"])
    [account] = registry().systems["cloudcost"].entities
    assert account.get(upstream, "daily-report") is account.get(upstream, "1/credentials") is None
    assert not standins.cloudcost.requests


def test_sync_maps_an_account_that_only_daily_rows_name(api, company):
    gone, day = company.add_cloud_account("gone", []), month_before(timezone.localdate())
    company.add_daily_cost(gone["id"], day, 9)
    del company.cloud_accounts[gone["id"]]
    period = {"start_date": str(day), "end_date": str(day)}
    response = api.call("ops1", REPORT, **period)
    assert response.json()["data"] == []
    assert audit_row(response).response_summary["dropped_count"] == 1

    sync_system("cloudcost")
    assert [row["cost"] for row in api.data("ops1", REPORT, **period)] == [9]
    assert IdentityMap.objects.of(*ACCOUNTS.split("/")).count() == 4
    assert entry(ACCOUNTS, 1).stated_sales == "xiaoshou:1"


def test_month_before_crosses_a_year():
    assert month_before(date(2024, 1, 31)) == date(2023, 12, 1)


@pytest.fixture
def by_token(configure, standins):
    configure(
        CLOUDCOST_API_KEY=None,
        CLOUDCOST_CLIENT_ID=standins.cloudcost.client_id,
        CLOUDCOST_CLIENT_SECRET=standins.cloudcost.client_secret,
        OIDC_ISSUER=standins.cloudcost.url + "/",
    )
    return standins.cloudcost


def test_token_is_fetched_once_and_again_when_refused(api, by_token):
    api.data("ops1", OVERVIEW), api.data("ops1", OVERVIEW)
    assert len(by_token.tokens) == 1
    by_token.expire_tokens()
    api.data("ops1", OVERVIEW)
    assert len(by_token.tokens) == 2


def test_calls_at_once_share_one_token(by_token):
    upstream = Upstream(registry().clients["cloudcost"])
    upstream.each(lambda _: upstream.get("/service-accounts/"), range(8))
    assert len(by_token.tokens) == 1


@pytest.mark.parametrize("fault", [faults.always(401, {}), faults.always(200, {"error": "x"})])
def test_refused_client_is_an_error_for_the_administrator(api, by_token, fault):
    by_token.fault = faults.only(fault, path="access_token")
    response = api.call("ops1", OVERVIEW)
    assert refusal(response) == (502, "upstream_error")
    assert "client id and secret" in response.json()["error"]["message"]
