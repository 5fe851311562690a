import pytest

from policies.models import IdentityMap, ToolPermission
from tests.api import user
from tests.gateway.console.visitor import Visitor, everything

UNUSABLE = ["9" * 5000, "[" * 2000, '{"a":' * 40 + "1" + "}" * 40, '{"a": "\\ud800"}']


@pytest.mark.parametrize("text", UNUSABLE, ids=["huge", "open", "deep", "surrogate"])
def test_json_past_the_limits_of_a_body_comes_back_in_its_form(demo, text):
    visitor, before = Visitor("sa"), everything()
    for row, name in [
        (user("ops1"), "metadata"),
        (IdentityMap.objects.last(), "metadata"),
        (ToolPermission.objects.last(), "constraints"),
    ]:
        assert "Enter a valid JSON" in visitor.edit(row, **{name: text}).text
    assert everything() == before
