"""How long audit rows are kept, and where they go afterwards."""

from django.core.exceptions import ImproperlyConfigured

from config.settings.environment import text, whole_number

AUDIT_RETENTION_DAYS = whole_number("AUDIT_RETENTION_DAYS", 0, most=36_500)
AUDIT_ARCHIVE_DIR = text("AUDIT_ARCHIVE_DIR")

# DATA_DIR is no default for it: a replica's own disk may go when the replica does.
if AUDIT_RETENTION_DAYS and not AUDIT_ARCHIVE_DIR:
    raise ImproperlyConfigured(
        "AUDIT_RETENTION_DAYS needs AUDIT_ARCHIVE_DIR, a folder on storage that lasts."
    )
