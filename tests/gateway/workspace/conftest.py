import pytest
from django.test import Client

from gateway.workspace.signin import PASSWORD_BACKEND
from tests.api import user
from tests.browser import chromium, page  # noqa: F401


@pytest.fixture
def visit(demo):
    """A client with the named user's session."""

    def signed_in(username, **options):
        client = Client(**options)
        client.force_login(user(username), PASSWORD_BACKEND)
        return client

    return signed_in
