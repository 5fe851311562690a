from typing import Any

from django.apps import AppConfig
from django.db import connection
from django.db.models.signals import post_migrate, pre_migrate
from django.utils.translation import gettext_lazy as _


class AuditConfig(AppConfig):
    name = "audit"
    verbose_name = _("Audit")

    def ready(self) -> None:
        pre_migrate.connect(before_migrating, sender=self)
        post_migrate.connect(after_migrating, sender=self)


def before_migrating(plan: list[tuple[Any, bool]], **_: Any) -> None:
    from audit.triggers import remove_triggers

    # SQLite alters a table by rebuilding it, which a trigger that names the table would stop.
    if connection.vendor == "sqlite" and any(step.app_label == "audit" for step, _back in plan):
        remove_triggers()


def after_migrating(**_: Any) -> None:
    from audit.triggers import PROTECTED, install_triggers

    if PROTECTED.keys() <= set(connection.introspection.table_names()):
        install_triggers()
