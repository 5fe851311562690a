"""The API's own description: its schema and its browsable pages."""

import re

import pytest
from django.core.management import call_command
from drf_spectacular.drainage import GENERATOR_STATS

from gateway.rest.urls import RootView
from tests.api import user


def test_schema_is_valid_and_made_without_a_warning(db, tmp_path):
    GENERATOR_STATS.reset()
    call_command("spectacular", "--fail-on-warn", "--validate", f"--file={tmp_path / 'api.yml'}")
    assert "/api/tools/call:" in (tmp_path / "api.yml").read_text()


def test_every_page_opens_in_a_browser_and_names_no_other_host(api):
    paths = api.client.get("/api/schema?format=json").json()["paths"]
    api.client.force_login(user("sa"), "django.contrib.auth.backends.ModelBackend")
    for path in ["/api/", *(path for path in paths if "{" not in path)]:
        page = api.client.get(path, headers={"Accept": "text/html"})
        assert page.status_code < 500, path
        if page["Content-Type"].startswith("text/html"):
            assert "Enterprise Gateway API" in page.text
            loaded = re.findall(r'<(?:script|link|img)[^>]*(?:src|href)="([^"]*)"', page.text)
            assert loaded
            assert all(address.startswith(("/static/", "data:")) for address in loaded), path


@pytest.mark.parametrize(("username", "expected"), [("cust1", "cust1"), (None, "Sign in")])
def test_a_page_opens_with_a_token_or_with_nothing(api, username, expected):
    headers = {"Authorization": f"Bearer {api.token(username)}"} if username else {}
    assert expected in api.client.get("/api/me", headers={"Accept": "text/html", **headers}).text


def test_root_links_to_every_part_of_the_api(api):
    links = api.send("cust1", "GET", "/api/").json()
    assert links.keys() == RootView.api_root_dict.keys()
    assert all(link.rstrip("/").endswith(f"/api/{name}") for name, link in links.items())
