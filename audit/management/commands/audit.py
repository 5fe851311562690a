import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError
from datetime import datetime, time
from pathlib import Path
from time import monotonic
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from audit.archives import Archives
from audit.chain import is_signed
from audit.export import CONTENT_TYPES, stream
from audit.horizon import newest_id, settled_id
from audit.retention import apply_retention
from audit.sealing import latest_seal, seal
from audit.search import search
from audit.verification import BrokenLog, Unsigned, accept, verify
from config.moments import read_moment

PROGRESS_SECONDS = 2


def row_id(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise ArgumentTypeError(f"{text[:40]!r} is not the id of a row")
    return int(text)


def moment(text: str, *, ends: bool = False) -> datetime:
    try:
        return read_moment(text, day_at=time.max if ends else time.min)
    except ValidationError as error:
        raise ArgumentTypeError(error.messages[0]) from None
    except ValueError:
        raise ArgumentTypeError("write a time like 2026-03-01 or 2026-03-01T09:30:00Z") from None


def require_unarchived(after: int | None) -> None:
    if after is not None and (head := latest_seal()) and after < head.archived_row:
        raise CommandError(
            f"Rows up to {head.archived_row} are in archives. Read them there, then go on after "
            "that id."
        )


def key_hint(fault: BrokenLog) -> str:
    """A shell or a cron job easily lacks the server's environment."""
    if isinstance(fault, Unsigned) and settings.SECRET_KEY_IS_GENERATED:
        return " SECRET_KEY is not set here, though. If the server has one, try with that first."
    return ""


class Command(BaseCommand):
    help = "Seal, verify, export or archive the audit log."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        steps = parser.add_subparsers(dest="step", required=True)
        steps.add_parser("seal", help="Seal the new rows now, and print the checkpoint.")
        steps.add_parser("archive", help="Apply AUDIT_RETENTION_DAYS now.")

        verifying = steps.add_parser("verify", help="Check every sealed row.")
        verifying.add_argument(
            "--checkpoint", action="append", default=[], help="One kept elsewhere. May be repeated."
        )
        verifying.add_argument("--archives", type=Path, metavar="DIR", help="Check these too.")

        accepting = steps.add_parser(
            "accept", help="Trust kept checkpoints in place of a lost key."
        )
        accepting.add_argument("checkpoint", nargs="+")

        exporting = steps.add_parser("export", help="Write rows to standard output, oldest first.")
        exporting.add_argument("--format", choices=list(CONTENT_TYPES), default="jsonl")
        exporting.add_argument("--from", "--since", dest="since", type=moment, metavar="TIME")
        exporting.add_argument(
            "--to", "--until", dest="until", type=lambda t: moment(t, ends=True), metavar="TIME"
        )
        cursor = exporting.add_mutually_exclusive_group()
        cursor.add_argument("--after", type=row_id, metavar="ID", help="The last id that you have.")
        cursor.add_argument(
            "--cursor-file", type=Path, metavar="FILE", help="Keeps that id from run to run."
        )

    def handle(self, *, step: str, **options: Any) -> None:
        try:
            getattr(self, step)(**options)
        except BrokenLog as fault:
            raise CommandError(f"The audit log does not verify. {fault}{key_hint(fault)}") from None
        except (OSError, ArgumentTypeError) as error:
            raise CommandError(error) from None

    def seal(self, **_: Any) -> None:
        # One seal under a stray key would stop every later verification, and cannot be removed.
        if (head := latest_seal()) and not is_signed(head):
            raise CommandError(
                f"Nothing was sealed: seal {head.number} is not signed with the SECRET_KEY that "
                "this command has, or a fallback. Give it the server's keys. If it has them, run "
                "`audit verify`."
            )
        newest = newest_id()
        seal()
        head = latest_seal()
        if newest > (head.last_row if head else 0):
            raise CommandError(
                f"Row {newest} cannot be sealed yet: a transaction that writes to the log is "
                "still open. Try again when it has ended."
            )
        if head:
            self.stdout.write(head.checkpoint)
        else:
            self.note("The log is empty.")

    def accept(self, *, checkpoint: list[str], **_: Any) -> None:
        self.stdout.write(accept(checkpoint).checkpoint)

    def archive(self, **_: Any) -> None:
        if not settings.AUDIT_RETENTION_DAYS:
            raise CommandError("Retention is off. Set AUDIT_RETENTION_DAYS and AUDIT_ARCHIVE_DIR.")
        self.stdout.write(f"Archived {apply_retention():,} rows in {settings.AUDIT_ARCHIVE_DIR}.")

    def verify(self, *, checkpoint: list[str], archives: Path | None, **_: Any) -> None:
        if archives and not Archives(archives).paths():
            raise CommandError(f"There are no archives in {archives}.")
        started = told = monotonic()

        def progress(rows: int) -> None:
            nonlocal told
            if (now := monotonic()) - told >= PROGRESS_SECONDS:
                told = now
                self.note(f"{rows:,} rows checked, {rows / (now - started):,.0f} a second")

        report = verify(
            checkpoint, archives=Archives(archives) if archives else (), progress=progress
        )
        self.stdout.write(
            f"The audit log verifies: {report.rows:,} rows under {report.seals:,} seals. "
            f"Not sealed yet: {report.unsealed:,}."
        )
        if report.head:
            if report.head.archived_row:
                self.stdout.write(f"Rows up to {report.head.archived_row} are in archives.")
            self.stdout.write(f"Checkpoint: {report.head.checkpoint}")
        if not checkpoint:
            self.note("Without --checkpoint, the removal of the newest seals would not show.")

    def export(
        self,
        *,
        format: str,
        since: datetime | None,
        until: datetime | None,
        after: int | None,
        cursor_file: Path | None,
        **_: Any,
    ) -> None:
        if cursor_file and until:
            raise CommandError("--cursor-file would move past the rows that --to leaves out.")
        if since and until and since > until:
            raise CommandError("--from is later than --to.")
        if cursor_file and not os.access(cursor_file.parent, os.W_OK | os.X_OK):
            raise CommandError(f"Cannot write in {cursor_file.parent}, to keep the cursor there.")
        if cursor_file and cursor_file.exists():
            after = row_id(cursor_file.read_text(errors="replace").strip())
        require_unarchived(after)
        head = latest_seal()
        sealed, newest = head.last_row if head else 0, newest_id()
        if after and after > max(newest, sealed):
            raise CommandError(f"The log ends before row {after}: it was cut off or restored.")
        if (horizon := settled_id(after=sealed)) < newest:
            self.note(f"Rows after {horizon} are left out until an open transaction has ended.")
        rows = search(since=since, until=until).filter(id__gt=after or 0, id__lte=horizon)
        for chunk in stream(rows, format):
            # Bytes, so that the locale's encoding has no say.
            sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        # Retention may have overtaken the export.
        require_unarchived(after)
        if cursor_file:
            draft = cursor_file.with_name(f"{cursor_file.name}.{os.getpid()}")
            draft.write_text(f"{max(horizon, after or 0)}\n")
            draft.replace(cursor_file)

    def note(self, text: str) -> None:
        self.stderr.write(text, style_func=str)
