"""The one block in which access changes: it locks, applies, validates, guards, audits, commits."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import chain

from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, connection, transaction
from django.db.models import ProtectedError
from django.utils.translation import gettext as _

from accounts.models import RoleAssignment, Token, User, new_session_salt
from audit.log import Author, append
from config.errors import Conflict, Forbidden, InvalidParams, Unavailable
from policies.batches import in_batches
from policies.guard import Guard
from policies.history import change_event, refusal_event
from policies.journal import Diff, Journal
from policies.models import IdentityMap, JournalRow, Revision
from policies.salespeople import pass_on_salespeople
from policies.turns import writing_access
from policies.validation import validate
from tools.registry import registry

COMMAND_LINE = Author(route="command")

_IDS_PER_QUERY = 5_000


@dataclass
class Change:
    author: Author
    preview: bool = False
    # What was written. Filled in when the block's body has ended.
    diffs: list[Diff] = field(default_factory=list)
    # Each runs once the guard has passed, while the new state can still be read.
    when_applied: list[Callable[["Change"], None]] = field(default_factory=list)
    # If the change was refused because of one row, that row.
    culprit: Diff | None = None

    def each_diff(self) -> Iterator[Diff]:
        """Goes through the diffs, and leaves the one at which a check raises as the culprit."""
        for diff in self.diffs:
            self.culprit = diff
            yield diff
        self.culprit = None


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
        if preview and not running.preview:
            raise RuntimeError("a preview inside a real change would be saved with it")
        with transaction.atomic():
            yield running
        return
    change, journal = Change(author, preview), Journal()
    reset = _running.set(change)
    try:
        with as_gateway_errors(), writing_access():
            if not Revision.objects.update(journaling=True):
                raise Unavailable(reason="no revision: run migrate")
            guard = Guard(author.user_id)
            yield change
            change.diffs = journal.read()
            if _follow_up(change):
                change.diffs = journal.read()
            validate(change.each_diff)
            guard.check(change.each_diff, own_tokens=own_tokens)
            for step in change.when_applied:
                step(change)
            if preview:
                transaction.set_rollback(True)
            else:
                for part in in_batches(change.diffs, _IDS_PER_QUERY):
                    append(*(change_event(author, diff) for diff in part))
                JournalRow.objects.all().delete()
                Revision.objects.update(journaling=False)
    except (Forbidden, Conflict) as refusal:
        if not preview and not connection.needs_rollback:
            tried = [change.culprit] if change.culprit else change.diffs
            append(refusal_event(author, refusal, tried))
        raise
    finally:
        _running.reset(reset)


@contextmanager
def as_gateway_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fields = error.message_dict if hasattr(error, "error_dict") else {}
        named = [f"{name}: {' '.join(texts)}" for name, texts in fields.items()]
        message = " ".join(named or error.messages).replace("__all__: ", "")
        raise InvalidParams(message, details=fields) from error
    except DataError as error:
        raise InvalidParams(_("A value is too long, or holds a NUL character.")) from error
    except OverflowError as error:
        raise InvalidParams(_("A number or a date is out of range.")) from error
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
    for part in in_batches(ended, _IDS_PER_QUERY):
        Token.objects.filter(user__in=part).delete()
        User.objects.filter(pk__in=part).update(session_salt=new_session_salt())

    renewed = [d for d in of[RoleAssignment] if d.after and d.changed - {"granted_by_id"}]
    given = [diff.pk for diff in renewed if change.author.user_id]
    for part in in_batches(given, _IDS_PER_QUERY):
        RoleAssignment.objects.filter(pk__in=part).update(granted_by=change.author.user_id)

    for system, entity in registry().entities():
        theirs = [
            diff
            for diff in of[IdentityMap]
            if system in diff.values("source_system") and entity.name in diff.values("entity_type")
        ]
        for part in in_batches(theirs, _IDS_PER_QUERY):
            written = IdentityMap.objects.filter(pk__in=[diff.pk for diff in part])
            codes = chain.from_iterable(diff.values("match_customer") for diff in part)
            pass_on_salespeople(entity, written, codes)
    return bool(ended or given or of[IdentityMap])
