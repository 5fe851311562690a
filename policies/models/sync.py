from django.db import models


class SyncState(models.Model):
    """How far one system's sync has got. It is apart from `System`, whose changes are rules."""

    system = models.CharField(primary_key=True, max_length=50)
    requested_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    # Null while a sync runs.
    finished_at = models.DateTimeField(null=True)
    records_seen = models.PositiveIntegerField(default=0)
    records_total = models.PositiveIntegerField(null=True)
    error = models.TextField(blank=True)

    # The running sync renews this. Once it has passed, another may take over.
    held_until = models.DateTimeField(null=True)
    # When the last complete sync began, and the last that read everything.
    covered_until = models.DateTimeField(null=True)
    read_whole_at = models.DateTimeField(null=True)
    # Where an unfinished sync goes on from, and the entries that it has seen.
    checkpoint = models.JSONField(null=True)
    seen = models.BinaryField(default=b"")

    def __str__(self) -> str:
        return self.system
