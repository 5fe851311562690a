"""Fills a gateway's empty database, and prints as JSON what the benchmark needs to know of it.

python -m benchmarks.features.prepare STEP [NUMBER...]
"""

import json
import logging
import os
import sys
from typing import Any

import django
from django.core.management import call_command

from benchmarks.processes import PROJECT

Facts = dict[str, Any]


def schema() -> Facts:
    call_command("migrate", verbosity=0)
    call_command("loaddata", "baseline", verbosity=0)
    return {}


def demo_users(crowd: int) -> Facts:
    """The demo's users, and a crowd of customers' people with one company each."""
    from accounts.models import RoleAssignment, User
    from accounts.tokens import issue_token
    from policies.models import System

    call_command("loaddata", "demo", PROJECT / "examples/assets_rules.yaml", verbosity=0)
    System.objects.update(auto_map=True)
    people = User.objects.bulk_create(
        User(username=f"crowd{n}", customer_id=f"CUST-{0xA0000000 + 10 * n:08X}")
        for n in range(crowd)
    )
    RoleAssignment.objects.bulk_create(RoleAssignment(user=u, role_id="customer") for u in people)
    _regional_manager([user.customer_id for user in people])
    scopes = ["tools:call", "copilot:read", "copilot:execute"]
    tokens = {user.username: issue_token(user, scopes=scopes) for user in User.objects.all()}
    tokens["admin"] = issue_token(User.objects.get(username="sa"), scopes=["admin"])
    return {"tokens": tokens, "crowd": [user.username for user in people]}


def _regional_manager(codes: list[str]) -> None:
    """Somebody with wide scopes that no upstream can filter by: a region, and many customers."""
    from accounts.models import User
    from policies.models import DataScope, Tool, ToolPermission

    user = User.objects.create(username="regional")
    ToolPermission.objects.bulk_create(
        ToolPermission(user=user, tool=t) for t in Tool.objects.all()
    )
    for system, scope in {
        "xiaoshou": {"region": "华南"},
        "gongdan": {"customer_id": codes},
        "cloudcost": {"customer_id": codes},
    }.items():
        DataScope.objects.create(user=user, source_system=system, entity_type="*", scope=scope)


def company(users: int, entries: int) -> Facts:
    from benchmarks.seeding import seed

    seed(users, entries, callers=100)
    return permission_admin()


def permission_admin() -> Facts:
    """Their changes meet the whole guard, so they are the slower kind of admin."""
    from django.test import Client

    from accounts.models import RoleAssignment, User
    from accounts.tokens import issue_token

    admin = User.objects.create(username="pa")
    RoleAssignment.objects.create(user=admin, role_id="permission_admin")
    browser = Client()
    browser.force_login(admin, "django.contrib.auth.backends.ModelBackend")
    tokens = {"admin": issue_token(admin, scopes=["admin"]), "pa": issue_token(admin)}
    return {"tokens": tokens, "session": browser.cookies["sessionid"].value}


def audit_rows(count: int) -> Facts:
    from audit.sealing import seal
    from benchmarks.audit_log import fill

    fill(count)
    seal()
    return {}


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    logging.disable(logging.INFO)
    steps: dict[str, Any] = {s.__name__: s for s in (schema, demo_users, company, audit_rows)}
    print(json.dumps(steps[sys.argv[1]](*map(int, sys.argv[2:]))))
