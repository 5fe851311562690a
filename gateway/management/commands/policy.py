from argparse import ArgumentParser
from difflib import unified_diff
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from policies.as_code.apply import apply_document
from policies.as_code.document import Document
from policies.as_code.expectations import broken
from policies.as_code.export import export_document
from policies.as_code.text import MAX_BYTES, read_document, write_document
from policies.changes import COMMAND_LINE, Change, guarded_change
from policies.impact import previewing
from policies.sentences import listed


class Command(BaseCommand):
    help = "Keep roles, grants, scopes and field policies in a YAML file."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        export = actions.add_parser("export", help="Print the rules as they stand.")
        export.add_argument("--without-users", action="store_true", help="Leave people out.")
        diff = actions.add_parser("diff", help="Show what applying the file would change.")
        diff.add_argument("--check", action="store_true", help="Fail if anything would change.")
        apply = actions.add_parser("apply", help="Make the rules match the file: all or nothing.")
        test = actions.add_parser("test", help="Check the file's expectations. Changes nothing.")
        for action in (diff, apply, test):
            action.add_argument("file", type=Path)

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "export":
            document = export_document(with_users=not options["without_users"])
            self.stdout.write(write_document(document), ending="")
            return
        try:
            with options["file"].open("rb") as file:
                document = read_document(file.read(MAX_BYTES + 1))
        except OSError as error:
            raise CommandError(f"Cannot read {options['file']}: {error.strerror}.") from None
        if action == "test":
            if not document.expect:
                raise CommandError("The file has no `expect` section, so there is nothing to test.")
            _apply(document, preview=True)
            self.stdout.write(f"Expectations met: {len(document.expect)}.")
        elif action == "apply":
            self.show_difference(document)
            self.stdout.write(f"Rows changed: {len(_apply(document, preview=False).diffs)}.")
        elif self.show_difference(document) and options["check"]:
            raise CommandError("The rules differ from the file.")

    def show_difference(self, document: Document) -> bool:
        """Returns whether there is any."""
        before = export_document()
        with previewing(COMMAND_LINE) as preview:
            apply_document(document)
            after = export_document()
        if preview.change.diffs:
            old, new = (write_document(side).splitlines() for side in (before, after))
            lines = [*unified_diff(old, new, "database", "file", lineterm=""), ""]
            self.stdout.write("\n".join([*lines, *preview.impact.lines()]))
        else:
            self.stdout.write("The rules match the file.")
        if document.users and (
            others := sorted((before.users or {}).keys() - document.users.keys())
        ):
            self.stdout.write(
                f"Not in the file, and left as they are: {listed(others[:20], len(others))}."
            )
        return bool(preview.change.diffs)


def _apply(document: Document, *, preview: bool) -> Change:
    def check(change: Change) -> None:
        if failures := list(broken(document.expect)):
            raise CommandError("\n  ".join(["Expectations broken; nothing is changed:", *failures]))

    with guarded_change(COMMAND_LINE, preview=preview) as change:
        change.when_applied.append(check)
        apply_document(document)
    return change
