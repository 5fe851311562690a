"""Writing rows as the gateway does, and tampering with them as the database's owner could."""

from datetime import timedelta
from unittest.mock import patch

from django.utils import timezone

from audit.log import Author, Event, append
from audit.models import AuditLog
from audit.sealing import seal

AUTHOR = Author("rest", "req-1", "0b0e7a52-6a3c-4d0e-9d56-0c8f1f6d2a11", "王芳")


def write(count=1, action="call", author=AUTHOR, **values):
    """Append rows and return their ids."""
    append(*[Event(author, action, **values)] * count)
    return sorted(AuditLog.objects.values_list("id", flat=True)[:count])


def write_sealed(*counts):
    ids = []
    for count in counts:
        ids += write(count)
        seal()
    return ids


def days_ago(days):
    return patch("django.utils.timezone.now", return_value=timezone.now() - timedelta(days=days))
