from uuid import uuid4

import pytest
from django.core.management import call_command

from accounts.models import LinkedAccount, User
from audit.models import AuditLog
from policies.models import FieldPolicy, IdentityMap, Tool
from policies.sync import sync_system
from tests.api import audit_row, refusal, user
from tests.factories import entry, give_scope, grant, restrict
from tests.tools.connectors.conftest import EXAMPLES, GONE
from tests.tools.test_doctor import doctor
from tools.standins import Reply, faults

DEVICES = "assets.list_devices"


def load_rules():
    call_command("loaddata", str(EXAMPLES / "assets_rules.yaml"), verbosity=0)


@pytest.fixture
def example(connect):
    connect()
    load_rules()


def test_new_tools_are_granted_to_nobody(api, connect):
    connect()
    assert refusal(api.call("sa", DEVICES)) == (403, "tool_denied")
    assert Tool.objects.get(key="assets.retire_device").requires_confirmation


def test_rows_are_filtered_masked_and_audited(api, example):
    response = api.call("cust1", DEVICES, limit=2)
    assert response.json()["data"][1] == {
        "id": 4,
        "name": "Scanner 4",
        "status": "active",
        "price": "***",
        "customer": {"code": "***", "name": "Demo Robotics"},
        "technician_id": 2,
    }
    summary = audit_row(response).response_summary
    assert (summary["ids"], summary["undeclared_fields"]) == (["1", "4"], ["unlock_pin"])
    assert [r["id"] for r in api.walk("cust1", DEVICES, limit=7)] == list(range(1, 121, 3))
    assert [r["id"] for r in api.data("cust1", DEVICES, q="scanner 11")] == [112, 115, 118]


def test_a_restricted_id_cannot_be_found_by_counting(api, example):
    assert api.data("cust1", "assets.get_device", device_id=1)
    restrict("assets/device", "id", "mask")
    for number in (1, 999):
        response = api.call("cust1", "assets.get_device", device_id=number)
        assert refusal(response) == (403, "argument_denied")


def test_sync_maps_records_links_people_and_forgets_the_deleted(api, example, register):
    User.objects.filter(username="tech1").update(casdoor_sub="demo-tech1")
    assert sync_system("assets")["created"] == 120
    assert [row["id"] for row in api.data("tech1", DEVICES, limit=3)] == [1, 3, 5]
    assert entry("assets/device", 1).stated_sales == "xiaoshou:1"
    del register.devices[120]
    assert sync_system("assets")["removed"] == 1
    assert IdentityMap.objects.of("assets", "device").count() == 119


def test_without_a_list_of_people_the_sync_collects_their_ids(connect):
    connect({"people": None})
    sync_system("assets")
    assert {a.account_id for a in LinkedAccount.objects.filter(system="assets")} == {"1", "2"}


def test_hidden_and_missing_records_look_alike(api, example):
    assert api.data("cust1", "assets.get_device", device_id=1.0)["name"] == "Scanner 1"
    for number in 2, 999:
        assert refusal(api.call("cust1", "assets.get_device", device_id=number))[0] == 404


@pytest.mark.parametrize("kind", ["integer", ["integer", "null"]])
def test_a_whole_number_is_sent_exactly_or_refused(api, connect, register, kind):
    connect({"tools.get_device.arguments.properties.device_id.type": kind})
    load_rules()
    for number in 1e30, float(2**53 + 1):
        response = api.call("cust1", "assets.get_device", device_id=number)
        assert refusal(response) == (400, "invalid_params")
        assert audit_row(response).meta["code"] == "invalid_params"
    for number in 1.0, 2**53 + 1:
        api.call("cust1", "assets.get_device", device_id=number)
        assert register.requests[-1].path == f"/v1/devices/{int(number)}"


@pytest.mark.parametrize(
    ("schema", "given", "sent"),
    [
        ({"enum": [1, 2]}, 2.0, "2"),
        ({"type": "array", "items": {"type": "integer"}}, [1.0, 2], "[1, 2]"),
        ({"type": "object", "properties": {"n": {"type": "integer"}}}, {"n": 1.0}, "{'n': 1}"),
        ({"enum": [1.5, 2.0]}, 2.0, "2.0"),
        ({"type": "array", "items": {"type": "number"}}, [1.0], "[1.0]"),
    ],
)
def test_a_whole_float_is_sent_as_its_schema_says(api, connect, register, schema, given, sent):
    connect({"tools.register_device.arguments.properties.size": schema})
    load_rules()
    api.call("cust1", "assets.register_device", name="New", size=given)
    assert str(register.writes[0].json["size"]) == sent


def test_child_rows_and_their_sums_follow_the_parents_present_owner(api, example, register):
    sync_system("assets")
    assert len(api.walk("cust1", "assets.list_repairs", limit=9)) == 20
    register.devices[1]["customer"]["code"] = "CUST-0002"
    assert api.data("cust1", "assets.repair_costs")["by_currency"] == [
        {"currency": "EUR", "cost": 90.9},
        {"currency": "USD", "cost": 101},
    ]
    grant(user("sa"), "assets.repair_costs")
    assert api.data("sa", "assets.repair_costs")["cost"] == 606


def test_policy_on_a_field_covers_its_sum(api, example):
    restrict("assets/repair", "cost", "mask")
    costs = api.data("cust1", "assets.repair_costs")
    assert {part["cost"] for part in (costs, *costs["by_currency"])} == {"***"}


def test_customer_creates_only_for_themselves(api, example, register):
    refused = api.call("cust1", "assets.register_device", name="New", customer="CUST-0002")
    assert (refusal(refused), register.writes) == ((403, "argument_denied"), [])
    made = api.data("cust1", "assets.register_device", name="New")
    assert register.writes[0].json == {"name": "New", "customer_code": "CUST-0001"}
    assert entry("assets/device", made["id"]).owner_user == user("cust1")


def test_planning_a_new_record_does_not_confirm_a_masked_customer_code(api, example):
    def plan(username, **params):
        body = {"actions": [{"tool": "assets.register_device", "params": {"name": "N", **params}}]}
        headers = {"Idempotency-Key": str(uuid4())}
        return api.send(username, "POST", "/api/copilot/runs", body, headers=headers)

    for username in "ops1", "sales1":
        grant(user(username), "assets.register_device")
        give_scope(user(username), "assets/device", {"customer_id": "CUST-0001"})
    codes = "CUST-0001", "CUST-0002"
    assert [plan("ops1", customer=code).status_code for code in codes] == [201, 404]
    assert [plan("sales1", customer=code).status_code for code in codes] == [403, 403]
    FieldPolicy.objects.all().delete()
    assert plan("cust1").json()["actions"][0]["params"] == {"name": "N"}


@pytest.mark.parametrize(
    ("tool", "records", "field"),
    [("list_repairs", "repair", "device_id"), ("get_model", "device", "id")],
)
def test_no_shape_lets_a_restricted_id_be_counted_out(api, connect, tool, records, field):
    one = {"properties": {"number": {"type": "integer"}}, "required": ["number"]}
    named = {"description": "By number.", "argument": "number", "arguments": one}
    connect(
        {
            "tools.list_repairs": named
            | {"shape": "listing", "entity": "repair", "path": "/repairs", "rows": "data"},
            "tools.get_model": named
            | {"shape": "on_record", "entity": "device", "returns": "model"}
            | {"path": "/devices/{number}"},
            "tools.repair_costs": GONE,
        }
    )
    grant(user("cust1"), f"assets.{tool}")
    give_scope(user("cust1"), "assets/device", {"customer_id": "CUST-0001"})

    def statuses():
        return [api.call("cust1", f"assets.{tool}", number=n).status_code for n in (1, 2)]

    assert statuses() == [200, 404]
    restrict(f"assets/{records}", field, "mask")
    assert statuses() == [403, 403]


def test_a_childs_restricted_id_cannot_be_counted_out_through_the_path(api, connect, register):
    numbers = {"device": {"type": "integer"}, "repair": {"type": "integer"}}
    tool = {"shape": "on_record", "entity": "device", "returns": "repair", "argument": "device"}
    tool |= {"description": "One repair.", "path": "/devices/{device}/repairs/{repair}"}
    tool |= {"arguments": {"properties": numbers, "required": list(numbers)}}
    connect({"tools.get_repair": tool})
    grant(user("cust1"), "assets.get_repair")
    give_scope(user("cust1"), "assets/device", {"customer_id": "CUST-0001"})
    repair = Reply(200, {"id": 7, "device_id": 1})
    register.fault = lambda request: repair if "/repairs/" in request.path else None

    assert api.data("cust1", "assets.get_repair", device=1, repair=7)["id"] == 7
    restrict("assets/repair", "id", "mask")
    response = api.call("cust1", "assets.get_repair", device=1, repair=7)
    assert refusal(response) == (403, "argument_denied")


def test_write_is_checked_first_audited_and_never_repeated(api, example, register):
    def retire(number):
        return api.call("cust1", "assets.retire_device", device_id=number)

    Tool.objects.update(requires_confirmation=False)
    grant(user("cust1"), "assets.retire_device")
    assert (refusal(retire(2)), register.writes) == ((404, "not_found"), [])
    assert retire(1).json()["data"]["status"] == "retired"
    assert AuditLog.objects.filter(action="write", tool_key="assets.retire_device").count() == 1
    assert retire(1).json()["error"]["message"] == "This device is already retired."
    register.fault = faults.only(faults.always(503), method="POST")
    assert (refusal(retire(4)), len(register.writes)) == ((504, "outcome_unknown"), 3)


def test_write_that_declares_no_answer_gives_a_receipt(api, connect, register):
    tool = "tools.retire_device"
    connect(
        {
            f"{tool}.returns": None,
            f"{tool}.method": "DELETE",
            f"{tool}.requires_confirmation": False,
        }
    )
    grant(user("sa"), "assets.retire_device")
    register.fault = faults.only(faults.always(204), method="DELETE")
    assert api.data("sa", "assets.retire_device", device_id=2) == {"id": 2, "done": True}


def test_ownerless_tool_needs_only_its_grant(api, example):
    assert api.data("cust1", "assets.list_models") == [{"name": "Scanner", "warranty_years": 2}]


@pytest.mark.parametrize("params", [{"status": "lost"}, {"status": 1}, {"expand": "all"}])
def test_arguments_outside_the_schema_are_not_forwarded(api, example, register, params):
    assert refusal(api.call("cust1", DEVICES, **params)) == (400, "invalid_params")
    assert not register.requests


def test_filter_on_a_hidden_field_is_refused(api, example):
    assert api.data("cust1", DEVICES, status="retired") == []
    restrict("assets/device", "status", "mask")
    assert refusal(api.call("cust1", DEVICES, status="retired")) == (403, "argument_denied")


def test_child_of_another_record_is_withheld_even_if_the_upstream_gives_it(api, connect, register):
    number = {"type": "integer"}
    tool = {
        "shape": "on_record",
        "description": "One repair.",
        "entity": "device",
        "returns": "repair",
        "argument": "device",
        "path": "/devices/{device}/repairs/{repair}",
        "arguments": {
            "properties": {"device": number, "repair": number},
            "required": ["device", "repair"],
        },
    }
    connect({"tools.get_repair": tool})
    load_rules(), grant(user("cust1"), "assets.get_repair")
    register.fault = faults.only(
        lambda request: Reply(200, register.repairs[int(request.path[-1]) - 1]), path="repairs"
    )
    assert api.data("cust1", "assets.get_repair", device=1, repair=1)["id"] == 1
    assert refusal(api.call("cust1", "assets.get_repair", device=1, repair=2))[0] == 404


def test_doctor_finds_a_path_that_the_real_system_lacks(connect):
    connect()
    assert doctor()[0]
    connect({"entities.device.owner.customer_id": "customer.kode"})
    assert "no row has `customer.kode`" in doctor()[1]
    connect({"entities.device.scan.rows": "results"})
    assert "the answer has no 'results'" in doctor()[1]


@pytest.mark.parametrize("nothing", [None, {}])
def test_record_that_is_answered_as_null_looks_like_a_hidden_one(api, connect, register, nothing):
    connect({"entities.device.get.record": "data"})
    load_rules()
    register.fault = lambda request: Reply(
        200, {"data": register.devices.get(int(request.path.rpartition("/")[2]), nothing)}
    )
    statuses = [
        api.call("cust1", "assets.get_device", device_id=n).status_code for n in (1, 2, 999)
    ]
    assert statuses == [200, 404, 404]


def test_list_for_one_parent_holds_no_rows_of_another(api, connect):
    # The register has no such filter, and ignores it.
    arguments = {"properties": {"device_id": {"type": "integer"}}}
    connect()
    load_rules()
    changes = {
        "tools.list_repairs.argument": "device_id",
        "tools.list_repairs.arguments": arguments,
    }
    connect(changes | {"tools.repair_costs": GONE})
    assert len(api.walk("cust1", "assets.list_repairs")) == 20
    assert [r["device_id"] for r in api.walk("cust1", "assets.list_repairs", device_id=4)] == [4]


def test_fields_in_camel_case_can_be_summed(api, connect, register):
    for repair in register.repairs:
        repair |= {"netCost": 1.1, "currencyCode": "EUR"}
    connect(
        {
            "entities.repair.fields": ["id", "device_id", "netCost", "currencyCode"],
            "tools.repair_costs.sums": {"netCost": "total_cost"},
            "tools.repair_costs.currency": "currencyCode",
        }
    )
    load_rules()
    figures = api.data("cust1", "assets.repair_costs")
    assert (figures["netCost"], figures["currencyCode"]) == (22.0, "EUR")
