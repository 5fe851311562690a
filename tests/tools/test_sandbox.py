import json

import pytest

from tests.api import audit_row, refusal
from tools.adapters import sandbox
from tools.http import Upstream
from tools.registry import registry
from tools.standins import Reply, faults


@pytest.fixture
def daytona(standins, monkeypatch):
    monkeypatch.setattr(sandbox, "POLL_SECONDS", 0.01)
    return standins.sandbox


def run(api):
    return api.call("tech1", "sandbox.run", code="print('my program')")


def runs(daytona):
    return [request for request in daytona.requests if request.path.endswith("code-run")]


def test_code_runs_offline_with_a_time_limit_in_a_sandbox_that_is_then_deleted(api, daytona):
    daytona.exit_code, daytona.output = 3, "Traceback"
    response = run(api)
    assert response.json()["data"] == {
        "exitCode": 3,
        "result": "Traceback",
        "truncated": False,
        "timedOut": False,
    }
    created = daytona.requests[0].json
    assert (created["networkBlockAll"], created["autoDeleteInterval"]) == (True, 0)
    assert runs(daytona)[0].json["timeout"] == 20
    assert daytona.sandboxes == {}
    assert audit_row(response).request == {"code": {"length": 19}}


@pytest.mark.parametrize("character", ["x", "字", "\x01", "😀"])
@pytest.mark.parametrize("escaped", [False, True])
def test_endless_output_is_cut_wherever_the_cut_falls(api, daytona, character, escaped):
    body = json.dumps({"exitCode": 0, "result": character * 300_000}, ensure_ascii=escaped)
    daytona.fault = faults.only(faults.always(200, body.encode()), path="code-run")
    data = run(api).json()["data"]
    assert (data["result"], data["truncated"], data["exitCode"]) == (character * 20_000, True, 0)


def test_program_that_runs_too_long_says_so(api, daytona):
    daytona.fault = faults.only(faults.always(408, {"code": "ANY"}), path="code-run")
    assert run(api).json()["data"]["timedOut"] is True
    assert daytona.sandboxes == {}


@pytest.mark.parametrize("fault", [faults.drop_after(), faults.always(503), faults.html_page()])
def test_failed_run_is_not_repeated_and_its_sandbox_is_deleted(api, daytona, fault):
    daytona.fault = faults.only(fault, path="code-run")
    assert refusal(run(api)) == (504, "outcome_unknown")
    assert (len(runs(daytona)), daytona.sandboxes) == (1, {})


def test_sandbox_is_deleted_by_name_when_the_answer_to_its_creation_is_lost(api, daytona):
    daytona.fault = faults.only(faults.drop_after(), method="POST")
    assert refusal(run(api)) == (504, "outcome_unknown")
    assert [request.method for request in daytona.requests] == ["POST", "DELETE", "DELETE"]
    assert daytona.sandboxes == {}


@pytest.mark.parametrize("flaw", ["failed start", "open network", "foreign toolbox"])
def test_no_code_is_sent_to_a_sandbox_that_is_not_right(api, daytona, standins, flaw):
    def open_network(request):
        return Reply(200, daytona.answer(request).body | {"networkBlockAll": False})

    if flaw == "failed start":
        daytona.start_state = "error"
    elif flaw == "open network":
        daytona.fault = faults.only(open_network, method="GET")
    else:
        daytona.toolbox_url = f"{standins.kb.url}/toolbox"
    assert refusal(run(api)) == (502, "upstream_error")
    assert (runs(daytona), daytona.sandboxes, list(standins.kb.requests)) == ([], {}, [])


def test_toolbox_on_the_configured_host_is_used(api, daytona, standins, configure):
    configure(DAYTONA_TOOLBOX_URL=standins.kb.url)
    daytona.toolbox_url = f"{standins.kb.url}/toolbox"
    standins.kb.fault = faults.always(200, {"exitCode": 0, "result": "42"})
    assert run(api).json()["data"]["result"] == "42"


def test_sandbox_is_deleted_past_the_deadline_and_with_the_breaker_open(daytona):
    upstream = Upstream(registry().clients["sandbox"])

    def stall(request):
        upstream.deadline = 0
        for _ in range(10):
            upstream.client.breaker.record(healthy=False)

    daytona.start_state = "pulling_snapshot"
    daytona.fault = faults.only(stall, method="POST")
    with pytest.raises(sandbox.UpstreamTimeout, match="did not start in time"):
        sandbox.run_program(upstream, sandbox.Program(code="1"), None)
    assert daytona.sandboxes == {}


def test_result_survives_a_failed_deletion(api, daytona, caplog):
    daytona.fault = faults.only(faults.always(500), method="DELETE")
    assert run(api).status_code == 200
    assert "left for Daytona to expire" in caplog.text
