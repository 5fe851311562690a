from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from gateway.console.exchange.entries import EntryResource
from gateway.console.exchange.files import MAX_BYTES
from gateway.console.exchange.importing import import_file
from policies.changes import COMMAND_LINE


class Command(BaseCommand):
    help = "Import entries of the identity map from a CSV or XLSX file: all of them, or none."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["import"])
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--preview", action="store_true", help="Show who would gain or lose, and save nothing."
        )

    def handle(self, *, file: Path, preview: bool, **options: Any) -> None:
        try:
            with file.open("rb") as opened:
                content = opened.read(MAX_BYTES + 1)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        report = import_file(EntryResource(roles=()), content, COMMAND_LINE, preview=preview)
        counts = f"{report.created} new, {report.updated} changed, {report.unchanged} unchanged"
        self.stdout.write(f"Entries: {counts}.")
        if report.impact:
            self.stdout.write("\n".join([*report.impact.lines(), "Nothing was saved."]))
