"""Map entries as rows of a spreadsheet.

An attribute's column holds only what an admin has pinned, and the upstream's word stands in
columns of its own. So a file that is imported weeks after its export pins no stale owner.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from accounts.models import LinkedAccount, User
from gateway.console.exchange.resources import Key, TextResource
from policies.codes import meant_code
from policies.directory import account_token
from policies.entries import WRITABLE
from policies.journal import Diff
from policies.models import IdentityMap
from policies.models.identity import STATED_COLUMNS
from policies.models.rules import mapped_entities
from policies.scopes import PERSON_ATTRIBUTES

NOBODY = "(nobody)"


class EntryResource(TextResource):
    model = IdentityMap
    key_columns = ("source_system", "entity_type", "source_entity_id")
    columns = ("alias", *WRITABLE, "metadata")
    shown_only = tuple(STATED_COLUMNS.values())

    @cached_property
    def _usernames(self) -> dict[Any, str]:
        return dict(User.objects.values_list("pk", "username"))

    @cached_property
    def _user_ids(self) -> dict[str, Any]:
        return {name: pk for pk, name in self._usernames.items()}

    @cached_property
    def _linked(self) -> dict[str, str]:
        linked = LinkedAccount.objects.exclude(user=None)
        rows = linked.values_list("system", "account_id", "user__username")
        return {account_token(system, account): name for system, account, name in rows}

    def stored(self, keys: list[Key]) -> Iterator[IdentityMap]:
        ids = defaultdict(list)
        for system, entity, record in keys:
            ids[system, entity].append(record)
        for kind in ids.keys() & mapped_entities():
            yield from IdentityMap.objects.of(*kind).filter(source_entity_id__in=ids[kind])

    def key_changed_by(self, diff: Diff) -> Key | None:
        return tuple(diff.sides[-1].get(name, "") for name in self.key_columns)

    def show(self, entry: IdentityMap, column: str) -> str:
        value = getattr(entry, column)
        if not value:
            return NOBODY if column in entry.pinned.split() else ""
        if column in PERSON_ATTRIBUTES:
            return self._usernames[value]
        if column in ("stated_sales", "stated_operation"):
            return str(self._linked.get(value, value))
        return super().show(entry, column)

    def write(self, entry: IdentityMap, column: str, cell: str) -> None:
        if column not in WRITABLE:
            # The sync fills in a record's number, so a file without it takes nothing away.
            if cell or column != "alias":
                super().write(entry, column, cell)
        elif not cell:
            entry.unpin(column)
        elif cell.casefold() == NOBODY:
            entry.pin(column, None)
        elif column in PERSON_ATTRIBUTES:
            if cell not in self._user_ids:
                raise ValueError(_("There is no user %s.") % cell[:150])
            entry.pin(column, self._user_ids[cell])
        else:
            if column == "customer_id":
                cell = meant_code(cell, entry.customer_id, entry.stated_customer)
            entry.pin(column, self.checked(column, cell))
