"""The Python SDK, against a real server."""

import subprocess
import sys
import uuid
from pathlib import Path

import enterprise_gateway_client as sdk
import pytest
from enterprise_gateway_client import shapes
from enterprise_gateway_client.errors import ERROR_OF_CODE

from config import errors
from tests.live import free_port
from tools.standins import Reply, StandIn


@pytest.fixture
def client(live):
    with sdk.Client(f"{live.url}/", live.tokens["ops1"]) as made:
        yield made


@pytest.fixture
def ticket(client):
    return next(client.tools.rows("gongdan.search_tickets", {"status": "IN_PROGRESS"}))


def writes(live):
    return sum(request.method != "GET" for request in live.standins.gongdan.requests)


def test_answers_have_the_fields_that_their_types_declare(client):
    me, answer = client.me(), client.tools.call("gongdan.search_tickets")
    run, blocked = client.copilot.create("show my open tickets"), client.copilot.create("dance")
    assert (me["user"]["username"], blocked["state"]) == ("ops1", "blocked")
    for value, shape in [
        (me, shapes.Me),
        (me["user"], shapes.User),
        (client.capabilities()[0], shapes.Capability),
        (answer, shapes.Answer),
        (answer["meta"], shapes.Meta),
        (run, shapes.Run),
        (run["actions"][0], shapes.Action),
        (blocked["possible"][0], shapes.Possibility),
    ]:
        assert value.keys() == shape.__annotations__.keys()


def test_rows_follow_the_cursors_to_the_end(client):
    whole = client.tools.call("gongdan.search_tickets", {"limit": 500})["data"]
    assert len(whole) > 6
    assert list(client.tools.rows("gongdan.search_tickets", {"limit": 3})) == whole
    assert list(client.tools.rows("gongdan.get_ticket", {"ticket_id": whole[0]["id"]})) != []


@pytest.mark.parametrize(
    ("tool", "params", "kind", "code"),
    [
        ("xiaoshou.search_customers", {}, sdk.Forbidden, "tool_denied"),
        ("gongdan.search_tickets", {"limit": 0}, sdk.InvalidParams, "invalid_params"),
        ("gongdan.get_ticket", {"ticket_id": str(uuid.UUID(int=1))}, sdk.NotFound, "not_found"),
    ],
)
def test_a_refusal_is_raised_as_its_own_class(client, tool, params, kind, code):
    with pytest.raises(kind) as raised:
        client.tools.call(tool, params)
    assert raised.value.code == code
    assert raised.value.request_id


def test_every_code_that_a_call_can_meet_has_a_class_in_both_sdks():
    codes = {getattr(kind, "code", "") for kind in vars(errors).values()}
    # `outdated` is the admin API's, which the SDKs do not cover.
    assert codes - set(ERROR_OF_CODE) == {"", "internal_error", "method_not_allowed", "outdated"}
    typescript = (Path(sdk.__file__).parents[2] / "typescript/src/transport.ts").read_text()
    assert all(f"{c}: errors.{kind.__name__}," in typescript for c, kind in ERROR_OF_CODE.items())


def test_each_write_gets_a_new_key_unless_one_is_given(client, ticket, live):
    message = "gongdan.add_message", {"ticket_id": ticket["id"], "content": "已重启。"}
    client.tools.call(*message)
    client.tools.call(*message)
    key = str(uuid.uuid4())
    first, again = (client.tools.call(*message, idempotency_key=key) for _ in "12")
    assert first["data"] == again["data"]
    assert writes(live) == 3


def test_a_held_call_runs_only_once_it_is_confirmed(client, ticket, live):
    with pytest.raises(sdk.ConfirmationRequired) as held:
        client.tools.call(
            "gongdan.update_status", {"ticket_id": ticket["id"], "status": "PENDING_CLOSE"}
        )
    run_id = held.value.run_id
    assert client.copilot.get(run_id)["approval_url"] == held.value.approval_url
    with pytest.raises(sdk.ConfirmationRequired):
        client.copilot.execute(run_id)
    assert writes(live) == 0
    [action] = client.copilot.execute(run_id, confirmed=True)["actions"]
    assert (action["result"]["data"]["status"], writes(live)) == ("PENDING_CLOSE", 1)
    with pytest.raises(sdk.Conflict):
        client.copilot.cancel(run_id)


def test_runs_are_listed_across_pages_and_cancelled_ones_are_history(client):
    word = uuid.uuid4().hex
    actions = [{"tool": "gongdan.search_tickets", "params": {"q": word}}]
    made = [client.copilot.create(actions)["id"] for _ in range(21)]
    assert client.copilot.cancel(made[0])["state"] == "cancelled"
    assert [run["id"] for run in client.copilot.list(q=word)] == made[::-1]
    assert [run["id"] for run in client.copilot.history(q=word)] == made[:1]


def test_a_sentence_can_speak_of_the_selected_record(client, ticket):
    run = client.copilot.create("show this ticket", context={"ticket_id": ticket["id"]})
    assert client.copilot.execute(run["id"])["actions"][0]["result"]["data"]["id"] == ticket["id"]


def test_a_run_id_cannot_name_another_route(client):
    with pytest.raises(sdk.InvalidParams):
        client.copilot.get("../../me")


def test_a_wrong_token_is_unauthenticated(live):
    with pytest.raises(sdk.Unauthenticated):
        sdk.Client(live.url, "wrong").me()


def test_without_an_answer_the_error_holds_the_key_to_send_again():
    with pytest.raises(sdk.NoAnswer) as raised:
        sdk.Client(f"http://127.0.0.1:{free_port()}", "token").tools.call("kb.search")
    assert uuid.UUID(raised.value.idempotency_key)


def test_a_proxys_redirect_is_not_followed(live):
    class Proxy(StandIn):
        def routes(self):
            return {"GET /api/me": lambda _: Reply(307, b"", {"Location": f"{live.url}/api/me"})}

    proxy = Proxy(live.standins.company)
    proxy.start()
    with pytest.raises(sdk.NoAnswer, match="HTTP 307"):
        sdk.Client(proxy.url, live.tokens["ops1"]).me()
    proxy.stop()


def test_the_package_imports_nothing_of_the_gateway():
    code = "import sys, enterprise_gateway_client; assert 'django' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=Path(sdk.__file__).parents[1], check=True)
