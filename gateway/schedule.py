"""What `serve` and `demo` do by themselves, and how often."""

from gateway.jobs import Job

JOBS: list[Job] = []
