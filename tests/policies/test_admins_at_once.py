"""Two changes that are each allowed, and that together would break a rule."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from django.db import connection

from accounts.models import Role, RoleAssignment, User
from audit.log import Author
from audit.models import AuditLog
from config.errors import GatewayError
from policies.changes import guarded_change
from tests.factories import UserFactory


@pytest.fixture
def admins(transactional_db):
    for key in ("super_admin", "permission_admin", "customer"):
        Role.objects.get_or_create(key=key, defaults={"name": key})
    return UserFactory.create_batch(2, roles=["super_admin"])


def at_once(admins, *writes):
    """Each change waits a while, uncommitted, for the other to have written too."""
    both_wrote = threading.Barrier(2)

    def change(admin, write):
        try:
            with guarded_change(Author("console", "", str(admin.pk), admin.username)) as made:
                write()
                made.when_applied.append(lambda _: wait_for(both_wrote))
        except GatewayError as refusal:
            return refusal.reason
        finally:
            connection.close()
        return "saved"

    with ThreadPoolExecutor(2) as pool:
        outcomes = set(pool.map(change, admins, writes))
    assert AuditLog.objects.filter(action="change").count() == 1
    return outcomes


def wait_for(barrier):
    with suppress(threading.BrokenBarrierError):
        barrier.wait(0.3)


def test_two_super_admins_cannot_both_step_down(admins):
    leaving = [admin.role_assignments.all().delete for admin in admins]
    assert at_once(admins, *leaving) == {"saved", "last_super_admin"}
    assert RoleAssignment.objects.filter(role="super_admin").count() == 1


def test_two_admins_cannot_deactivate_each_other(admins):
    others = [User.objects.filter(pk=admin.pk) for admin in reversed(admins)]
    writes = [partial(other.update, is_active=False) for other in others]
    assert at_once(admins, *writes) == {"saved", "user_inactive"}
    assert User.objects.filter(is_active=True).count() == 1


def test_two_admins_cannot_make_one_person_a_customer_and_an_admin(admins):
    held = UserFactory().role_assignments
    writes = [partial(held.create, role_id=key) for key in ("customer", "permission_admin")]
    assert at_once(admins, *writes) == {"saved", "customer_and_admin"}
    assert held.count() == 1
