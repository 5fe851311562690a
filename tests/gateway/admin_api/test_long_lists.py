import pytest

from gateway.console.api.fields import MOST_LISTED
from tests.api import refusal


@pytest.mark.parametrize(
    ("path", "name"),
    [("users", "roles"), ("field-policies", "role_keys"), ("identity-map", "pinned")],
)
def test_a_long_list_is_refused_before_its_items_are_looked_up(
    api, django_assert_max_num_queries, path, name
):
    with django_assert_max_num_queries(50):
        response = api.admin("sa", "POST", path, {name: ["customer"] * (MOST_LISTED + 1)})
    assert refusal(response) == (400, "invalid_params")
    assert "at most 1000" in response.json()["error"]["details"][name][0]
