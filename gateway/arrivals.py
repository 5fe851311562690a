"""People arriving: the user behind a verified identity, and the audit of sign-ins."""

import re
import secrets
import unicodedata

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from accounts.models import User, username_key, usernames_by_key
from accounts.signin.verifier import Identity
from audit.log import Author, Event, append
from audit.models import Outcome
from gateway.edge import request_id
from policies.changes import guarded_change


def audit_sign_in(route: str, credential: str, user: User | None, *, refused: str = "") -> None:
    user_id, username = (str(user.pk), user.username) if user else (None, "")
    author = Author(route, request_id.get(), user_id, username, credential)
    outcome, meta = (Outcome.DENIED, {"reason": refused}) if refused else (Outcome.OK, {})
    append(Event(author, "sign_in", outcome, meta=meta))


def credential_of(identity: Identity) -> str:
    return f"oidc:{identity.client}"


def user_for(identity: Identity, route: str) -> User:
    """The user with this `sub`. A first arrival makes one, with no roles."""
    theirs = User.objects.filter(casdoor_sub=identity.sub)
    if user := theirs.first():
        return user
    with guarded_change(_author(identity, route)):
        # A chat's first requests come together, and only one of them had the lock first.
        return theirs.first() or User.objects.create(
            casdoor_sub=identity.sub,
            username=_free_username(identity.login_name),
            **_labels(identity),
        )


def label_if_nameless(user: User, identity: Identity, route: str) -> None:
    """The access token with which they first came may have named nobody."""
    labels = _labels(identity)
    if not (user.display_name or user.email) and any(labels.values()):
        with guarded_change(_author(identity, route)):
            User.objects.filter(pk=user.pk, display_name="", email="").update(**labels)


def _author(identity: Identity, route: str) -> Author:
    return Author(route, request_id.get(), credential=credential_of(identity))


def _labels(identity: Identity) -> dict[str, str]:
    return {
        "display_name": "".join(filter(str.isprintable, identity.display_name))[:200],
        "email": _valid_email(identity.email),
    }


def _free_username(wanted: str) -> str:
    plain = re.sub(r"[^\w.@+-]+", "-", unicodedata.normalize("NFKC", wanted))[:100].strip("-")
    name = base = plain or "user"
    taken = usernames_by_key()
    while username_key(name) in taken:
        name = f"{base}-{secrets.token_hex(2)}"
    return name


def _valid_email(email: str) -> str:
    try:
        validate_email(email)
    except ValidationError:
        return ""
    return email if len(email) <= 254 and email.isprintable() else ""
