from copy import deepcopy

import jsonschema_rs
import pytest
import schemathesis

from gateway.openapi.wording import spelled_out
from tests.api import audit_row, refusal, user

DOCUMENT = "/api/tools/openapi.json"
OWN_TICKETS = "/api/tools/gongdan_get_own_tickets"


@pytest.mark.parametrize("username", ["cust1", "sales1", "sa"])
def test_document_has_one_operation_for_each_of_the_callers_tools(api, username):
    paths = api.send(username, "GET", DOCUMENT).json()["paths"]
    own = api.send(username, "GET", "/api/capabilities").json()["tools"]
    assert own
    assert {
        each["post"]["operationId"]: each["post"]["requestBody"]["content"]["application/json"]
        for each in paths.values()
    } == {t["key"].replace(".", "_"): {"schema": spelled_out(t["input_schema"])} for t in own}


@pytest.mark.parametrize(
    ("tool", "argument", "words"),
    [
        ("gongdan_create_ticket", "platform", 'concerned. One of: "taiji", "xm", "original".'),
        ("doc_generate", "output_type", '"word", "ppt", "table". Default: "word".'),
        ("kb_search", "top", "Minimum: 1. Maximum: 20."),
        ("cloudcost_get_daily_report", "end_date", 'Format: "date". For example: "2026-04-30".'),
    ],
)
def test_a_description_alone_tells_a_model_what_an_argument_takes(api, tool, argument, words):
    body = api.send("sa", "GET", DOCUMENT).json()["paths"][f"/{tool}"]["post"]["requestBody"]
    schema = body["content"]["application/json"]["schema"]
    assert words in schema["properties"][argument]["description"]


@pytest.mark.parametrize(
    ("schema", "added"),
    [
        ({"enum": ["华东"]}, {"type": "string", "description": 'One of: "华东".'}),
        ({"enum": [1, 2]}, {"type": "integer", "description": "One of: 1, 2."}),
        ({"enum": [1, None]}, {"type": ["integer", "null"], "description": "One of: 1, null."}),
        ({"items": {"maximum": 3}}, {"items": {"maximum": 3, "description": "Maximum: 3."}}),
        ({"anyOf": [{"const": 0}]}, {"anyOf": [{"const": 0, "description": "Always: 0."}]}),
        ({"properties": {"default": True}, "items": False}, {}),
    ],
)
def test_a_declared_schema_keeps_its_rules_and_gains_their_wording(schema, added):
    before = deepcopy(schema)
    assert spelled_out(schema) == before | added
    assert schema == before


def test_document_is_valid_and_its_schemas_stand_alone(api):
    response = api.send("sa", "GET", DOCUMENT)
    schemathesis.openapi.from_dict(response.json()).validate()
    # Inside the document, such a reference would start from the wrong root.
    assert b"#/$defs" not in response.content


def test_a_client_that_follows_the_document_gets_what_it_describes(api, settings):
    document = api.send("cust1", "GET", DOCUMENT).json()
    address = document["servers"][0]["url"] + "/gongdan_get_own_tickets"
    answer = api.send("cust1", "POST", address.removeprefix(settings.PUBLIC_URL), {"limit": 1})
    described = document["paths"]["/gongdan_get_own_tickets"]["post"]["responses"]["200"]
    jsonschema_rs.validate(described["content"]["application/json"]["schema"], answer.json())
    assert len(answer.json()["data"]) == 1


def test_a_tool_with_no_required_argument_needs_no_body(api):
    assert api.send("cust1", "POST", OWN_TICKETS).json()["data"]


@pytest.mark.parametrize("body", [b"{", ["limit"]])
def test_a_malformed_body_is_refused_and_audited(api, body):
    response = api.send("cust1", "POST", OWN_TICKETS, body)
    assert refusal(response) == (400, "invalid_params")
    assert audit_row(response).meta["route"] == "openapi"


def test_a_get_calls_nothing(api, standins):
    assert refusal(api.send("cust1", "GET", OWN_TICKETS)) == (405, "method_not_allowed")
    assert not standins.gongdan.requests


def test_an_admin_token_gets_no_document(api):
    assert refusal(api.send("sa", "GET", DOCUMENT, scopes=["admin"])) == (403, "forbidden")


def test_a_cookie_signs_nobody_in(api):
    api.client.force_login(user("sa"), "django.contrib.auth.backends.ModelBackend")
    assert api.client.get("/api/me").status_code == 200
    for response in (api.client.get(DOCUMENT), api.client.post(OWN_TICKETS)):
        assert refusal(response) == (401, "unauthenticated")


def test_another_site_may_send_a_token_but_no_other_credential(api):
    origin = {"Origin": "https://chat.example"}
    preflight = api.client.options(OWN_TICKETS, headers=origin)
    allowed = preflight["Access-Control-Allow-Headers"].lower().split(", ")
    assert "authorization" in allowed
    assert not {"*", "x-dev-user"} & set(allowed)
    answer = api.send("cust1", "POST", OWN_TICKETS, headers=origin)
    for response in (preflight, answer, api.client.get(DOCUMENT, headers=origin)):
        assert response["Access-Control-Allow-Origin"] == "*"
        assert "Access-Control-Allow-Credentials" not in response


@pytest.mark.parametrize("path", ["/api/me", "/api/tools/call", "/mcp"])
def test_other_routes_stay_closed_to_other_sites(api, path):
    response = api.send("cust1", "OPTIONS", path, headers={"Origin": "https://chat.example"})
    assert "Access-Control-Allow-Origin" not in response


def test_a_write_sent_twice_under_one_key_is_made_once(api, standins):
    ticket = api.data("cust1", "gongdan.get_own_tickets", status="open")[0]
    body, key = {"ticket_id": ticket["id"], "content": "Any news?"}, {"Idempotency-Key": "k1"}
    first, second = (
        api.send("cust1", "POST", "/api/tools/gongdan_add_message", body, headers=key) for _ in "12"
    )
    assert first.json()["data"] == second.json()["data"]
    assert [request.method for request in standins.gongdan.requests].count("POST") == 1
