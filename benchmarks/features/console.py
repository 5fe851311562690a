"""What an admin does, in a company of 10,000 users with a million map entries."""

import re
from functools import partial
from itertools import count
from typing import Any

from benchmarks.features.rig import Rig, expect

USERS, ENTRIES = 10_000, 1_000_000
PAGE_MS, PREVIEW_MS = 300, 2_000
API, MAP, LOG = "/api/admin/", "/admin/policies/identitymap/", "/admin/audit/auditlog/"
TICKET = "TK-2020-500000"
# Each list of the admin API, and the same in the console.
RESOURCES = {
    "users": "accounts/user",
    "roles": "accounts/role",
    "linked-accounts": "accounts/linkedaccount",
    "tokens": "accounts/token",
    "systems": "policies/system",
    "tools": "policies/tool",
    "tool-permissions": "policies/toolpermission",
    "data-scopes": "policies/datascope",
    "field-policies": "policies/fieldpolicy",
    "identity-map": "policies/identitymap",
    "audit": "audit/auditlog",
}


def _first(rig: Rig, query: str) -> Any:
    return rig.api("admin", API + query)["results"][0]


def api(rig: Rig) -> None:
    def read(query: str, key: str) -> None:
        expect(rig.api("admin", API + query)[key], f"{query} has no {key}")

    def timed(query: str, key: str = "results", name: str = "") -> None:
        rig.time("Admin API", f"`{name or query}`", read, query, key, target=PAGE_MS)

    manager, seller = (
        _first(rig, f"users?username={name}1")["id"] for name in ("manager", "seller")
    )
    for query in (
        *RESOURCES,
        *("users?limit=1000", "users?q=seller99", "users?role=customer"),
        *("identity-map?limit=1000", f"identity-map?record={TICKET}"),
        *("identity-map?source_system=xiaoshou", "identity-map?region=region 3"),
        *("audit?limit=1000", "audit?user=rare", "audit?record=once", "audit?action=mask"),
    ):
        timed(query)
    timed(f"identity-map?sales_user_id={seller}", name="identity-map?sales_user_id=…")
    timed(f"users/{manager}/access", "tools", name="users/…/access")
    timed(f"why?user=engineer1&tool=gongdan.get_ticket&record={TICKET}", "steps")
    timed(f"who-can-see?source_system=gongdan&entity_type=ticket&record={TICKET}", "total")
    names = (f"new{n}" for n in count(id(rig)))
    person = partial(rig.api, "admin", f"{API}users", status=201)
    rig.time("Admin API", "add a user", lambda: person({"username": next(names)}), target=PAGE_MS)
    entry = f"{API}identity-map/{_first(rig, 'identity-map')['id']}"
    pin = partial(rig.api, "admin", entry, method="PATCH")
    rig.time("Admin API", "pin a region", lambda: pin({"region": next(names)}), target=PAGE_MS)


def pages(rig: Rig) -> None:
    def timed(path: str, shows: str = "</html>") -> None:
        name = re.sub("[0-9a-f-]{32,36}", "…", path)
        rig.time("Page", f"`{name}`", rig.page, path, shows, target=PAGE_MS, times=5)

    for path in ("/", "/connect", "/runs/", "/tools/kb.search", "/admin/", "/admin/matrix/"):
        timed(path)
    for resource, model in RESOURCES.items():
        timed(f"/admin/{model}/")
        row = _first(rig, resource)
        timed(f"/admin/{model}/{row.get('key') or row['id']}/change/".replace("_", "_5F"))
        if resource not in ("tokens", "systems", "tools", "audit"):
            timed(f"/admin/{model}/add/")
    timed("/admin/accounts/roleassignment/")
    timed("/admin/accounts/user/?q=seller99", "seller999")
    timed("/admin/accounts/user/?role=customer&p=50", "customer")
    picker = "app_label=policies&model_name=datascope&field_name=user"
    timed(f"/admin/autocomplete/?{picker}&term=seller99", "seller999")
    for name in ("manager1", "engineer1", "admin0"):
        person = _first(rig, f"users?username={name}")["id"]
        timed(f"/admin/accounts/user/{person}/access/?{name}", name)
    engineer = _first(rig, "users?username=engineer1")["id"]
    for query in (f"q={TICKET}", "kind=xiaoshou/customer", f"owner={engineer}", "pins=disagreeing"):
        timed(f"{MAP}?{query}")
    for query in ("user=rare", "record=often", "outcome=error", "action=filter"):
        timed(f"{LOG}?{query}")
    timed(f"/admin/why/?person={engineer}&tool=gongdan.get_ticket&record={TICKET}", "engineer1")
    timed(f"/admin/who/?record={TICKET}", "engineer0")
    scope = {"target": "gongdan/ticket", "extent": "matching", "customer_id": "$user.customer_id"}
    # Each of the 7,900 customers has four tickets.
    reading = "/admin/policies/datascope/readback/", "31600 records", scope | {"role": "customer"}
    rig.time("Page", "a scope's reach, for 7,900 holders", rig.page, *reading, target=PAGE_MS)


def previews(rig: Rig) -> None:
    def preview(path: str, body: object, method: str) -> None:
        impact = rig.api("admin", f"{API}{path}?preview=true", body, method=method)
        expect(impact["people"] and not impact["caveats"], impact["caveats"] or impact)

    def timed(name: str, path: str, body: object = None, method: str = "POST") -> None:
        rig.time("Preview", name, preview, path, body, method, target=PREVIEW_MS, times=3)

    def scope(role: str, kind: str, **terms: object) -> dict[str, object]:
        system, entity = kind.split("/")
        subject = {"subject_type": "role", "subject_id": role}
        return {**subject, "source_system": system, "entity_type": entity, "scope": terms}

    seller = _first(rig, "users?username=seller1")["id"]
    timed("a role for one person", f"users/{seller}/roles", {"role": "internal_ops"})
    timed("a salesperson changes department", f"users/{seller}", {"department_id": "east"}, "PATCH")
    crm, tickets = "xiaoshou/customer", "gongdan/ticket"
    timed(
        "a region for 1,100 salespeople",
        "data-scopes",
        scope("internal_sales", crm, region="region 3"),
    )
    team = scope("internal_sales", crm, department_id="$user.department_id")
    timed("their department for 1,100 salespeople", "data-scopes", team)
    timed(
        "all tickets for 1,000 engineers", "data-scopes", scope("internal_tech", tickets, all=True)
    )
    held = rig.api("admin", f"{API}data-scopes?subject_type=role&subject_id=customer")["results"]
    own = next(row["id"] for row in held if "customer_id" in row["scope"])
    timed("7,900 customers lose a scope", f"data-scopes/{own}", method="DELETE")
    mask = {"source_system": "gongdan", "entity_type": "ticket", "field_path": "description"}
    timed("a mask for everybody", "field-policies", mask | {"policy": "mask"})
    entry = _first(rig, "identity-map?record=7")["id"]
    timed(
        "a customer's new salesperson", f"identity-map/{entry}", {"sales_user_id": seller}, "PATCH"
    )
    cell = {"customer:kb.search": "allow", "_preview": "1"}
    matrix = partial(rig.page, "/admin/matrix/", "customer1", cell)
    rig.time(
        "Preview", "a cell of the matrix, for 7,900 customers", matrix, target=PREVIEW_MS, times=3
    )


def files(rig: Rig) -> None:
    def timed(feature: str, given: str, work: Any, *arguments: Any) -> None:
        rig.time(feature, given, work, *arguments, times=1)

    def entries(lines: int) -> str:
        rows = (
            f"gongdan,ticket,new-{id(rig)}-{lines}-{n},engineer{n % 1000}" for n in range(lines)
        )
        return "\n".join(["source_system,entity_type,source_entity_id,operation_user_id", *rows])

    def upload(path: str, text: str) -> None:
        form = {"file": ("rows.csv", text)}
        kept = re.findall('name="upload" value="(.+?)"', rig.page(f"{path}import/", form=form))
        rig.page(f"{path}import/", form={"upload": kept[0]}, status=302)

    people = "\n".join(["username,roles", *(f"in{id(rig)}-{n},internal_ops" for n in range(1000))])
    timed(
        "Import in the console, with its preview",
        "1,000 users",
        upload,
        "/admin/accounts/user/",
        people,
    )
    timed("Import in the console, with its preview", "1,000 entries", upload, MAP, entries(1000))
    file = rig.folder / "entries.csv"
    file.write_text(entries(100_000))
    with rig.calling("that import", partial(rig.call, "pa", "kb.search", query="timeout")):
        work = partial(rig.manage, "identity_map", "import", file, prints="100000 new")
        timed("`identity_map import`", "100,000 entries", work)
    for kind, shows in (("csv", "seller999"), ("xlsx", "PK")):
        timed(
            f"Export as {kind}",
            f"{USERS:,} users",
            rig.page,
            f"/admin/accounts/user/export.{kind}",
            shows,
        )
    engineer = _first(rig, "users?username=engineer1")["id"]
    timed(
        "Export as csv",
        "an engineer's entries",
        rig.page,
        f"{MAP}export.csv?owner={engineer}",
        "TK-",
    )
    timed(
        "Export as csv", "a person's audit rows", rig.page, f"{LOG}export.csv?user=user7", "user7"
    )
    rules = rig.folder / "rules.yaml"
    timed(
        "`policy export`",
        f"{USERS:,} users",
        lambda: rules.write_text(rig.manage("policy", "export", prints="seller999")),
    )
    timed("`policy diff --check`", "that export", rig.manage, "policy", "diff", "--check", rules)
