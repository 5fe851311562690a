from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate
from django.utils.translation import gettext_lazy as _


class PoliciesConfig(AppConfig):
    name = "policies"
    verbose_name = _("Access")

    def ready(self) -> None:
        pre_migrate.connect(before_migrating, sender=self)
        post_migrate.connect(after_migrating, sender=self)


def before_migrating(plan: list[Any], **_: Any) -> None:
    from policies.triggers import remove_triggers

    if plan:
        remove_triggers()


def after_migrating(plan: list[tuple[Any, bool]] | None = None, **_: Any) -> None:
    from policies.installation import install, schema_is_current

    if schema_is_current():
        install()
