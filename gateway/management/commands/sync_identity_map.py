import time
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from config.errors import GatewayError
from policies.installation import register_tools
from policies.sync import sync_system, syncable_systems


class Command(BaseCommand):
    help = "Fill and refresh the identity map from the upstreams."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("systems", nargs="*", metavar="SYSTEM", help="Default: all.")
        parser.add_argument("--full", action="store_true", help="Read unchanged records too.")

    def handle(self, *, systems: list[str], full: bool, **options: Any) -> None:
        known = syncable_systems()
        if not known or set(systems) - set(known):
            raise CommandError(
                f"Configured systems with records to map: {', '.join(known) or 'none'}. "
                "`enterprise-gateway doctor` says what the others lack."
            )
        register_tools()
        failed = [key for key in known if key in (systems or known) and not self._sync(key, full)]
        if failed:
            raise CommandError(f"Run it again to go on with: {', '.join(failed)}.")

    def _sync(self, key: str, full: bool) -> bool:
        def show(seen: int, total: int | None) -> None:
            self.stdout.write(f"{key}: {seen:,}" + (f" of {total:,}" if total else ""))
            self.stdout.flush()

        started = time.monotonic()
        try:
            counts = sync_system(key, full=full, progress=show)
        except GatewayError as error:
            self.stderr.write(f"{key}: {error.message} ({error.reason or error.code})")
            return False
        told = ", ".join(f"{counts[n]:,} {n}" for n in ("seen", "created", "updated", "removed"))
        self.stdout.write(f"{key}: {told}, in {time.monotonic() - started:.1f} s.")
        return True
