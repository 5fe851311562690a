"""Guesses which user an upstream's account belongs to. An admin has the last word."""

from collections import defaultdict
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from accounts.models import LinkedAccount, RoleAssignment, User
from accounts.roles import CUSTOMER


class Suggestion(NamedTuple):
    account: LinkedAccount
    user: User
    by_email: bool


def suggestions(accounts: QuerySet[LinkedAccount]) -> list[Suggestion]:
    """For each unlinked account, the one active member of staff with its email, or its name."""
    unlinked = accounts.filter(user=None)
    emails, names = (unlinked.order_by().values(key=Lower(column)) for column in ("email", "name"))
    staff = User.objects.filter(is_active=True).exclude(
        pk__in=RoleAssignment.objects.filter(role=CUSTOMER).values("user")
    )
    candidates = staff.alias(
        address=Lower("email"), shown=Lower("display_name"), login=Lower("username")
    ).filter(Q(address__in=emails) | Q(shown__in=names) | Q(login__in=names))
    with_email, with_name = defaultdict(set), defaultdict(set)
    for user in candidates.only("username", "display_name", "email"):
        with_email[user.email.lower()].add(user)
        with_name[user.display_name.lower()].add(user)
        with_name[user.username.lower()].add(user)
    found = []
    for account in unlinked if with_name else ():
        by_email = account.email and with_email.get(account.email.lower())
        matches = by_email or (account.name and with_name.get(account.name.lower()))
        if matches and len(matches) == 1:
            found.append(Suggestion(account, next(iter(matches)), bool(by_email)))
    return found
