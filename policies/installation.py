"""The rows and triggers that every database has after `migrate`."""

import secrets

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from accounts.models import Role
from accounts.roles import BUILT_IN_ROLES
from policies.models import Revision, System, Tool
from policies.triggers import install_triggers
from tools.registry import registry


def schema_is_current() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def install() -> None:
    drawn = {"rules": secrets.randbits(63), "map": secrets.randbits(63)}
    Revision.objects.update_or_create(pk=1, defaults=drawn)
    install_triggers()
    roles = [Role(key, name, description) for key, (name, description) in BUILT_IN_ROLES.items()]
    Role.objects.bulk_create(roles, ignore_conflicts=True)
    register_tools()


def register_tools() -> None:
    """Give each new system and tool its row. A new tool is granted to nobody."""
    System.objects.bulk_create(
        [System(key=key) for key in registry().systems], ignore_conflicts=True
    )
    Tool.objects.bulk_create(
        [
            Tool(key=tool.key, requires_confirmation=tool.requires_confirmation)
            for tool in registry().tools.values()
        ],
        ignore_conflicts=True,
    )
