import hmac
import json
import logging
import uuid
from datetime import UTC, datetime
from hashlib import sha256

import pytest
from django.core import serializers
from django.db import connection

from audit import sealing
from audit.chain import marks_of, next_seal
from audit.export import stream
from audit.models import AuditLog, Seal
from audit.rows import read_lines
from audit.sealing import latest_seal, seal, seal_lag
from audit.verification import BrokenLog, accept, verify
from config.errors import InvalidParams
from tests.audit.entries import AUTHOR, days_ago, write, write_sealed
from tests.flushing import unprotected_log

pytestmark = pytest.mark.django_db


def broken(message, *checkpoints):
    with pytest.raises(BrokenLog, match=message):
        verify(checkpoints)


def rewrite_newest_seal(settings, row):
    """Change a row and make a seal that fits it, with every power but the key."""
    key, settings.SECRET_KEY = settings.SECRET_KEY, "a guess"
    with unprotected_log():
        AuditLog.objects.filter(id=row).update(username="somebody else")
        latest_seal().delete()
    head = latest_seal()
    rows = AuditLog.objects.filter(id__gt=head.last_row)
    next_seal(head, marks_of(read_lines(rows))).save()
    settings.SECRET_KEY = key


def test_empty_log_verifies_and_needs_no_seal():
    assert seal() == []
    assert (verify().rows, seal_lag()) == (0, 0)


def test_backlog_is_sealed_in_batches_whose_checkpoints_are_logged(monkeypatch, caplog):
    monkeypatch.setattr(sealing, "ROWS_PER_SEAL", 4)
    monkeypatch.setattr("audit.rows.ROWS_PER_PAGE", 3)
    monkeypatch.setattr("audit.verification.SEALS_PER_PAGE", 2)
    with days_ago(1):
        ids = write(10)
    assert seal_lag() == pytest.approx(86400, abs=600)
    with caplog.at_level(logging.INFO, "audit"):
        made = seal()
    assert [one.last_row for one in made] == [ids[3], ids[7], ids[9]]
    assert [record.checkpoint for record in caplog.records] == [one.checkpoint for one in made]
    report = verify([one.checkpoint for one in made])
    assert (report.rows, report.seals, report.unsealed, seal_lag()) == (10, 3, 0, 0)
    assert seal() == []


CHANGES = {
    "at": datetime(2020, 1, 1, tzinfo=UTC),
    "request_id": "req-2",
    "user_id": uuid.UUID(int=1),
    "username": "王芳 ",
    "tool_key": "kb.search",
    "action": "deny",
    "request": {"limit": 1},
    "response_summary": {"ids": []},
    "outcome": "error",
    "meta": {},
}


@pytest.mark.parametrize("column", [f.name for f in AuditLog._meta.fields if not f.primary_key])
def test_first_changed_row_is_named_whichever_column_changed(column):
    ids = write_sealed(3, 3, 3)
    with unprotected_log():
        AuditLog.objects.filter(id__in=[ids[4], ids[7]]).update(**{column: CHANGES[column]})
    broken(f"Row {ids[4]} was changed")


@pytest.mark.parametrize("place", [0, 2, 4, 5])
def test_removed_row_is_named(place):
    ids = write_sealed(3, 3)
    with unprotected_log():
        AuditLog.objects.filter(id=ids[place]).delete()
    broken(f"Row {ids[place]} was removed")


@pytest.mark.parametrize("where", ["gap", "before the first"])
def test_row_inserted_among_sealed_ones_is_named(where):
    ids = write(3)
    with unprotected_log():
        AuditLog.objects.filter(id=ids[1]).delete()
    seal()
    assert verify().rows == 2
    forged = ids[1] if where == "gap" else -7
    AuditLog.objects.create(id=forged, action="call", outcome="ok")
    broken(f"Row {forged} was inserted")


@pytest.mark.parametrize("number", [1, 2])
def test_seal_removed_with_its_rows_is_found(number):
    ids = write_sealed(1, 1, 1)
    with unprotected_log():
        AuditLog.objects.filter(id=ids[number - 1]).delete()
        Seal.objects.filter(number=number).delete()
    broken(f"Seal {number} was removed")


@pytest.mark.parametrize("change", [{"marks": b"x"}, {"signature": "签"}, {"archived_row": 1}])
def test_changed_seal_is_found(change):
    write_sealed(1, 1, 1)
    with unprotected_log():
        Seal.objects.filter(number=2).update(**change)
    broken("Seal 2 was changed")


def test_newest_rows_deleted_with_their_seal_are_found_against_a_checkpoint():
    ids = write_sealed(2, 2)
    kept = latest_seal().checkpoint
    with unprotected_log():
        AuditLog.objects.filter(id__gt=ids[1]).delete()
        latest_seal().delete()
    assert verify().rows == 2
    broken(f"cut off.*after row {ids[1]} ", kept)
    write_sealed(1, 1)
    broken("Seal 2 differs from its checkpoint", kept)


def test_emptied_log_is_found_against_a_checkpoint():
    broken("cut off", f"1:{'0' * 64}")


def test_later_honest_seals_do_not_launder_a_rewritten_one(settings, caplog):
    ids = write_sealed(2, 2)
    rewrite_newest_seal(settings, ids[3])
    broken("Seals 2 to 2 .* not signed")
    write_sealed(1, 1)
    broken("Seals 2 to 2 .* not signed")
    assert "Audit seal 2 is not signed" in caplog.text


def test_forger_cannot_accept_their_own_checkpoint(settings):
    ids = write_sealed(2, 2)
    rewrite_newest_seal(settings, ids[3])
    key, settings.SECRET_KEY = settings.SECRET_KEY, "a guess"
    next_seal(latest_seal(), accept=[latest_seal().checkpoint]).save()
    settings.SECRET_KEY = key
    write_sealed(1)
    assert latest_seal().accepted == ""
    broken("Seals 2 to 3 .* not signed")


def test_old_key_can_be_dropped_once_the_new_one_has_sealed_even_an_idle_log(settings):
    ids = write_sealed(2, 2)
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "new", [settings.SECRET_KEY]
    assert verify().rows == 4
    assert (len(seal()), len(seal())) == (1, 0)
    settings.SECRET_KEY_FALLBACKS = []
    assert verify().rows == 4
    with unprotected_log():
        AuditLog.objects.filter(id=ids[0]).update(outcome="denied")
    broken(f"Row {ids[0]} was changed")


def test_key_dropped_too_soon_is_made_good_by_the_key_or_a_checkpoint(settings):
    write_sealed(2, 2)
    kept, old = latest_seal().checkpoint, settings.SECRET_KEY
    settings.SECRET_KEY = "new"
    write_sealed(1)
    broken("Seals 1 to 2 .* checkpoint of seal 2")
    assert verify([kept]).rows == 5
    settings.SECRET_KEY_FALLBACKS = [old]
    assert verify().rows == 5


def test_token_outlives_the_key(api, settings):
    api.token("ops1")
    settings.SECRET_KEY = "new"
    assert api.send("ops1", "GET", "/api/me").status_code == 200


@pytest.mark.parametrize("text", ["", "7", "0:" + "a" * 64, "1:" + "g" * 64])
def test_malformed_checkpoint_is_refused(text):
    with pytest.raises(InvalidParams, match="A checkpoint is"):
        verify([text])


@pytest.mark.parametrize(("microsecond", "shown"), [(0, "000"), (999_999, "999"), (50_000, "050")])
def test_hashed_form_is_the_same_on_every_database(microsecond, shown):
    numbers = [1e16, -1.5e20, 1e-7, -0.0, 1.0, 12.3, 2**63]
    AuditLog.objects.create(
        id=5,
        at=datetime(2026, 3, 1, 23, 59, 59, microsecond, UTC),
        user_id=AUTHOR.user_id,
        username="王芳",
        action="call",
        outcome="ok",
        request={"zz": numbers, "b": {"长": '"\n\\😀', "aaa": None}},
    )
    [(_, line)] = read_lines(AuditLog.objects.all())
    assert line.decode() == (
        f'{{"action":"call","at":"2026-03-01T23:59:59.{shown}Z","id":5,"meta":{{}},"outcome":"ok",'
        r'"request":{"b":{"aaa":null,"长":"\"\n\\😀"},"zz":[10000000000000000,'
        '-150000000000000000000,1e-7,0.0,1.0,12.3,9223372036854775808]},"request_id":"",'
        f'"response_summary":{{}},"tool_key":"","user_id":"{AUTHOR.user_id}","username":"王芳"}}'
    )


def test_seal_can_be_checked_from_an_export_as_the_manual_describes(settings):
    write_sealed(1)
    write(2)
    [made] = seal()
    lines = b"".join(stream(AuditLog.objects.all(), "jsonl")).splitlines()[1:]
    marks = b"".join(
        json.loads(x)["id"].to_bytes(8, "big") + sha256(x).digest()[:24] for x in lines
    )
    at = made.at.isoformat(timespec="milliseconds")
    previous = Seal.objects.get(number=1).digest
    statement = f"2 {at} {made.last_row} {sha256(marks).hexdigest()} {previous} 1 0 0"
    key = hmac.digest(settings.SECRET_KEY.encode(), b"enterprise-gateway audit seal", "sha256")
    signature = hmac.digest(key, statement.encode(), "sha256").hex()
    assert made.checkpoint == f"2:{sha256(f'{statement} {signature}'.encode()).hexdigest()}"


def test_log_verifies_after_a_dump_and_load():
    write(3, request={"top": 1e17, "q": "a\0b"})
    seal()
    kept = latest_seal().checkpoint
    dump = serializers.serialize("json", [*AuditLog.objects.all(), *Seal.objects.all()])
    with unprotected_log():
        AuditLog.objects.all().delete()
        Seal.objects.all().delete()
    for loaded in serializers.deserialize("json", dump):
        loaded.save()
    assert verify([kept]).rows == 3


def test_unreadable_row_does_not_stop_the_sealing():
    [pk] = write()
    with unprotected_log(), connection.cursor() as cursor:
        cursor.execute("""UPDATE audit_auditlog SET meta = '{"n": 1e999}'""")
    assert [one.last_row for one in seal()] == [pk]
    assert verify().rows == 1


def test_accepting_a_checkpoint_raises_no_alarm_but_sealing_past_a_lost_key_does(settings, caplog):
    def alarms():
        return sum(record.levelname == "ERROR" for record in caplog.records)

    write_sealed(2)
    settings.SECRET_KEY = "second"
    accept([latest_seal().checkpoint])
    write_sealed(1)
    assert alarms() == 0
    settings.SECRET_KEY = "third"
    write_sealed(1)
    assert alarms() == 1
