"""`ETag` and `If-Match`."""

import pytest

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
