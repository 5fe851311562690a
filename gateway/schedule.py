"""What `serve` and `demo` do by themselves, and how often."""

from gateway.jobs import Job
from gateway.runs.sweep import sweep_runs
from policies.sync import sync_due

JOBS = [
    Job("sync", sync_due, pause_seconds=2),
    Job("runs", sweep_runs, pause_seconds=30),
]
