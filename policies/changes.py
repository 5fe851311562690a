"""The one block in which access changes: it locks, applies, validates, guards, audits, commits."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, connection, transaction
from django.db.models import ProtectedError
from django.utils.translation import gettext as _

from accounts.models import RoleAssignment, Token, User, new_session_salt
from audit.log import Author, Event, append
from audit.models import Outcome
from config.errors import Conflict, Forbidden, InvalidParams
from policies.fields import pseudonym
from policies.guard import Guard
from policies.journal import Diff, read_journal
from policies.models import IdentityMap, JournalRow, Revision
from policies.salespeople import pass_on_salespeople
from policies.scrub import HIDDEN, scrub
from tools.registry import registry

COMMAND_LINE = Author(route="command")

_SECRET = ("password", "digest", "session_salt")
_CUSTOMER_CODES = ("customer_id", "stated_customer")
_FREE_FORM = ("metadata",)
_IDS_PER_QUERY = 5_000


@dataclass
class Change:
    author: Author
    # What was written. Filled in when the block's body has ended.
    diffs: list[Diff] = field(default_factory=list)
    # Each runs once the guard has passed, while the new state can still be read.
    when_applied: list[Callable[["Change"], None]] = field(default_factory=list)


_running: ContextVar[Change | None] = ContextVar("change", default=None)


@contextmanager
def guarded_change(
    author: Author, *, preview: bool = False, own_tokens: bool = False
) -> Iterator[Change]:
    """Write with the ORM inside this block, in any way. A preview is the same block rolled back.

    It raises `InvalidParams`, `Conflict` or `Forbidden`, with nothing written. An author without
    a user id is the operator. `own_tokens` lets anyone make and revoke their own tokens.
    A block inside another is part of the outer one.
    """
    if running := _running.get():
        yield running
        return
    change = Change(author)
    reset = _running.set(change)
    try:
        with _as_gateway_errors(), transaction.atomic():
            Revision.objects.update(journaling=True)
            guard = Guard(author.user_id)
            yield change
            change.diffs = read_journal()
            if _follow_up(change):
                change.diffs = read_journal()
            _validate(change.diffs)
            guard.check(change.diffs, own_tokens=own_tokens)
            for step in change.when_applied:
                step(change)
            if preview:
                transaction.set_rollback(True)
            else:
                append(*(_event(author, diff) for diff in change.diffs))
                JournalRow.objects.all().delete()
                Revision.objects.update(journaling=False)
    except (Forbidden, Conflict) as refusal:
        if not preview and not connection.needs_rollback:
            tried = [_subject(diff) for diff in change.diffs[:20]]
            meta = {"reason": refusal.reason}
            append(Event(author, "change_refused", Outcome.DENIED, "", {"tried": tried}, meta=meta))
        raise
    finally:
        _running.reset(reset)


@contextmanager
def _as_gateway_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fields = error.message_dict if hasattr(error, "error_dict") else {}
        named = [f"{name}: {' '.join(texts)}" for name, texts in fields.items()]
        message = " ".join(named or error.messages).replace("__all__: ", "")
        raise InvalidParams(message, details=fields) from error
    except ProtectedError as error:
        message = _("People still hold this role. Take it from them first.")
        raise Conflict(message, reason="still_in_use") from error
    except IntegrityError as error:
        message = _("This repeats something that exists, or names something that does not.")
        raise Conflict(message, reason="integrity") from error


def _follow_up(change: Change) -> bool:
    """Write what follows from the change. Returns whether anything may have."""
    of = defaultdict(list)
    for diff in change.diffs:
        of[diff.model].append(diff)

    # So that reactivating somebody revives none of their old tokens or sessions.
    ended = [
        d.pk
        for d in of[User]
        if d.before and d.after and d.before["is_active"] > d.after["is_active"]
    ]
    for part in _parts(ended):
        Token.objects.filter(user__in=part).delete()
        User.objects.filter(pk__in=part).update(session_salt=new_session_salt())

    given = [d.pk for d in of[RoleAssignment] if d.before is None and change.author.user_id]
    for part in _parts(given):
        RoleAssignment.objects.filter(pk__in=part).update(granted_by=change.author.user_id)

    for system, entity in registry().entities():
        theirs = [
            diff
            for diff in of[IdentityMap]
            if system in diff.values("source_system") and entity.name in diff.values("entity_type")
        ]
        for part in _parts(theirs):
            written = IdentityMap.objects.filter(pk__in=[diff.pk for diff in part])
            codes = chain.from_iterable(diff.values("match_customer") for diff in part)
            pass_on_salespeople(entity, written, codes)
    return bool(ended or given or of[IdentityMap])


def _parts(items: list[Any]) -> Iterator[list[Any]]:
    for start in range(0, len(items), _IDS_PER_QUERY):
        yield items[start : start + _IDS_PER_QUERY]


def _validate(diffs: list[Diff]) -> None:
    """Forms validate too, but fixtures, imports and bulk writes would not."""
    for diff in diffs:
        if diff.after is None:
            continue
        fields = diff.model._meta.concrete_fields
        row = diff.model(
            **{
                f.attname: diff.after[f.attname]
                for f in fields
                if f.attname in diff.after and not f.generated
            }
        )
        row._state.adding = diff.before is None
        changed = diff.changed
        skipped = [
            f.name
            for f in fields
            if f.is_relation or not f.editable or (diff.before and f.attname not in changed)
        ]
        row.clean_fields(exclude=skipped)
        row.clean()


def _subject(diff: Diff) -> dict[str, Any]:
    return {"model": diff.model._meta.model_name, "id": str(diff.pk), "operation": diff.operation}


def _event(author: Author, diff: Diff) -> Event:
    before, after = (side and _redacted(side) for side in (diff.before, diff.after))
    changed = sorted(name for name in diff.changed if not name.startswith("match_"))
    return Event(
        author,
        "change",
        request=_subject(diff),
        response_summary={"ids": sorted(diff.values("source_entity_id")) or [str(diff.pk)]},
        meta={"before": before, "after": after, "changed": changed},
    )


def _redacted(value: Any, name: str = "") -> Any:
    """The value without secrets. A customer code becomes a pseudonym, so that changes show."""
    if name in _SECRET:
        return HIDDEN
    if isinstance(value, list):
        return [_redacted(item, name) for item in value]
    if value and (name in _FREE_FORM or (name in _CUSTOMER_CODES and str(value)[0] != "$")):
        return f"{HIDDEN}{pseudonym(value)}"
    if isinstance(value, dict):
        return {k: _redacted(v, k) for k, v in value.items() if not k.startswith("match_")}
    return scrub(value) if isinstance(value, str) else value
