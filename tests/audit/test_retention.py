import gzip

import orjson
import pytest
from django.db import IntegrityError, transaction

from audit.archives import Archives
from audit.chain import next_seal
from audit.export import stream
from audit.models import AuditLog, Seal
from audit.retention import apply_retention
from audit.sealing import latest_seal, seal
from audit.verification import BrokenLog, accept, verify
from config.errors import InvalidParams
from tests.audit.entries import days_ago, write_sealed
from tests.flushing import unprotected_log


@pytest.fixture
def archives(settings, tmp_path):
    settings.AUDIT_RETENTION_DAYS, settings.AUDIT_ARCHIVE_DIR = 30, str(tmp_path / "old")
    return Archives(tmp_path / "old")


@pytest.fixture
def old(db):
    """Six expired rows under three seals, before two that are not."""
    with days_ago(31):
        ids = write_sealed(2, 2, 2)
    with days_ago(29):
        write_sealed(2)
    return ids


def test_retention_is_off_by_default(old):
    assert apply_retention() == 0
    assert verify().rows == 8


def test_expired_rows_move_to_archives_and_both_parts_verify(old, archives, monkeypatch):
    monkeypatch.setattr("audit.retention.ROWS_PER_ARCHIVE", 4)
    exported = b"".join(stream(AuditLog.objects.filter(id__in=old), "jsonl")).splitlines()
    first, _, third, fourth = (one.checkpoint for one in Seal.objects.order_by("number"))
    assert (apply_retention(), apply_retention()) == (6, 0)
    lines = b"".join(gzip.decompress(path.read_bytes()) for path in archives.paths()).splitlines()
    assert [line for line in lines if "seal" not in orjson.loads(line)] == exported
    noted = AuditLog.objects.filter(action="archive").order_by("id")
    assert [row.meta["file"] for row in noted] == [path.name for path in archives.paths()]
    seal()
    assert verify([third, fourth]).rows == 2 + 2
    assert verify([first], archives=archives).rows == 8 + 2
    with pytest.raises(InvalidParams, match="has been archived"):
        verify([first])
    with pytest.raises(IntegrityError), transaction.atomic():
        AuditLog.objects.last().delete()


def test_log_goes_on_after_every_row_has_expired(db, archives):
    with days_ago(31):
        write_sealed(3)
    assert apply_retention() == 3
    write_sealed(1)
    assert verify(archives=archives).rows == 5


def test_nothing_is_removed_if_the_archive_cannot_be_written(old, archives):
    archives.folder.write_text("a file is in the way")
    with pytest.raises(FileExistsError):
        apply_retention()
    assert verify().rows == 8


def test_run_that_died_after_writing_its_archive_is_repeated_safely(old, archives, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("audit.retention.ROWS_PER_ARCHIVE", 2)
        patch.setattr("audit.retention.append", lambda event: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            apply_retention()
    assert verify(archives=archives).rows == 8
    assert apply_retention() == 6
    assert verify(archives=archives).rows == 8


def test_evidence_of_tampering_is_not_archived_away(old, archives):
    with unprotected_log():
        AuditLog.objects.filter(id=old[3]).update(username="nobody")
    with pytest.raises(BrokenLog, match=f"Row {old[3]} was changed"):
        apply_retention()
    assert (AuditLog.objects.count(), list(archives.folder.iterdir())) == (8, [])


def test_removal_posing_as_retention_is_found(old, settings):
    key, settings.SECRET_KEY = settings.SECRET_KEY, "a guess"
    next_seal(latest_seal(), archived=Seal.objects.get(number=3)).save()
    settings.SECRET_KEY = key
    AuditLog.objects.filter(id__in=old).delete()
    Seal.objects.filter(number__lte=3).delete()
    write_sealed(1)
    with pytest.raises(BrokenLog, match="Seals 5 to 5"):
        verify()


def test_row_inserted_with_an_archived_id_is_found(old, archives):
    apply_retention()
    AuditLog.objects.create(id=old[0], action="call", outcome="ok")
    with pytest.raises(BrokenLog, match=f"Row {old[0]} was inserted"):
        verify()


def test_seals_of_a_dropped_key_are_archived_only_if_vouched_for(old, archives, settings):
    key, settings.SECRET_KEY = settings.SECRET_KEY, "new"
    with pytest.raises(BrokenLog, match="not signed"):
        apply_retention()
    settings.SECRET_KEY_FALLBACKS = [key]
    seal()
    settings.SECRET_KEY_FALLBACKS = []
    assert apply_retention() == 6
    assert verify(archives=archives).rows == 8


def test_accepted_checkpoint_stands_for_a_lost_key_through_later_rotations(old, archives, settings):
    kept = latest_seal().checkpoint
    settings.SECRET_KEY = "second"
    write_sealed(1)
    with pytest.raises(BrokenLog, match="differs from its checkpoint"):
        accept([f"4:{'0' * 64}"])
    accept([kept])
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "third", ["second"]
    seal()
    settings.SECRET_KEY_FALLBACKS = []
    assert verify().rows == 10
    assert apply_retention() == 6
    assert verify(archives=archives).rows == 10


def test_changed_or_torn_archive_is_found(old, archives):
    apply_retention()
    [path] = archives.paths()
    packed = path.read_bytes()
    path.write_bytes(gzip.compress(gzip.decompress(packed).replace(b"req-1", b"req-2", 1)))
    with pytest.raises(BrokenLog, match=f"Row {old[0]} was changed"):
        verify(archives=archives)
    path.write_bytes(packed[:-30])
    with pytest.raises(BrokenLog, match="cannot be read"):
        verify(archives=archives)


def test_retention_during_a_verification_raises_no_alarm(old, archives, monkeypatch):
    monkeypatch.setattr("audit.rows.ROWS_PER_PAGE", 1)
    assert verify(progress=lambda rows: apply_retention()).rows == 2
