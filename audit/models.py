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
        ]

    def __str__(self) -> str:
        return f"#{self.pk} {self.action}"
