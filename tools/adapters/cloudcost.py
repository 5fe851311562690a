"""cloudcost, the cloud billing system."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from operator import itemgetter
from typing import Any, Literal

from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone
from pydantic import Field, ValidationInfo, field_validator

from config.errors import UpstreamError
from tools.adapters.casdoor import TOKEN_ROUTE, ClientCredentials
from tools.arguments import Arguments, Day, ListArguments, Search
from tools.http import Endpoint, Upstream, base_url
from tools.records import (
    UNSTATED,
    Entity,
    Page,
    PageRequest,
    Position,
    RecordType,
    Row,
    one_row,
    row_list,
)
from tools.shapes import Aggregate, Children, Effect, Grouping, Listing, System, Tool
from tools.sums import per_currency, total

ACCOUNT_FIELDS = """
    id name supply_source_id supplier_name provider external_project_id status order_method
    customer_codes created_at
"""
DAILY_FIELDS = """
    account_id account_name provider external_project_id date product service_id cost cost_at_list
    credits_total currency row_count
"""
OVERVIEW_FIELDS = """
    month currency total_cost prev_month_cost mom_change_pct active_projects note
    by_currency.currency by_currency.total_cost by_currency.prev_month_cost
    by_currency.mom_change_pct
"""
GROUPS = {"account": ("account_name", "account_id"), "product": ("product",), "date": ("date",)}
MONTHS_OF_RETIRED_ACCOUNTS = 13
REPORT_BYTES = 16 * 1024 * 1024
WHOLE_COMPANY = (
    "The billing system's own figure for the whole company, with spend on unregistered projects. "
    "It adds amounts without converting them, so it may mix currencies. For sums per currency, "
    "use the daily report with `group_by`."
)


def this_month() -> str:
    return f"{timezone.localdate():%Y-%m}"


class Month(Arguments):
    month: str = Field(
        default_factory=this_month,
        pattern="^(19|20)[0-9]{2}-(0[1-9]|1[0-2])$",
        description="The month, as YYYY-MM. Leave it out for this month.",
        examples=["2026-04"],
    )


class DailyReport(ListArguments):
    start_date: Day = Field(description="The first day, as YYYY-MM-DD.", examples=["2026-04-01"])
    end_date: Day = Field(description="The last day, included.", examples=["2026-04-30"])
    provider: Literal["aws", "gcp", "azure", "taiji"] | None = Field(
        None, description="Only this cloud provider."
    )
    q: Search | None = Field(
        None,
        description="Words that must all appear in the account, project or product name.",
        examples=["EC2"],
    )
    group_by: Literal["account", "product", "date"] | None = Field(
        None, description="Gives one exact total per group and currency in place of the rows."
    )

    @field_validator("end_date")
    @classmethod
    def is_not_before_start(cls, end: date, info: ValidationInfo) -> date:
        if end < info.data.get("start_date", end):
            raise ValueError("it must not be before `start_date`")
        return end


def scan_accounts(upstream: Upstream, request: PageRequest) -> Page:
    query = {"page": request.number, "page_size": request.size}
    # Without the final slash the answer is a redirect.
    reply = upstream.send("GET", "/service-accounts/", query=query, with_headers=True)
    return request.numbered(reply.json(), total=int(reply.headers["X-Total-Count"]))


def fetch_account(upstream: Upstream, account_id: str) -> Row | None:
    # Only a number may enter the path: a neighbouring route gives out cloud credentials.
    is_id = account_id.isascii() and account_id.isdecimal() and int(account_id) < 2**31
    found = upstream.find("/service-accounts/{}", account_id) if is_id else None
    return None if found is None else one_row(found)


def sole_customer(account: Row) -> Any:
    """A shared account is nobody's, since its cost is not split."""
    if "customer_codes" not in account:
        return UNSTATED
    codes = account["customer_codes"]
    return codes[0] if isinstance(codes, list) and len(set(codes)) == 1 else None


def report_page(
    upstream: Upstream,
    first: date,
    last: date,
    position: Position | None = None,
    provider: str | None = None,
) -> Page:
    """The report has no paging, so one that is too large is read a few days at a time."""
    period = (last - first).days + 1
    skipped, days = map(int, str(position or f"0:{period}").split(":"))
    while True:
        end = min(skipped + days, period)
        query = {
            "start_date": first + timedelta(days=skipped),
            "end_date": first + timedelta(days=end - 1),
            "provider": provider,
        }
        cap: dict[str, Any] = {"max_bytes": REPORT_BYTES, "truncate": True} if days > 1 else {}
        reply = upstream.send("GET", "/service-accounts/daily-report", query=query, **cap)
        if days == 1 or len(reply.body) < REPORT_BYTES:
            rows = sorted(row_list(reply.json()), key=daily_order)
            return Page(rows, f"{skipped}:{days}", f"{end}:{days}" if end < period else None)
        days = max(1, days // 4)


def rows_of_month(upstream: Upstream, first: date) -> Iterator[Row]:
    page = Page([], next="")
    while page.next is not None:
        page = report_page(upstream, first, month_end(first), page.next)
        yield from page.rows


def daily_order(row: Row) -> str:
    return f"{row['date']}\0{row['external_project_id']}\0{row['product']}\0{row['account_id']}"


def month_before(day: date) -> date:
    return (day.replace(day=1) - timedelta(days=1)).replace(day=1)


def month_end(day: date) -> date:
    return (day.replace(day=1) + timedelta(days=31)).replace(day=1) - timedelta(days=1)


def fetch_report(upstream: Upstream, arguments: DailyReport, request: PageRequest) -> Page:
    return report_page(
        upstream, arguments.start_date, arguments.end_date, request.position, arguments.provider
    )


def fetch_two_months(upstream: Upstream, arguments: Month, request: PageRequest) -> Page:
    first = date.fromisoformat(f"{arguments.month}-01")
    return report_page(upstream, month_before(first), month_end(first), request.position)


def fetch_overview(upstream: Upstream, arguments: Month) -> Row:
    figures = one_row(upstream.get("/dashboard/overview", query={"month": arguments.month}))
    if "total_cost" not in figures:
        raise ValueError("the overview has no total")
    return {"month": arguments.month, "currency": None, **figures, "note": WHOLE_COMPANY}


def fold_overview(arguments: Month, rows: list[Row]) -> Row:
    def in_month(part: list[Row]) -> list[Row]:
        return [row for row in part if row["date"].startswith(arguments.month)]

    def figures(part: list[Row]) -> Row:
        now = total(in_month(part), "cost")
        before = total(part, "cost") - now
        change = (now - before) / before * 100 if before else Decimal()
        return {
            "total_cost": float(now),
            "prev_month_cost": float(before),
            "mom_change_pct": float(change.quantize(Decimal("0.01"), ROUND_HALF_UP)),
        }

    return {
        "month": arguments.month,
        "active_projects": len({row["account_id"] for row in in_month(rows)}),
        **per_currency(rows, "currency", figures),
    }


def group_total(rows: list[Row]) -> Row:
    credited = [row for row in rows if row.get("credits_total") is not None]
    # A list price for only some of the rows would read as a price below the cost.
    has_list_price = all(row.get("cost_at_list") is not None for row in rows)
    return {
        "cost": float(total(rows, "cost")),
        "cost_at_list": float(total(rows, "cost_at_list")) if has_list_price else None,
        "credits_total": float(total(credited, "credits_total")) if credited else None,
        "row_count": len(rows),
    }


def retired_accounts(upstream: Upstream) -> set[str]:
    """Deleted accounts stay in the daily report, which is read a month at a time."""
    named: set[str] = set()
    first = timezone.localdate().replace(day=1)
    for _ in range(MONTHS_OF_RETIRED_ACCOUNTS):
        named.update(str(r["account_id"]) for r in rows_of_month(upstream, first))
        first = month_before(first)
    page = Page([], next=0)
    while page.next is not None:
        page = scan_accounts(upstream, PageRequest(ACCOUNT.page_size, page.next))
        named.difference_update(str(account["id"]) for account in page.rows)
    return named


def connect(settings: Mapping[str, str]) -> Endpoint | None:
    if "CLOUDCOST_API_URL" not in settings:
        return None
    url = base_url(settings["CLOUDCOST_API_URL"], "/api", setting="CLOUDCOST_API_URL")
    if key := settings.get("CLOUDCOST_API_KEY"):
        return Endpoint(url, {"X-API-Key": key})
    client, secret = settings.get("CLOUDCOST_CLIENT_ID"), settings.get("CLOUDCOST_CLIENT_SECRET")
    if not client or not secret:
        return None
    if address := settings.get("CLOUDCOST_TOKEN_URL"):
        token_url = base_url(address, setting="CLOUDCOST_TOKEN_URL")
    elif issuer := settings.get("OIDC_ISSUER"):
        token_url = base_url(issuer, TOKEN_ROUTE, setting="OIDC_ISSUER")
    else:
        raise ImproperlyConfigured("CLOUDCOST_CLIENT_ID needs CLOUDCOST_TOKEN_URL or OIDC_ISSUER.")
    return Endpoint(url, bearer=ClientCredentials(token_url, client, secret))


def check(upstream: Upstream) -> Iterator[str]:
    # A closed month, since the dashboard's cache lags behind this one.
    first = month_before(timezone.localdate())
    month = {"month": f"{first:%Y-%m}"}
    if upstream.send("GET", "/service-accounts/", expect=(403,)).status == 403:
        raise UpstreamError("The key lacks the `service_accounts` module. Add it.")
    overview = upstream.send("GET", "/dashboard/overview", query=month, expect=(403,))
    if overview.status == 403:
        raise UpstreamError(
            "The key needs the `dashboard` module, and an owner with the `cloud_viewer` role."
        )
    reported = total(rows_of_month(upstream, first), "cost")
    if total([overview.json()], "total_cost") < reported - 1:
        yield (
            "Last month's overview is below the sum of its daily rows. Grant the key's owner "
            "every cloud account, or the overview will be too low."
        )
    if upstream.send("GET", "/sync/last", expect=(403, 404)).status == 200:
        yield "The key's owner can read stored cloud credentials. Use a `cloud_viewer`'s key."


ACCOUNT = Entity(
    name="service_account",
    fields=tuple(ACCOUNT_FIELDS.split()),
    key=itemgetter("id"),
    owner={"customer_id": sole_customer},
    get=fetch_account,
    scan=scan_accounts,
    page_size=500,
    retired=retired_accounts,
    salesperson="takes",
)
DAILY_COSTS = Children(
    returns=RecordType(
        name="daily_cost",
        fields=tuple(DAILY_FIELDS.split()),
        key=lambda row: f"{row['account_id']}/{row['date']}/{row['product']}",
        order=daily_order,
        searched=("account_name", "external_project_id", "product", "provider"),
    ),
    parent_key=itemgetter("account_id"),
)
OVERVIEW = RecordType(
    name="overview", fields=tuple(OVERVIEW_FIELDS.split()), key=itemgetter("month")
)

TOOLS = (
    Tool(
        key="cloudcost.get_overview",
        display_name="Cloud cost overview",
        description=(
            "Get one month's total cloud spend and its change from the month before. Pass on the "
            "answer's `note`. For spend by account, product or day, use the daily report."
        ),
        arguments=Month,
        effect=Effect.READ,
        shape=Aggregate(
            entity=ACCOUNT,
            returns=OVERVIEW,
            whole=fetch_overview,
            parts=Listing(entity=ACCOUNT, fetch=fetch_two_months, children=DAILY_COSTS),
            fold=fold_overview,
        ),
    ),
    Tool(
        key="cloudcost.get_daily_report",
        display_name="Daily cloud costs",
        description=(
            "List cloud costs per day, account and product between two dates. For totals, set "
            "`group_by` instead of adding rows yourself. Never add different currencies."
        ),
        arguments=DailyReport,
        effect=Effect.READ,
        shape=Listing(
            entity=ACCOUNT,
            fetch=fetch_report,
            children=DAILY_COSTS,
            grouping=Grouping(
                by=lambda given: (*GROUPS[given.group_by], "currency") if given.group_by else (),
                total=group_total,
            ),
        ),
        filters={"start_date": "date", "end_date": "date", "provider": "provider"},
    ),
)

SYSTEM = System(
    key="cloudcost",
    display_name="Cloud costs",
    category="billing",
    tools=TOOLS,
    connect=connect,
    settings=("CLOUDCOST_API_URL", "CLOUDCOST_API_KEY"),
    entities=(ACCOUNT,),
    check=check,
)
