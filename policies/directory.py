"""Who is who: the names that map entries use for each user."""

import uuid
from collections import defaultdict

from django.utils.functional import cached_property

from accounts.models import LinkedAccount, User
from policies.scopes import DEPARTMENT_PREFIX, PERSON_ATTRIBUTES, USER_PREFIX, Owners, user_token


def account_token(system: str, account_id: object) -> str:
    return f"{system}:{account_id}"


class Directory:
    """Each table is read once, when it is first needed."""

    def __init__(self) -> None:
        self._names_in: dict[str, frozenset[str]] = {}

    @cached_property
    def _links(self) -> dict[str, str]:
        linked = LinkedAccount.objects.exclude(user=None).order_by()
        rows = linked.values_list("system", "account_id", "user_id")
        return {account_token(system, account): str(user) for system, account, user in rows}

    @cached_property
    def _departments(self) -> dict[str, str]:
        placed = User.objects.exclude(department_id="").order_by()
        return {str(pk): name for pk, name in placed.values_list("pk", "department_id")}

    @cached_property
    def _accounts(self) -> dict[str, list[str]]:
        return _inverted(self._links)

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        return _inverted(self._departments)

    def names_of(self, user_id: str) -> frozenset[str]:
        return frozenset({user_token(user_id), *self._accounts.get(user_id, ())})

    def names_in(self, department: str) -> frozenset[str]:
        """The department itself, and every name of each of its members."""
        if department not in self._names_in:
            names = map(self.names_of, self.members_of(department))
            self._names_in[department] = frozenset({DEPARTMENT_PREFIX + department}).union(*names)
        return self._names_in[department]

    def members_of(self, department: str) -> list[str]:
        return self._members.get(department, [])

    def user_named(self, token: str) -> str | None:
        if token.startswith(USER_PREFIX):
            return str(uuid.UUID(token.removeprefix(USER_PREFIX)))
        return self._links.get(token)

    def attributes(self, owners: Owners) -> dict[str, str | None]:
        """An entry's attributes as people read them: user ids and a department's name."""
        values = {name: value or None for name, value in owners._asdict().items()}
        for name in PERSON_ATTRIBUTES:
            values[name] = self.user_named(getattr(owners, name))
        if owners.department_id.startswith(DEPARTMENT_PREFIX):
            values["department_id"] = owners.department_id.removeprefix(DEPARTMENT_PREFIX)
        else:
            salesperson = self.user_named(owners.department_id)
            values["department_id"] = salesperson and self._departments.get(salesperson)
        return values


def _inverted(mapping: dict[str, str]) -> dict[str, list[str]]:
    keys = defaultdict(list)
    for key, value in mapping.items():
        keys[value].append(key)
    return dict(keys)
