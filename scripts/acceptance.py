#!/usr/bin/env python3
"""Checks the gateway's main promises against a running demo. It needs only Python.

    python3 scripts/acceptance.py http://127.0.0.1:8000

It files one ticket. To check `serve` on the demo's users and data, pass --tokens a JSON file
that maps each username, and `sa:admin` and `pa:admin`, to a personal token.
"""

import argparse
import json
import sys
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

USERS = ("sa", "pa", "sales1", "ops1", "tech1", "cust1")
OWN_CODE = "CUST-0001"


class Gateway:
    def __init__(self, url: str, tokens: dict[str, str] | None = None) -> None:
        self.url, self.tokens = url.rstrip("/"), tokens
        self.events: list[tuple[str, str]] = []

    def send(self, user: str, path: str, body: object = None) -> tuple[int, Any]:
        holder = f"{user}:admin" if path.startswith("/api/admin") else user
        headers = (
            {"Authorization": f"Bearer {self.tokens[holder]}"}
            if self.tokens
            else {"X-Dev-User": user}
        )
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, headers | {"Content-Type": "application/json"}
        )
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    def call(self, user: str, tool: str, **params: object) -> tuple[int, Any]:
        return self.send(user, "/api/tools/call", {"tool": tool, "params": params})

    def rows(self, user: str, tool: str, **params: object) -> Any:
        status, answer = self.call(user, tool, **params)
        expect(status == 200, f"{user} calling {tool} got {status}: {answer}")
        return answer["data"]

    def audited(self, answer: Any, action: str) -> Any:
        request_id = answer.get("meta", answer.get("error"))["request_id"]
        query = f"/api/admin/audit?request_id={request_id}&action={action}"
        rows = self.send("sa", query)[1]["results"]
        expect(len(rows) == 1, f"request {request_id} has {len(rows)} `{action}` audit rows")
        self.events.append((request_id, action))
        return rows[0]

    def tickets(self, code: str | None = None) -> list[Any]:
        every = self.rows("sa", "gongdan.search_tickets", limit=500)
        return [t for t in every if code in (None, t["customer"]["customerCode"])]


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def refused_tool(gateway: Gateway) -> None:
    """cust1 may not search the CRM, and the refusal is audited"""
    status, answer = gateway.call("cust1", "xiaoshou.search_customers")
    expect(status == 403, f"got {status}")
    gateway.audited(answer, "deny")


def admin_without_tools(gateway: Gateway) -> None:
    """pa may use the admin API, but may not search tickets"""
    status, answer = gateway.call("pa", "gongdan.search_tickets")
    expect(status == 403, f"the tool gave {status}")
    gateway.audited(answer, "deny")
    expect(gateway.send("pa", "/api/admin/users")[0] == 200, "the admin API refused")


def own_customers(gateway: Gateway) -> None:
    """sales1 gets their 2 customers, and 3 are counted as filtered"""
    answer = gateway.call("sales1", "xiaoshou.search_customers")[1]
    expect([row["id"] for row in answer["data"]] == [1, 2], f"got {answer}")
    count = gateway.audited(answer, "call")["response_summary"]["filtered_count"]
    expect(count == 3, f"filtered_count is {count}")


def unmapped_ticket(gateway: Gateway) -> None:
    """ops1 gets the 10 mapped tickets, and the unmapped one is named in the audit log"""
    answer = gateway.call("ops1", "gongdan.search_tickets", limit=500)[1]
    seeded = [row["id"] for row in answer["data"] if not row["createdBy"].startswith("api-key:")]
    expect(len(seeded) == 10, f"got {len(seeded)} of the demo's tickets")
    missing = gateway.audited(answer, "missing_identity_map")["response_summary"]["ids"]
    expect(len(missing) == 1 and missing[0] not in seeded, f"the audit row names {missing}")


def own_tickets(gateway: Gateway) -> None:
    """cust1 gets only their own tickets, with contactInfo masked"""
    answer = gateway.call("cust1", "gongdan.get_own_tickets", limit=500)[1]
    own = [ticket["id"] for ticket in gateway.tickets(OWN_CODE)]
    expect(own and [row["id"] for row in answer["data"]] == own, "the tickets differ")
    expect({row["contactInfo"] for row in answer["data"]} == {"***"}, "a contact is shown")
    gateway.audited(answer, "mask")


def audit_log(gateway: Gateway) -> None:
    """sa sees all those events in the audit log"""
    rows = gateway.send("sa", "/api/admin/audit")[1]["results"]
    unseen = {request_id for request_id, _ in gateway.events} - {row["request_id"] for row in rows}
    expect(len(gateway.events) == 5 and not unseen, f"missing: {unseen or 'an earlier check'}")


def reads(gateway: Gateway, user: str) -> Iterator[str]:
    """Every answer that the user can get from the ticket and CRM tools that only read."""
    for tool in gateway.send(user, "/api/capabilities")[1]["tools"]:
        key, required = tool["key"], tool["input_schema"].get("required", [])
        choices: list[dict[str, object]] = [] if required else [{}]
        if required == ["ticket_id"]:
            choices = [{"ticket_id": ticket["id"]} for ticket in gateway.tickets()]
        elif required == ["customer_id"]:
            choices = [{"customer_id": number} for number in range(1, 6)]
        for params in choices:
            yield json.dumps(gateway.call(user, key, **params)[1])


def planted_keys(gateway: Gateway) -> None:
    """only sa is ever shown apiKey or a secret"""
    planted = {
        t[name] for t in gateway.tickets() for name in ("apiKey", "secret_token") if name in t
    }
    expect(planted, "sa is shown no planted key")
    for user in USERS[1:]:
        told = "".join(reads(gateway, user))
        leaked = [word for word in ("apiKey", "secret", *planted) if word in told]
        expect(not leaked, f"{user} was told {leaked}")


def writes(gateway: Gateway) -> None:
    """cust1's new ticket is theirs alone, and they cannot write on another's"""
    made = gateway.rows("cust1", "gongdan.create_ticket", description="A check.", platform="xm")
    listed = gateway.rows("cust1", "gongdan.get_own_tickets", limit=500)
    expect(made["id"] in [row["id"] for row in listed], "it is not in their list")
    entries = gateway.send("sa", f"/api/admin/identity-map?source_entity_id={made['id']}")[1]
    owners = [entry["customer_id"] for entry in entries["results"]]
    expect(owners == [OWN_CODE], f"it is mapped to {owners}")

    foreign = gateway.tickets("CUST-0002")[0]["id"]
    before = gateway.rows("sa", "gongdan.list_messages", ticket_id=foreign)
    status, _ = gateway.call("cust1", "gongdan.add_message", ticket_id=foreign, content="Hello")
    expect(status == 404, f"the message got {status}")
    expect(gateway.rows("sa", "gongdan.list_messages", ticket_id=foreign) == before, "it was sent")


def admin_keys(gateway: Gateway) -> None:
    """a key under admin. is refused for everyone"""
    statuses = {user: gateway.call(user, "admin.grant_role")[0] for user in USERS}
    expect(set(statuses.values()) == {403}, f"got {statuses}")


CHECKS: list[Callable[[Gateway], None]] = [
    *(refused_tool, admin_without_tools, own_customers, unmapped_ticket, own_tickets),
    *(audit_log, planted_keys, writes, admin_keys),
]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--tokens", type=Path)
    options = parser.parse_args()
    gateway = Gateway(options.url, options.tokens and json.loads(options.tokens.read_text()))
    failures = 0
    for number, check in enumerate(CHECKS, 1):
        try:
            check(gateway)
            print(f"ok      {number}. {check.__doc__}")
        except (AssertionError, LookupError, ValueError, OSError) as error:
            failures += 1
            print(f"FAILED  {number}. {check.__doc__}: {error!r}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
