"""How an admin's values are written to an entry of the identity map."""

from typing import Any

from policies.codes import meant_code
from policies.directory import Directory
from policies.models import IdentityMap
from policies.scopes import ATTRIBUTES

WRITABLE = tuple(name for name in ATTRIBUTES if name != "source_entity_id")


def effective_attributes(entry: IdentityMap, directory: Directory) -> dict[str, str | None]:
    """What holds for the entry as it was last saved: its pins, or else the upstream's word."""
    return directory.attributes(entry.owners) if entry.pk else dict.fromkeys(ATTRIBUTES)


def write_attribute(
    entry: IdentityMap, attribute: str, value: Any, directory: Directory | None = None
) -> None:
    """Pin the value unless it holds already, so that saving an entry as shown pins nothing."""
    holds = effective_attributes(entry, directory or Directory())[attribute]
    if attribute == "customer_id":
        value = meant_code(value, holds)
    if str(value or "") != (holds or ""):
        entry.pin(attribute, value)
