from typing import Any

from django.core.management.commands import dumpdata
from django.db import connection

from gateway.runs.isolation import EVERYONE, owned_by


class Command(dumpdata.Command):
    """Django's command, let through row-level security so that it includes everyone's runs."""

    def handle(self, *app_labels: str, **options: Any) -> Any:
        if connection.vendor != "postgresql":
            return super().handle(*app_labels, **options)
        with owned_by(EVERYONE):
            return super().handle(*app_labels, **options)
