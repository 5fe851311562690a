"""What `serve` and `demo` do by themselves, and how often."""

from functools import partial

from django.core.management import call_command

from audit.retention import apply_retention
from audit.sealing import seal
from gateway.jobs import Job
from gateway.runs.sweep import sweep_runs
from policies.sync import sync_due

JOBS = [
    Job("sync", sync_due, pause_seconds=2),
    Job("runs", sweep_runs, pause_seconds=30),
    Job("seal", seal, pause_seconds=3),
    Job("retention", apply_retention, pause_seconds=3600),
    Job("sessions", partial(call_command, "clearsessions"), pause_seconds=3600),
]
