import io
from pathlib import Path

import pytest
import yaml
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command

from policies.installation import register_tools
from tests.api import user
from tests.factories import give_scope, grant

SPEC = Path(__file__).with_name("openapi.yaml")


def connector(*arguments):
    printed = io.StringIO()
    call_command("connector", *map(str, arguments), stdout=printed)
    return printed.getvalue()


def test_draft_is_refused_until_ownership_is_stated(tmp_path):
    (tmp_path / "a.yaml").write_text(connector("from-openapi", SPEC))
    with pytest.raises(ImproperlyConfigured) as raised:
        connector("check", tmp_path / "a.yaml")
    assert [line.split(": ")[1] for line in str(raised.value).splitlines()[1:]] == [
        "entities.device.owner",
        "tools.list_devices.shape",
        "tools.get_device.shape",
        "tools.post_devices_device_id_retire.shape",
    ]


def test_draft_says_what_it_left_out():
    draft = connector("from-openapi", SPEC)
    assert "# POST /photos is left out" in draft
    assert "# makers.yaml#/Maker is not in this document" in draft


def test_draft_works_once_ownership_alone_is_added(api, register, configure, settings, tmp_path):
    draft = yaml.safe_load(connector("from-openapi", SPEC))
    draft["entities"]["device"]["owner"] = {"customer_id": "customer.code"}
    for tool in draft["tools"].values():
        tool |= {"shape": "listing" if "rows" in tool else "on_record"}
        tool["requires_confirmation"] = False
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(draft))
    settings.CONNECTORS_DIR = str(tmp_path)
    configure(ASSETS_API_URL=register.url, ASSETS_API_KEY=register.key)
    register_tools()
    for name in draft["tools"]:
        grant(user("cust1"), f"assets.{name}")
    give_scope(user("cust1"), "assets/device", {"customer_id": "$user.customer_id"})

    api.data("cust1", "assets.post_devices_device_id_retire", device_id=4, last_day="2026-05-01")
    assert register.writes[0].json == {"lastDay": "2026-05-01"}
    assert len(api.walk("cust1", "assets.list_devices", status="active")) == 39
    assert "assets.get_device: OnRecord, read" in connector("check")


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ('{\n\t"swagger": "2.0"\n}', "Convert a Swagger 2"),
        ("openapi: 3.1.0", "has no `paths`"),
        ("openapi: 3.1.0\npaths: [a]", "does not follow OpenAPI 3"),
        (None, "cannot be read"),
    ],
)
def test_other_documents_are_refused_plainly(tmp_path, content, told):
    if content:
        (tmp_path / "spec").write_text(content)
    with pytest.raises(CommandError, match=told):
        connector("from-openapi", tmp_path / "spec")


@pytest.fixture
def shop():
    return yaml.safe_load(connector("from-openapi", SPEC.with_name("openapi-3.1.yaml")))


def test_drafted_paging_reaches_every_row(shop):
    assert shop["tools"]["list_orders"]["paging"] == {
        "style": "page",
        "parameter": "page",
        "first_page": 0,
        "size_parameter": "size",
        "size": 25,
        "total": "totalCount",
    }
    paging = shop["tools"]["list_customers"]["paging"]
    assert (paging["next"], paging["from_row"]) == ("has_more", "id")


def test_draft_finds_each_entity_and_its_own_route(shop):
    assert {name: entity["get"] for name, entity in shop["entities"].items()} == {
        "customer": {"path": "/customers/{id}"},
        "order": {"path": "/orders/{id}", "record": "data"},
    }
    tool = shop["tools"]["get_order_customer"]
    assert (tool["entity"], tool["returns"]) == ("order", "customer")


def test_drafted_patch_sends_only_what_the_caller_gives(shop):
    described = shop["tools"]["update_order"]["arguments"]["properties"]
    assert (described["priority"], described["kind"]) == ({"type": "string"}, {"enum": [2]})
