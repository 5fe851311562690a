"""What one call leaves in the audit log."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from audit.log import Author, Event, append
from audit.models import Outcome
from config.errors import GatewayError, OutcomeUnknown
from gateway.faults import as_gateway_error
from gateway.rate import OverLimit
from policies.scrub import scrub, scrub_all
from tools.arguments import Arguments
from tools.http import Upstream
from tools.registry import TOOL_KEY, registry
from tools.shapes import Tool

MAX_UNDECLARED_NAMES = 50
MAX_MISSING_IDS = 1000

# The metrics and tracing of a worker, which hear of each call as it ends.
call_observers: list[Callable[["Trail", GatewayError | None], None]] = []


@dataclass(slots=True)
class Trail:
    author: Author
    tool_key: str
    meta: dict[str, Any] = field(default_factory=dict)
    request: dict[str, Any] = field(default_factory=dict)
    upstream: Upstream | None = None
    rules: set[str] = field(default_factory=set)
    # The mapped records that were disclosed or acted on, and the rows under them.
    ids: list[str] = field(default_factory=list)
    child_ids: list[Any] = field(default_factory=list)
    missing_ids: list[str] = field(default_factory=list)
    filtered_count: int = 0
    masked_fields: list[str] = field(default_factory=list)
    undeclared_fields: set[str] = field(default_factory=set)
    row_count: int = 0
    started: float = field(default_factory=time.perf_counter)

    @property
    def known_key(self) -> str:
        """The key as a label, which a caller must not be able to invent."""
        return self.tool_key if self.tool_key in registry().tools else "unknown"

    def note_arguments(self, tool: Tool, arguments: Arguments) -> None:
        described = tool.input_schema["properties"]
        given = arguments.model_dump(mode="json", exclude_unset=True)
        self.request = {name: _audited(described[name], value) for name, value in given.items()}

    def announce_write(self) -> None:
        append(
            Event(
                self.author,
                "write",
                Outcome.OK,
                self.tool_key,
                self.request,
                {"ids": self.ids},
                self.meta,
            )
        )

    def commit(self, error: GatewayError | None) -> None:
        if isinstance(error, OverLimit):
            if not error.deserves_a_row:
                return
            self.meta["refusals_in_window"] = error.refusals
        summary: dict[str, Any] = {
            "row_count": self.row_count,
            "filtered_count": self.filtered_count,
            "dropped_count": len(self.missing_ids),
            "masked_fields": self.masked_fields,
            "ids": self.ids,
        }
        if self.child_ids:
            summary["child_ids"] = self.child_ids
        if self.undeclared_fields:
            names = sorted(self.undeclared_fields)[:MAX_UNDECLARED_NAMES]
            summary["undeclared_fields"] = scrub_all([name[:100] for name in names])
        meta = {**self.meta, "rules": sorted(self.rules)}
        meta["ms"] = round((time.perf_counter() - self.started) * 1000, 1)
        if error:
            meta.update(code=error.code, reason=error.reason)
        outcome = outcome_of(error)
        action = "deny" if outcome is Outcome.DENIED else "call"
        events = [Event(self.author, action, outcome, self.tool_key, self.request, summary, meta)]
        if self.missing_ids:
            ids = {"ids": list(dict.fromkeys(self.missing_ids))[:MAX_MISSING_IDS]}
            missing = Event(self.author, "missing_identity_map", Outcome.DENIED, self.tool_key)
            missing.response_summary, missing.meta = ids, self.meta
            events.insert(0, missing)
        append(*events)


def outcome_of(error: GatewayError | None) -> Outcome:
    if error is None:
        return Outcome.OK
    return Outcome.DENIED if error.is_refusal else Outcome.ERROR


@contextmanager
def audited(author: Author, key: str) -> Iterator[Trail]:
    """Nothing leaves this block, neither an answer nor an error, before its row is committed."""
    trail = Trail(author, key if len(key) <= 100 and TOOL_KEY.fullmatch(key) else "")
    error = None
    try:
        yield trail
    except Exception as raised:
        error = as_gateway_error(raised)
    try:
        trail.commit(error)
    except Exception as raised:
        error = as_gateway_error(raised)
    if error and _may_have_written(trail, error):
        error = OutcomeUnknown(reason=error.reason)
    for observe in call_observers:
        observe(trail, error)
    if error:
        raise error


def _may_have_written(trail: Trail, error: GatewayError) -> bool:
    is_ours = error.code in ("internal_error", "unavailable") and error.reason != "HTTP 429"
    return is_ours and trail.upstream is not None and trail.upstream.has_written


def _audited(schema: Mapping[str, Any], value: Any) -> Any:
    """Numbers, choices, dates and ids are kept. Of free text, only the length is."""
    if isinstance(value, str) and len(value) <= 100:
        options = schema.get("anyOf", [schema])
        if all(option.keys() & {"enum", "const", "format", "pattern"} for option in options):
            return scrub(value)
    return {"length": len(value)} if isinstance(value, str | list | dict) else value
