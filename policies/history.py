"""What a change leaves in the audit log: each row before and after, without its secrets."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from audit.log import Author, Event
from audit.models import Outcome
from config.errors import GatewayError
from policies.codes import shown_code
from policies.fields import pseudonym
from policies.journal import Diff
from policies.scopes import USER_VARIABLES
from policies.scrub import HIDDEN, scrub

MOST_TRIED = 20

_SECRET = ("password", "digest", "session_salt")
_CUSTOMER_CODES = ("customer_id", "stated_customer")


def change_event(author: Author, diff: Diff) -> Event:
    before, after = (side and _redacted(side) for side in (diff.before, diff.after))
    changed = sorted(name for name in diff.changed if not name.startswith("match_"))
    # With the user and the role, so that their history shows their assignments and rules.
    ids = sorted(diff.values("source_entity_id")) or [str(diff.pk)]
    ids += sorted(map(str, diff.values("user_id") | diff.values("role_id")))
    return Event(
        author,
        "change",
        request=_subject(diff),
        response_summary={"ids": ids},
        meta={"before": before, "after": after, "changed": changed},
    )


def refusal_event(author: Author, refusal: GatewayError, diffs: Sequence[Diff]) -> Event:
    tried = {"tried": [_subject(diff) for diff in diffs[:MOST_TRIED]]}
    meta = {"code": refusal.code, "reason": refusal.reason}
    return Event(author, "change_refused", Outcome.DENIED, request=tried, meta=meta)


def _subject(diff: Diff) -> dict[str, Any]:
    return {"model": diff.model._meta.model_name, "id": str(diff.pk), "operation": diff.operation}


def _redacted(value: Any, name: str = "") -> Any:
    """A customer code, and metadata, become pseudonyms, so that a change to them shows."""
    if name in _SECRET:
        return HIDDEN
    if name == "metadata":
        return HIDDEN + pseudonym(value)
    if isinstance(value, list):
        return [_redacted(item, name) for item in value]
    if isinstance(value, dict):
        return {
            key: item and _redacted(item, key)
            for key, item in value.items()
            if not key.startswith("match_")
        }
    if name in _CUSTOMER_CODES and value not in USER_VARIABLES:
        return shown_code(value)
    return _scrubbed(value) if isinstance(value, str) else value


# The rows of an import repeat most of their values.
_scrubbed = lru_cache(4096)(scrub)
