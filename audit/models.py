from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Outcome(models.TextChoices):
    OK = "ok", _("ok")
    DENIED = "denied", _("denied")
    ERROR = "error", _("error")


class AuditLog(models.Model):
    """One event. It names people and tools as text, so that it outlives them."""

    at = models.DateTimeField(_("time"), default=timezone.now)
    request_id = models.CharField(_("request id"), max_length=64, blank=True)
    user_id = models.UUIDField(_("user id"), null=True, blank=True)
    username = models.CharField(_("username"), max_length=150, blank=True)
    tool_key = models.CharField(_("tool"), max_length=100, blank=True)
    action = models.CharField(_("action"), max_length=40)
    request = models.JSONField(_("request"), default=dict, blank=True)
    response_summary = models.JSONField(_("response summary"), default=dict, blank=True)
    outcome = models.CharField(_("outcome"), max_length=10, choices=Outcome)
    meta = models.JSONField(_("details"), default=dict, blank=True)

    class Meta:
        verbose_name = _("audit row")
        verbose_name_plural = _("audit log")
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["request_id"], name="audit_request"),
            models.Index(fields=["username", "id"], name="audit_user"),
            models.Index(fields=["tool_key", "id"], name="audit_tool"),
            models.Index(fields=["at"], name="audit_time"),
            # An answered call, which is nearly every row, is in neither of these.
            models.Index(
                fields=["action", "id"], name="audit_action", condition=~models.Q(action="call")
            ),
            models.Index(
                fields=["outcome", "id"], name="audit_outcome", condition=~models.Q(outcome="ok")
            ),
        ]

    def __str__(self) -> str:
        return f"#{self.pk} {self.action}"


class Seal(models.Model):
    """A link of the chain. It covers every id after the previous seal's, up to `last_row`."""

    number = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField()
    last_row = models.BigIntegerField()
    # Each covered row's id and hash, so that verification can name the row that differs.
    marks = models.BinaryField()
    previous = models.CharField(max_length=64, blank=True)
    # Whether the previous seal's signature was good when this one was made.
    vouches = models.BooleanField()
    # The last seal and row that retention has archived. Only these may be deleted.
    archived_seal = models.BigIntegerField()
    archived_row = models.BigIntegerField()
    # Checkpoints that the operator has accepted in place of a key that is gone, between spaces.
    accepted = models.TextField(blank=True, default="")
    signature = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="audit_newest_seal_stays",
                condition=models.Q(archived_seal__lt=models.F("number")),
            )
        ]

    def __str__(self) -> str:
        return f"seal {self.number}"

    @property
    def checkpoint(self) -> str:
        return f"{self.number}:{self.digest}"


class Chapter(models.Model):
    """A summary of a fixed span of sealed ids. It makes reading quick, and is not evidence."""

    number = models.BigIntegerField(primary_key=True)
    earliest = models.DateTimeField()
    latest = models.DateTimeField()
    tallies = models.JSONField()
    sightings = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"chapter {self.number}"


class Posting(models.Model):
    """Which rows of a chapter mention the terms that hash to one bucket."""

    bucket = models.SmallIntegerField()
    chapter = models.BigIntegerField()
    entries = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["bucket", "chapter"], name="audit_bucket")]

    def __str__(self) -> str:
        return f"bucket {self.bucket} of chapter {self.chapter}"
