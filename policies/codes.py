"""Customer codes as admins are shown them. A code signs its holder in to the ticket system."""

from collections.abc import Callable, Collection
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from accounts.roles import SUPER_ADMIN
from policies.fields import pseudonym
from policies.scopes import USER_VARIABLES
from policies.scrub import HIDDEN


def shown_code(code: Any, roles: Collection[str] = ()) -> Any:
    """Only a super admin reads a code. For others, equal codes still look equal."""
    if code in (None, "") or SUPER_ADMIN in roles:
        return code
    return HIDDEN + pseudonym(str(code))


def is_masked(value: object) -> bool:
    return isinstance(value, str) and value.startswith(HIDDEN)


def meant_code(sent: Any, *stored: Any) -> Any:
    """What was sent, or for a masked value that came back, the stored code that it stands for."""
    if not is_masked(sent):
        return sent
    for code in stored:
        if sent == shown_code(code) or (sent == HIDDEN and code and len(stored) == 1):
            return code
    raise ValidationError(
        _("This masked customer code is not the one stored here. Give the real code.")
    )


def shown_scope(scope: Any, roles: Collection[str] = ()) -> Any:
    return _with_codes(
        scope, lambda code: code if code in USER_VARIABLES else shown_code(code, roles)
    )


def meant_scope(sent: Any, stored: Any) -> Any:
    codes: list[Any] = []
    _with_codes(stored, codes.append)
    return _with_codes(sent, lambda code: meant_code(code, *codes))


def _with_codes(scope: Any, convert: Callable[[Any], Any]) -> Any:
    if not isinstance(scope, dict) or "customer_id" not in scope:
        return scope
    codes = scope["customer_id"]
    converted = list(map(convert, codes)) if isinstance(codes, list) else convert(codes)
    return {**scope, "customer_id": converted}
