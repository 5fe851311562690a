import csv
import io

import orjson
import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from audit.export import stream
from audit.log import Author
from audit.models import AuditLog
from config.database import run_statement
from tests.audit.entries import days_ago, write, write_sealed
from tests.flushing import unprotected_log


@pytest.fixture
def audit(db, capsys):
    def run(*arguments):
        call_command("audit", *map(str, arguments))
        return capsys.readouterr().out

    return run


def ids_in(output):
    return [orjson.loads(line)["id"] for line in output.splitlines()]


def test_verify_takes_the_checkpoint_that_seal_prints_and_fails_on_a_changed_row(audit):
    ids = write(3)
    checkpoint = audit("seal")
    assert audit("seal") == checkpoint
    assert "verifies: 3 rows" in audit("verify", "--checkpoint", checkpoint)
    with unprotected_log():
        AuditLog.objects.filter(id=ids[1]).update(outcome="denied")
    with pytest.raises(CommandError, match=f"does not verify. Row {ids[1]} was changed") as failure:
        audit("verify")
    assert failure.value.returncode == 1


def test_collector_gets_each_row_once(audit, tmp_path):
    cursor = tmp_path / "cursor"
    assert audit("export", "--cursor-file", cursor) == ""
    first = write_sealed(2) + write()
    assert ids_in(audit("export", "--cursor-file", cursor)) == first
    assert audit("export", "--cursor-file", cursor) == ""
    second = write(2)
    assert ids_in(audit("export", "--cursor-file", cursor)) == second
    assert ids_in(audit("export", "--after", first[-1])) == second


def test_export_by_date_includes_the_whole_last_day(audit):
    written = {}
    for age in (3, 2, 1):
        with days_ago(age):
            written[timezone.localdate()] = write()
    day = list(written)[1]
    assert ids_in(audit("export", "--from", day, "--to", day)) == written[day]


def test_cursor_behind_the_archives_is_an_error_not_a_silent_gap(audit, settings, tmp_path):
    with days_ago(9):
        ids = write_sealed(3)
    settings.AUDIT_RETENTION_DAYS, settings.AUDIT_ARCHIVE_DIR = 7, str(tmp_path)
    assert audit("archive").startswith("Archived 3 rows")
    assert "verifies: 3 rows" in audit("verify", "--archives", tmp_path)
    with pytest.raises(CommandError, match="in archives"):
        audit("export", "--after", ids[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("export --from yesterday", "write a time like"),
        ("export --from 2026-03-02 --to 2026-03-01", "later than"),
        ("export --after 1.5", "not the id"),
        ("export --after 999999999", "ends before"),
        ("export --cursor-file unused --to 2026-03-01", "would move past"),
        ("export --cursor-file no-such-folder/cursor", "Cannot write in"),
        ("verify --archives no-such-folder", "no archives"),
        ("archive", "Retention is off"),
    ],
)
def test_bad_arguments_get_a_clear_error(audit, arguments, message):
    with pytest.raises(CommandError, match=message):
        audit(*arguments.split())


def test_csv_keeps_names_as_text(db, monkeypatch):
    monkeypatch.setattr("audit.rows.ROWS_PER_PAGE", 2)
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1"]
    for name in [*risky, '王,"芳"']:
        write(author=Author("rest", username=name), request={"limit": 5})
    text = b"".join(stream(AuditLog.objects.all(), "csv", newest_first=True)).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))[::-1]
    assert [row["username"] for row in rows] == [*(f"'{name}" for name in risky), '王,"芳"']
    assert (rows[0]["request"], rows[0]["user_id"]) == ('{"limit":5}', "")


def test_a_shell_without_the_servers_key_cannot_spoil_the_chain(audit, settings):
    write_sealed(2)
    write()
    key, settings.SECRET_KEY = settings.SECRET_KEY, "generated for this shell"
    settings.SECRET_KEY_IS_GENERATED = True
    with pytest.raises(CommandError, match="Nothing was sealed"):
        audit("seal")
    with pytest.raises(CommandError, match="SECRET_KEY is not set here"):
        audit("verify")
    settings.SECRET_KEY = key
    assert "verifies: 3 rows" in audit("verify", "--checkpoint", audit("seal"))


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize(
    ("vendor", "change"),
    [
        ("postgresql", "at = 'infinity'"),
        ("sqlite", "at = 'x'"),
        ("sqlite", "at = '2026-02-31 09:30:00'"),
        ("sqlite", "marks = 'x'"),
        ("sqlite", "last_row = 'x'"),
        ("sqlite", "vouches = 'x'"),
        ("sqlite", "signature = x'ff'"),
    ],
)
def test_a_seal_edited_into_nonsense_is_named(audit, vendor, change, number):
    if connection.vendor != vendor:
        pytest.skip(f"is about {vendor}")
    write_sealed(2, 2)
    with unprotected_log():
        run_statement(f"UPDATE audit_seal SET {change} WHERE number = {number}")
    with pytest.raises(CommandError, match=f"Seal {number} was changed"):
        audit("verify")


def test_a_row_that_is_not_utf8_is_named_and_does_not_stop_the_sealing(audit):
    if connection.vendor != "sqlite":
        pytest.skip("is about SQLite")
    (sealed,), (unsealed,) = write_sealed(1), write()
    garble = "UPDATE audit_auditlog SET username = CAST(x'ff' AS text) WHERE id = %s"
    with unprotected_log():
        run_statement(garble, [unsealed])
    assert "verifies: 2 rows" in audit("verify", "--checkpoint", audit("seal"))
    with unprotected_log():
        run_statement(garble, [sealed])
    with pytest.raises(CommandError, match=f"Row {sealed} was changed"):
        audit("verify")
