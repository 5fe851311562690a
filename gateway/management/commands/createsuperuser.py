from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from accounts.models import RoleAssignment, User
from accounts.roles import SUPER_ADMIN
from policies.changes import COMMAND_LINE, guarded_change


class Command(createsuperuser.Command):
    help = "Make a super_admin who signs in with a password."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        # Django's command prompts, then calls this on the manager. No lock is held meanwhile.
        User._default_manager.create_superuser = create_super_admin  # type: ignore[attr-defined]
        super().handle(*args, **options)


def create_super_admin(*, username: str, password: str | None = None) -> None:
    user = User(username=username)
    user.set_password(password)
    with guarded_change(COMMAND_LINE):
        user.save()
        RoleAssignment.objects.create(user=user, role_id=SUPER_ADMIN)
