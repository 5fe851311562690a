"""Collects an upstream's people as linked accounts."""

from collections.abc import Iterable

from accounts.models import LinkedAccount, User
from audit.log import Author
from policies.changes import guarded_change
from tools.records import Person


def note_people(author: Author, system: str, people: Iterable[Person]) -> None:
    """Only an equal `casdoor_sub` links an account: people can edit their own name and email."""
    listed = list(people)
    if _changed_accounts(system, listed):
        with guarded_change(author):
            for account in _changed_accounts(system, listed):
                account.save()


def _changed_accounts(system: str, people: list[Person]) -> list[LinkedAccount]:
    known = LinkedAccount.objects.filter(system=system).select_related("user")
    accounts = {account.account_id: account for account in known}
    changed = {}
    for person in people:
        key = str(person.id)
        account = accounts.setdefault(key, LinkedAccount(system=system, account_id=key))
        before = (account.pk, account.name, account.email, account.casdoor_sub)
        account.name = _fitted(person.name, 200) or account.name
        account.email = _fitted(person.email, 254) or account.email
        if (sub := _fitted(person.casdoor_sub, 255)) and sub != account.casdoor_sub:
            if account.user and account.user.casdoor_sub == account.casdoor_sub:
                # The account has passed to somebody else.
                account.user, account.was_linked = None, False
            account.casdoor_sub = sub
        if not account.pk or before != (
            account.pk,
            account.name,
            account.email,
            account.casdoor_sub,
        ):
            changed[key] = account

    waiting = [a for a in accounts.values() if a.casdoor_sub and not (a.was_linked or a.user_id)]
    users = User.objects.in_bulk(
        [account.casdoor_sub for account in waiting], field_name="casdoor_sub"
    )
    for account in waiting:
        if user := users.get(account.casdoor_sub):
            account.user = user
            changed[account.account_id] = account
    return list(changed.values())


def _fitted(text: object, length: int) -> str:
    return str(text or "").replace("\0", "")[:length]
