"""The log: one JSON object a line on standard error, with nothing that a caller sent."""

import logging
import os
import re
import select
import sys
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

import orjson

request_id: ContextVar[str] = ContextVar("request_id", default="")

OWN_PACKAGES = ("accounts", "audit", "config", "gateway", "policies", "tools")
FRAMES = 12
_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_PLACEHOLDER = re.compile(r"%(\(\w+\))?[-.\d]*[a-z]")


def _line(at: float, level: str, logger: str, message: str, fields: dict[str, Any]) -> bytes:
    head = {"time": datetime.fromtimestamp(at, UTC), "level": level, "logger": logger}
    return orjson.dumps(head | {"message": message} | fields, str, orjson.OPT_UTC_Z)


class JsonFormatter(logging.Formatter):
    """An exception's text and a library's arguments may repeat a request, so neither is kept."""

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, Any] = {"request_id": request_id.get()} if request_id.get() else {}
        if record.name.partition(".")[0] in OWN_PACKAGES:
            message = record.getMessage()
            fields |= {k: v for k, v in vars(record).items() if k not in _STANDARD_ATTRIBUTES}
        elif record.name.startswith("django.security"):
            message = "A suspicious request was refused."
        else:
            wording = record.msg if isinstance(record.msg, str) else type(record.msg).__name__
            message = _PLACEHOLDER.sub("…", wording.partition("\n")[0])
        if record.exc_info and (error := record.exc_info[1]):
            fields |= {"error": type(error).__name__, "at": places_of(error, FRAMES)}
        message = message.encode(errors="replace").decode()
        return _line(record.created, record.levelname, record.name, message, fields).decode()


def places_of(error: BaseException, count: int) -> list[str]:
    """Where an exception was raised, innermost first."""
    frames = list(traceback.walk_tb(error.__traceback__))[-count:]
    return [f"{Path(frame.f_code.co_filename).name}:{line}" for frame, line in reversed(frames)]


def log_uncaught_exceptions() -> None:
    """Python's own report of a thread's exception would hold its text."""

    def report(failure: threading.ExceptHookArgs) -> None:
        logging.getLogger(__name__).error("A thread failed.", exc_info=failure.exc_value)

    threading.excepthook = report


class BatchedLog:
    """For a line on every request: `logging` costs several times more, and waits for its reader.

    If the reader stalls, the oldest lines are lost. The audit log is the record.
    """

    PAUSE_SECONDS = 0.1

    def __init__(self, logger: str, message: str) -> None:
        self._names = ("INFO", logger, message)
        self._waiting: deque[tuple[float, dict[str, Any]]] = deque(maxlen=10_000)
        threading.Thread(target=self._keep_flushing, name="log", daemon=True).start()
        # A forked worker runs no `atexit` function.
        Finalize(None, self.flush, exitpriority=0)

    def add(self, fields: dict[str, Any]) -> None:
        self._waiting.append((time.time(), fields))

    def flush(self) -> None:
        chunk = b""
        with suppress(IndexError):
            while True:
                at, fields = self._waiting.popleft()
                line = _line(at, *self._names, fields) + b"\n"
                # A longer write to a pipe could be mixed with another worker's.
                if len(chunk) + len(line) > select.PIPE_BUF:
                    self._write(chunk)
                    chunk = b""
                chunk += line
        self._write(chunk)

    def _write(self, chunk: bytes) -> None:
        if chunk:
            with suppress(OSError):
                os.write(sys.stderr.fileno(), chunk)

    def _keep_flushing(self) -> None:
        while True:
            time.sleep(self.PAUSE_SECONDS)
            self.flush()
