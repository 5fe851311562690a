"""Fills a migrated database with a large company's users, rules and map entries.

    python -m benchmarks.seeding USERS ENTRIES CALLERS

It prints a token for each caller. Callers reach CRM customers 1 to 500 through their department.
"""

import os
import sys

import django

from benchmarks.crm import SALES_USER_ID, SALES_USER_SUB

CALLERS_CUSTOMERS = 500
STAFF_PER_DEPARTMENT = 25

# A fifth of the entries are CRM customers, and the rest their tickets.
ENTRIES = """
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {entries}),
    records AS (
        SELECT n, n <= {customers} AS is_customer, (n - 1) % {customers} + 1 AS c FROM numbers
    )
    INSERT INTO policies_identitymap (source_system, entity_type, source_entity_id, alias,
        stated_customer, stated_region, stated_sales, stated_operation, sort_key)
    SELECT CASE WHEN is_customer THEN 'xiaoshou' ELSE 'gongdan' END,
        CASE WHEN is_customer THEN 'customer' ELSE 'ticket' END,
        CAST(n AS text),
        CASE WHEN is_customer THEN '' ELSE 'TK-2020-' || n END,
        'CUST-' || (10000000 + c),
        CASE WHEN is_customer THEN 'region ' || (c % 7) ELSE '' END,
        'xiaoshou:' || CASE WHEN c <= {own} THEN {seller} ELSE 2 + c % {sellers} END,
        CASE WHEN is_customer THEN '' ELSE 'gongdan:' || (n % {engineers}) END,
        CAST(100000000000 + n AS text)
    FROM records
"""


def seed(users: int, entries: int, callers: int) -> list[str]:
    from django.db import connection, transaction
    from django.utils import timezone

    from accounts.models import LinkedAccount, Role, RoleAssignment, User
    from accounts.tokens import issue_token
    from policies.installation import install
    from policies.models import DataScope, System, ToolPermission
    from policies.triggers import remove_triggers

    # A tenth each are salespeople and engineers; the rest are customers' people.
    staff = max(users // 10, 1)

    def people(name: str, count: int, role: str, **fields: str) -> list[User]:
        made = User.objects.bulk_create(
            User(
                username=f"{name}{n}",
                casdoor_sub=f"{name}{n}",
                **{k: v.format(n=n + 1, team=n // STAFF_PER_DEPARTMENT) for k, v in fields.items()},
            )
            for n in range(count)
        )
        RoleAssignment.objects.bulk_create(RoleAssignment(user=u, role_id=role) for u in made)
        return made

    def link(system: str, linked: list[User], first: int) -> None:
        LinkedAccount.objects.bulk_create(
            LinkedAccount(system=system, account_id=str(n), name=user.username, user=user)
            for n, user in enumerate(linked, first)
        )

    with transaction.atomic():
        remove_triggers()
        people("admin", 1, "super_admin")
        sellers = people("seller", staff, "internal_sales", department_id="team {team}")
        engineers = people("engineer", staff, "internal_tech")
        people(
            "customer", max(users - 2 * staff - callers, 0), "customer", customer_id="CUST-1{n:07}"
        )
        managers = people("manager", callers, "internal_sales", department_id="east")
        User.objects.filter(pk=managers[0].pk).update(casdoor_sub=SALES_USER_SUB)
        link("xiaoshou", [managers[0], *sellers], SALES_USER_ID)
        link("gongdan", engineers, 0)

        role = Role.objects.create(key="sales_manager", name="Sales manager")
        RoleAssignment.objects.bulk_create(RoleAssignment(user=u, role=role) for u in managers)
        customers = {"source_system": "xiaoshou", "entity_type": "customer"}
        DataScope.objects.create(
            role=role, scope={"department_id": "$user.department_id"}, **customers
        )
        DataScope.objects.bulk_create(
            DataScope(user=user, scope={"customer_id": f"CUST-1{n:07}"}, **customers)
            for n, user in enumerate(sellers, CALLERS_CUSTOMERS + 1)
        )
        ToolPermission.objects.bulk_create(
            ToolPermission(user=user, tool_id="gongdan.search_tickets") for user in sellers
        )

        sizes = {"entries": entries, "customers": max(entries // 5, CALLERS_CUSTOMERS)}
        owners = {
            "own": CALLERS_CUSTOMERS,
            "seller": SALES_USER_ID,
            "sellers": staff,
            "engineers": staff,
        }
        with connection.cursor() as cursor:
            cursor.execute(ENTRIES.format(**sizes, **owners))
        System.objects.update(last_sync=timezone.now())
        tokens = [issue_token(user) for user in managers]
    install()
    return tokens


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    print(*seed(*map(int, sys.argv[1:])), sep="\n")
