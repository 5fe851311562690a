from typing import Any

from django.core.management.commands import loaddata

from policies.changes import COMMAND_LINE, guarded_change


class Command(loaddata.Command):
    """Django's own, validated and audited like any other change to access."""

    requires_system_checks = []

    def handle(self, *fixture_labels: Any, **options: Any) -> None:
        with guarded_change(COMMAND_LINE):
            super().handle(*fixture_labels, **options)
