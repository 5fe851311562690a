"""`ETag` and `If-Match`."""

from contextlib import contextmanager

import pytest
from drf_spectacular.generators import SchemaGenerator

from accounts.models import User
from gateway.console.api import base
from policies.changes import guarded_change
from tests.api import refusal, user
from tests.factories import UserFactory


def send(api, method, path, tag, body=None):
    headers = {"If-Match": tag}
    return api.send("sa", method, f"/api/admin/{path}", body, scopes=["admin"], headers=headers)


def test_a_put_of_an_old_reading_does_not_give_back_a_role(api):
    path = f"users/{user('ops1').pk}"
    read = api.admin("sa", "GET", path)
    assert api.admin("pa", "DELETE", f"{path}/roles/{read.json()['roles'][0]}").status_code == 204

    for address in path, f"{path}?preview=true":
        assert refusal(send(api, "PUT", address, read["ETag"], read.json())) == (412, "outdated")
    assert not user("ops1").role_keys

    tag = api.admin("sa", "GET", path)["ETag"]
    assert send(api, "PUT", path, tag, read.json()).status_code == 200
    assert user("ops1").role_keys


@pytest.mark.parametrize(
    ("method", "route", "body", "status"),
    [
        ("PATCH", "", {"region": "north"}, 200),
        ("POST", "/roles", {"role": "internal_sales"}, 201),
        ("DELETE", "", None, 204),
    ],
)
def test_every_write_takes_the_tag_that_the_last_one_gave(api, method, route, body, status):
    path = f"users/{UserFactory().pk}"
    old = api.admin("sa", "GET", path)["ETag"]
    new = api.admin("sa", "PATCH", path, {"display_name": "Renamed"})["ETag"]
    for wrong in old, new.strip('"'), "":
        assert send(api, method, path + route, wrong, body).status_code == 412
    assert send(api, method, path + route, f"{old}, W/{new}", body).status_code == status


@pytest.mark.parametrize(
    "resource",
    [
        *("users", "roles", "linked-accounts", "systems", "tools", "tool-permissions"),
        *("data-scopes", "field-policies", "identity-map"),
    ],
)
def test_an_unchanged_row_of_any_kind_keeps_its_tag(api, resource):
    row = api.admin("sa", "GET", resource).json()["results"][0]
    path = f"{resource}/{row.get('id') or row['key']}"
    tag = api.admin("sa", "GET", path)["ETag"]
    assert send(api, "PATCH", path, '"another"', {}).status_code == 412
    assert send(api, "PATCH", path, tag, {}).status_code == 200


@pytest.mark.parametrize(
    ("next_writer", "status"),
    [(lambda rows: rows.update(region="south"), 412), (lambda rows: rows.delete(), 404)],
)
def test_a_writes_answer_leaves_out_the_next_writers_change(api, monkeypatch, next_writer, status):
    person = UserFactory()

    @contextmanager
    def followed_at_once(author):
        with guarded_change(author) as change:
            yield change
        next_writer(User.objects.filter(pk=person.pk))

    monkeypatch.setattr(base, "guarded_change", followed_at_once)
    path, body = f"users/{person.pk}", {"region": "north"}
    written = api.admin("sa", "PATCH", path, body)
    assert written.json()["region"] == "north"
    assert send(api, "PATCH", path, written["ETag"], body).status_code == status


def test_the_schema_offers_if_match_on_every_write_to_a_row(api):
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    writes = {
        (method, path): {parameter["name"] for parameter in operation["parameters"]}
        for path, operations in paths.items()
        for method, operation in operations.items()
        if path.startswith("/api/admin/") and "{" in path and method != "get"
    }
    assert writes
    assert [write for write, names in writes.items() if "If-Match" not in names] == []
