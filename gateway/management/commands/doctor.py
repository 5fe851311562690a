from typing import Any

from django.core.management import BaseCommand, CommandError

from gateway.doctor import examine


class Command(BaseCommand):
    help = "Check the settings, the database, each system's key and rights, and the OIDC issuer."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        styles = {"ok": self.style.SUCCESS, "off": self.style.WARNING, "FAILED": self.style.ERROR}
        failed = []
        for finding in examine():
            self.stdout.write(f"{styles[finding.state](finding.state.ljust(7))}{finding.subject}")
            for line in finding.lines:
                self.stdout.write(f"{'':9}{line}")
            if finding.state == "FAILED":
                failed.append(finding.subject)
        if failed:
            raise CommandError(f"These need mending: {', '.join(failed)}.")
