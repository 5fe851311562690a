"""Stops calls to a system that keeps failing, and tries it again now and then."""

import threading
import time

FAILURES_TO_OPEN = 5
PAUSE_SECONDS = 5.0


class Breaker:
    def __init__(self) -> None:
        self._failures = 0
        self._next_try = 0.0
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        return self._failures >= FAILURES_TO_OPEN

    def admits(self) -> bool:
        """While open, one call in each pause goes through as a probe."""
        if not self.is_open:
            return True
        with self._lock:
            if time.monotonic() < self._next_try:
                return False
            self._next_try = time.monotonic() + PAUSE_SECONDS
            return True

    def record(self, *, healthy: bool) -> None:
        with self._lock:
            self._failures = 0 if healthy else self._failures + 1
            self._next_try = time.monotonic() + PAUSE_SECONDS
