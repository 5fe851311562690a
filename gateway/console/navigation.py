"""The console's menu, ordered by what an admin comes to do."""

from typing import NamedTuple

from django.urls import reverse
from django.utils.translation import gettext_lazy as _

_MENU = {
    "": {
        "index": _("Home"),
        "why": _("Why?"),
        "who": _("Who can see a record?"),
        "audit_auditlog_changelist": _("Audit log"),
    },
    _("People"): {
        "accounts_user_changelist": _("Users"),
        "accounts_role_changelist": _("Roles"),
        "accounts_roleassignment_changelist": _("Role assignments"),
        "accounts_linkedaccount_changelist": _("Linked accounts"),
        "accounts_token_changelist": _("Personal tokens"),
    },
    _("Rules"): {
        "matrix": _("Access matrix"),
        "policies_toolpermission_changelist": _("Tool permissions"),
        "policies_datascope_changelist": _("Data scopes"),
        "policies_fieldpolicy_changelist": _("Field policies"),
    },
    _("Upstreams"): {
        "policies_identitymap_changelist": _("Identity map"),
        "policies_system_changelist": _("Systems"),
        "policies_tool_changelist": _("Tools"),
    },
}


class Link(NamedTuple):
    label: object
    url: str
    is_current: bool


def navigation(path: str) -> list[tuple[object, list[Link]]]:
    urls = {name: reverse(f"admin:{name}") for links in _MENU.values() for name in links}
    current = max((url for url in urls.values() if path.startswith(url)), key=len, default="")
    return [
        (heading, [Link(label, urls[name], urls[name] == current) for name, label in links.items()])
        for heading, links in _MENU.items()
    ]
