import uuid
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

MAX_STEPS = 20
PLAN_LIFETIME = timedelta(minutes=30)


class RunState(models.TextChoices):
    PLAN_READY = "plan_ready", _("Waiting for you")
    BLOCKED = "blocked", _("Blocked")
    EXECUTING = "executing", _("Running")
    COMPLETED = "completed", _("Completed")
    PARTIAL = "partial", _("Partly done")
    FAILED = "failed", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")


class StepState(models.TextChoices):
    PENDING = "pending", _("Not started")
    RUNNING = "running", _("Running")
    COMPLETED = "completed", _("Completed")
    FAILED = "failed", _("Failed")
    UNKNOWN = "unknown", _("Outcome unknown")
    SKIPPED = "skipped", _("Not run")


class Origin(models.TextChoices):
    TEXT = "text", _("a typed request")
    ACTIONS = "actions", _("a list of actions")
    CALL = "call", _("a tool call")


OPEN_STATES = (RunState.PLAN_READY, RunState.EXECUTING)


class Run(models.Model):
    """A stored plan, and what became of it. Reach it only inside `isolation.owned_by`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # No foreign key: deleting a user would have to read rows that row-level security hides.
    owner_id = models.UUIDField()
    state = models.CharField(max_length=12, choices=RunState, default=RunState.PLAN_READY)
    reason = models.TextField(blank=True)
    origin = models.CharField(max_length=10, choices=Origin)
    route = models.CharField(max_length=40)
    credential = models.TextField(blank=True)
    request = models.TextField(blank=True)
    search_text = models.TextField(blank=True)
    key_digest = models.CharField(max_length=64, blank=True)
    request_digest = models.CharField(max_length=64)
    is_confirmed = models.BooleanField(default=False)
    # Whether its results and its key have been forgotten.
    is_pruned = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    # When a waiting plan expires, or when the lease of an executing run ends.
    due_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["owner_id", "-created_at"], name="run_of_owner"),
            models.Index(fields=["due_at"], name="run_due"),
            models.Index(fields=["is_pruned", "finished_at"], name="run_finished"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["owner_id", "key_digest"],
                condition=~models.Q(key_digest=""),
                name="run_key_used_once",
            )
        ]

    def __str__(self) -> str:
        return str(self.id)

    def get_absolute_url(self) -> str:
        return reverse("runs:run", args=[self.id])

    @property
    def approval_url(self) -> str:
        return f"{settings.PUBLIC_URL}{self.get_absolute_url()}"


class Step(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, "steps", db_index=False)
    number = models.PositiveSmallIntegerField()
    tool = models.CharField(max_length=100)
    is_read = models.BooleanField()
    requires_confirmation = models.BooleanField()
    # The arguments as they were given, which is the form that a grant's constraints judge.
    given = models.JSONField()
    # What they came to at planning. The step runs only if they come to the same again.
    params = models.JSONField()
    pins = models.JSONField(default=dict)
    # The number that people quote for the record acted on, if the owner may see it.
    record = models.CharField(max_length=255, blank=True)
    state = models.CharField(max_length=10, choices=StepState, default=StepState.PENDING)
    error = models.JSONField(null=True)
    # JSON as text: PostgreSQL's own type refuses a NUL and reorders keys.
    result = models.TextField(blank=True)
    # What the result was decided on, so that the decision can be made again.
    basis = models.JSONField(default=dict)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="step_numbered_once")]

    def __str__(self) -> str:
        return f"{self.number}. {self.tool}"
