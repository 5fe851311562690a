"""What a chat does, against stand-ins of a large company's systems."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, cycle
from typing import Any

from benchmarks.contenders.target import tool_call
from benchmarks.features.rig import Rig, expect, show

TICKETS, CUSTOMERS = 50_000, 20_000
OWN, SEARCH = "gongdan.get_own_tickets", "gongdan.search_tickets"
CRM, DAILY = "xiaoshou.search_customers", "cloudcost.get_daily_report"
# The generator's oldest ticket, at the far end of the upstream's list.
OLDEST = "TK-2025-000000"


def sync(rig: Rig) -> None:
    def timed(given: str, system: str, target: int | None = None) -> None:
        seen = f"{TICKETS:,} seen" if system == "gongdan" else "seen"
        work = partial(rig.manage, "sync_identity_map", system, prints=seen)
        rig.time(f"Sync {system}", given, work, times=1, target=target)

    with rig.calling("the first sync", partial(rig.call, "cust1", "assets.list_models")):
        timed(f"{CUSTOMERS:,} new customers", "xiaoshou")
        timed(f"{TICKETS:,} new tickets, with the upstream's time", "gongdan", target=30_000)
    timed("100 accounts", "cloudcost")
    timed("a declared connector", "assets")
    timed("nothing changed", "xiaoshou")
    timed("nothing changed", "gongdan")


def tools(rig: Rig) -> None:
    def timed(user: str, tool: str, rows: int | None = None, **params: Any) -> None:
        given = ", ".join([user, *(f"{name}={str(value)[:20]}" for name, value in params.items())])
        rig.time(f"`{tool}`", given, partial(rig.call, user, tool, rows, **params))

    timed("cust1", OWN)
    timed("crowd1", OWN)
    timed("tech1", OWN, 20)
    timed("tech1", OWN, status="open")
    timed("tech1", OWN, 30, limit=500)
    timed("ops1", SEARCH, 20)
    timed("ops1", SEARCH, 500, limit=500)
    timed("ops1", SEARCH, 20, status="PENDING")
    timed("ops1", SEARCH, 20, q="timeout")
    timed("ops1", SEARCH, 0, q="in no ticket")
    timed("tech1", SEARCH, q="the")
    ticket = rig.call("cust1", OWN)[0]["id"]
    timed("cust1", "gongdan.get_ticket", ticket_id=ticket)
    timed("ops1", "gongdan.get_ticket", ticket_id=OLDEST)
    unknown = {"tool": "gongdan.get_ticket", "params": {"ticket_id": "TK-1999-FFFFFF"}}
    missing = partial(rig.api, "ops1", "/api/tools/call", unknown, status=404)
    rig.time("`gongdan.get_ticket`", "ops1, an unknown number", missing)
    timed("cust1", "gongdan.add_message", ticket_id=ticket, content="Any news?")
    timed("cust1", "gongdan.list_messages", ticket_id=ticket)

    # gongdan limits a customer's tickets a day, so each is for another.
    people, names = cycle(rig.facts["crowd"]), (f"Sample Company {n:05}" for n in count(9000, 10))
    create = partial(rig.call, tool="gongdan.create_ticket", description="Slow.", platform="xm")
    rig.time("`gongdan.create_ticket`", "a customer", lambda: create(next(people)))
    rig.time("`gongdan.create_ticket`", "ops1", lambda: create("ops1", customer=next(names)))
    accepted = iter(rig.call("ops1", SEARCH, status="ACCEPTED"))

    def update_status() -> None:
        params = {"ticket_id": next(accepted)["id"], "status": "IN_PROGRESS"}
        call = {"tool": "gongdan.update_status", "params": params}
        held = rig.api("ops1", "/api/tools/call", call, status=409)
        _execute(rig, "ops1", held["error"]["details"]["run_id"])

    rig.time("`gongdan.update_status`", "ops1, asked and approved", update_status)

    timed("sales1", CRM, 20)
    timed("sales1", CRM, limit=500)
    timed("sales1", CRM, q="Sample")
    timed("sa", CRM, 500, limit=500)
    timed("sa", CRM, q="Sample Company 00007")
    timed("sales1", "xiaoshou.get_customer", customer_id=1)
    timed("sales1", "xiaoshou.get_customer_insight", customer_id=1)
    timed("sales1", "xiaoshou.get_allocations", customer_id=1)
    timed("sales1", "xiaoshou.get_allocations", 20)
    timed("sa", "xiaoshou.get_allocations", 500, limit=500)
    today = datetime.now(UTC).date()
    days: dict[str, Any] = {"start_date": str(today - timedelta(days=59)), "end_date": str(today)}
    timed("ops1", "cloudcost.get_overview")
    timed("ops1", DAILY, 20, **days)
    timed("ops1", DAILY, 500, limit=500, **days)
    timed("ops1", DAILY, group_by="account", **days)
    timed("regional", CRM, 20)
    timed("regional", CRM, 500, limit=500)
    timed("regional", "xiaoshou.get_allocations", 500, limit=500)
    timed("regional", SEARCH, 20)
    timed("regional", SEARCH, limit=500)
    timed("regional", "cloudcost.get_overview")
    timed("regional", DAILY, 20, **days)
    timed("tech1", "kb.search", query="timeout")
    timed("tech1", "ai_search.web", query="timeout")
    timed("tech1", "sandbox.run", code="print(1)")
    timed("tech1", "doc.generate", prompt="An incident report")
    timed("cust1", "assets.list_devices", 20)
    timed("cust1", "assets.get_device", device_id=1)
    timed("cust1", "assets.repair_costs")


def scrubbing(rig: Rig) -> None:
    secret = "password=correct-horse-battery"
    text = f"POST /v1/chat fails with 502 at 09:14. 请协助排查。 {secret} and retry. " * 25
    fields: dict[str, Any] = {"description": text, "request_example": text, "platform": "xm"}
    # This customer has no quota, and its tickets come first in the list.
    for _ in range(500):
        rig.call("ops1", "gongdan.create_ticket", customer="Demo Harbour Bank", **fields)

    def read(rows: int) -> None:
        last = rig.call("ops1", SEARCH, rows, limit=rows)[-1]["description"]
        expect("***" in last and secret not in last, "A password was not scrubbed.")

    for rows in (20, 500):
        rig.time("Tickets with 4 kB of text and 50 secrets each", f"{rows} rows", read, rows)


def callers(rig: Rig) -> None:
    def listed(user: str, path: str, body: object = None) -> None:
        answer = rig.api(user, path, body)
        expect(answer.get("result", answer)["tools"], answer)

    def over_mcp(user: str) -> None:
        answer = rig.api(
            user, "/mcp", json.loads(tool_call("xiaoshou_get_customer", customer_id=1))
        )
        expect(not answer["result"].get("isError"), answer)

    for user in ("cust1", "sa"):
        rig.time("Capabilities", user, listed, user, "/api/capabilities")
        tools_list = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        rig.time("MCP `tools/list`", user, listed, user, "/mcp", tools_list)
    rig.time("MCP `tools/call`", "a personal token", over_mcp, "sales1")
    rig.time("MCP `tools/call`", "an OIDC token", over_mcp, "oidc")

    entry = rig.api("admin", "/api/admin/identity-map?limit=1")["results"][0]["id"]
    marks = map(str, count())
    changes = {
        "rule": lambda: rig.api(
            "admin", "/api/admin/roles/customer", {"description": next(marks)}, method="PATCH"
        ),
        "map": lambda: rig.api(
            "admin", f"/api/admin/identity-map/{entry}", {"tenant_id": next(marks)}, method="PATCH"
        ),
    }
    for name, change in changes.items():
        for user, tool, limit in (("crowd1", OWN, 20), ("sales1", CRM, 20), ("ops1", SEARCH, 500)):
            work = partial(rig.call, user, tool, limit=limit)
            rig.time(
                f"First call after a {name} change",
                f"{user}, `{tool}`, limit={limit}",
                work,
                before=change,
            )

    def everybody() -> None:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda user: listed(user, "/api/capabilities"), rig.facts["crowd"]))

    def everybody_calls() -> None:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda user: rig.call(user, OWN), rig.facts["crowd"]))

    crowd = f"{len(rig.facts['crowd'])} users, 16 at a time, cold"
    rig.time("Capabilities", crowd, everybody, times=3, before=changes["rule"])
    rig.time(f"`{OWN}`", crowd, everybody_calls, times=1, before=changes["rule"])


def _execute(rig: Rig, user: str, run_id: str) -> None:
    run = rig.api(user, f"/api/copilot/runs/{run_id}/execute", {"confirmed": True})
    expect(run["state"] == "completed", run)


def runs(rig: Rig) -> None:
    def plan_and_run(plan: object) -> None:
        _execute(rig, "ops1", rig.api("ops1", "/api/copilot/runs", plan, status=201)["id"])

    read = {"tool": "gongdan.get_ticket", "params": {"ticket_id": OLDEST}}
    rig.time(
        "Plan and execute a run", "from text", plan_and_run, {"request": "cloud costs last month"}
    )
    rig.time("Plan and execute a run", "1 step", plan_and_run, {"actions": [read]})
    rig.time("Plan and execute a run", "20 steps", plan_and_run, {"actions": [read] * 20})
    history = partial(rig.api, "ops1", "/api/copilot/history")
    rig.time("The history of runs", "a page", lambda: expect(history()["results"], "No runs."))


def startup(rig: Rig) -> None:
    second, clocks = Rig(rig.folder, "", {}), []
    second.env = rig.env
    for _ in range(3):
        started = time.perf_counter()
        with second.serve():
            clocks.append(time.perf_counter() - started)
    show("Start-up", "`serve`, until it is healthy", clocks, None)
    token = partial(rig.manage, "token", "create", "sa", prints="egw_")
    rig.time("Start-up", "`token create`", token, times=3)
