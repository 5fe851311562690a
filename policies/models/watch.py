"""The two tables that database triggers keep. See `policies.triggers`."""

from django.db import models


class Revision(models.Model):
    """One row. Its numbers are drawn afresh, so a rollback or a restore never repeats one."""

    rules = models.BigIntegerField(default=0)
    map = models.BigIntegerField(default=0)
    # True only inside the transaction of a guarded change.
    journaling = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.rules}/{self.map}"


class JournalRow(models.Model):
    """A row that the running guarded change has written. None outlives that change."""

    table_name = models.TextField()
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)

    def __str__(self) -> str:
        return self.table_name
