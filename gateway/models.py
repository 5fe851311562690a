from django.db import models


class Lease(models.Model):
    """Which replica runs the periodic jobs, and until when by the database's clock."""

    name = models.CharField(primary_key=True, max_length=50)
    holder = models.CharField(max_length=100)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.name}: {self.holder}"
