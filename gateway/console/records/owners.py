"""The owners of map entries as an admin reads them, in two queries for a whole page."""

from collections.abc import Collection, Sequence

from django.utils.text import capfirst
from django.utils.translation import gettext

from accounts.models import LinkedAccount, User
from policies.codes import shown_code
from policies.directory import account_token
from policies.models import IdentityMap
from policies.models.identity import MATCH_COLUMNS, STATED_COLUMNS
from policies.scopes import DEPARTMENT_PREFIX, PERSON_ATTRIBUTES, USER_PREFIX, user_token
from policies.sentences import ATTRIBUTE_NAMES

_SHOWN = (
    "customer_id",
    "sales_user_id",
    "operation_user_id",
    "owner_user_id",
    "department_id",
    "region",
)
LABELS = {name: capfirst(ATTRIBUTE_NAMES[name]) for name in _SHOWN}
_PERSON_COLUMNS = (
    *(MATCH_COLUMNS[n] for n in PERSON_ATTRIBUTES),
    "stated_sales",
    "stated_operation",
)


class OwnerNames:
    def __init__(self, entries: Sequence[IdentityMap], roles: Collection[str]) -> None:
        self._roles = roles
        tokens = {getattr(entry, column) for entry in entries for column in _PERSON_COLUMNS}
        ids = {token.partition(":")[2] for token in tokens if not token.startswith(USER_PREFIX)}
        accounts = LinkedAccount.objects.filter(account_id__in=ids).select_related("user")
        self._accounts = {account_token(a.system, a.account_id): a for a in accounts}
        named = [token.partition(":")[2] for token in tokens if token.startswith(USER_PREFIX)]
        self._users = {user_token(user.pk): user for user in User.objects.filter(pk__in=named)}
        self._users |= {token: a.user for token, a in self._accounts.items() if a.user}

    def holding(self, entry: IdentityMap, attribute: str) -> str:
        """The value that scopes go by."""
        return self._shown(attribute, getattr(entry, MATCH_COLUMNS[attribute]))

    def stated(self, entry: IdentityMap, attribute: str) -> str:
        return self._shown(attribute, getattr(entry, STATED_COLUMNS[attribute]))

    def disagreements(self, entry: IdentityMap) -> list[tuple[object, str, str]]:
        """Each attribute's label, pin and stated value, where the two differ."""
        pairs = (
            (LABELS[name], self.holding(entry, name), self.stated(entry, name))
            for name in STATED_COLUMNS
        )
        return [(label, pin, stated) for label, pin, stated in pairs if stated and pin != stated]

    def _shown(self, attribute: str, value: str) -> str:
        user = self._users.get(value)
        if attribute == "customer_id":
            return str(shown_code(value, self._roles))
        if attribute == "department_id":
            is_named = value.startswith(DEPARTMENT_PREFIX)
            return (
                value.removeprefix(DEPARTMENT_PREFIX)
                if is_named
                else user.department_id
                if user
                else ""
            )
        if attribute not in PERSON_ATTRIBUTES or not value:
            return value
        if user:
            return user.username if user.is_active else gettext("%s (deactivated)") % user
        account = self._accounts.get(value)
        return gettext("%s (not linked)") % ((account and account.name) or value)
