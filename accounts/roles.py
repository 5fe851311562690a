"""The built-in roles, and what a set of roles amounts to."""

from collections.abc import Iterable

SUPER_ADMIN = "super_admin"
PERMISSION_ADMIN = "permission_admin"
CUSTOMER = "customer"
ADMIN_ROLES = frozenset({SUPER_ADMIN, PERMISSION_ADMIN})

BUILT_IN_ROLES = {
    SUPER_ADMIN: ("Super admin", "Manages everything, other admins included."),
    PERMISSION_ADMIN: ("Permission admin", "Manages other people's access, never their own."),
    "internal_sales": ("Sales", "Staff who look after customers in the CRM."),
    "internal_ops": ("Operations", "Staff who run the ticket queue and watch cloud costs."),
    "internal_tech": ("Engineering", "Staff who work on tickets."),
    CUSTOMER: ("Customer", "A customer's own people. Never an admin."),
}


def effective_roles(held: Iterable[str]) -> frozenset[str]:
    """A customer is never an admin, even if plain SQL has given them both roles."""
    roles = frozenset(held)
    return roles - ADMIN_ROLES if CUSTOMER in roles else roles
