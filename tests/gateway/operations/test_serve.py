"""`serve` as real processes."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest
import requests
from django.core.management import CommandError, call_command

import audit.triggers
import policies.triggers
from config.errors import GatewayError
from gateway.address import reserve_port
from tests.gateway.operations.conftest import call, eventually, metric
from tests.live import MANAGE, Installation, free_port
from tools.standins import Reply, faults

LIMIT = 60


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("serve") / "data") as made:
        made.tokens = made.seed("ops1", "cust1", "sales1")
        yield made


@pytest.fixture(scope="module")
def server(seeded, running_standins):
    port = free_port()
    settings = {"METRICS_PORT": str(port), "RATE_LIMIT": f"{LIMIT}/hour"}
    started = seeded.start("serve", "--workers", "2", **running_standins.settings, **settings)
    started.metrics_url = f"http://127.0.0.1:{port}/metrics"
    eventually(lambda: len(listeners(started)) == 2)
    return started


def listeners(server):
    children = psutil.Process(server.process.pid).children()
    return [c for c in children if any(s.status == "LISTEN" for s in c.net_connections())]


def test_serve_refuses_unapplied_migrations_and_applies_none(installation):
    done = installation.run("serve", check=False)
    assert done.returncode == 1
    assert "enterprise-gateway migrate" in done.stderr
    tables = "from django.db import connection as c; print(c.introspection.table_names())"
    assert installation.script(tables).strip() == "[]"


@pytest.mark.parametrize("triggers", [policies.triggers, audit.triggers], ids=["rules", "log"])
def test_serve_refuses_a_database_that_a_migration_left_without_triggers(
    db, triggers, capsys, settings
):
    settings.SECRET_KEY_IS_GENERATED = False
    triggers.remove_triggers()
    # On a taken port, so that a `serve` that got past its checks would stop all the same.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        serve = partial(call_command, "serve", port=taken.getsockname()[1])
        with pytest.raises(GatewayError, match="triggers of"):
            serve()
        with pytest.raises(CommandError):
            call_command("doctor")
        assert "triggers of" in capsys.readouterr().out
        call_command("migrate")
        call_command("doctor")
        with pytest.raises(CommandError, match="Cannot listen"):
            serve()


def test_a_role_that_owns_nothing_can_seal_with_the_documented_grants(installation):
    if not (url := installation.env["DATABASE_URL"]):
        pytest.skip("is about PostgreSQL")
    role = f"server_{uuid.uuid4().hex}"
    as_role = {"PGOPTIONS": f"-c role={role}"}
    installation.seed()
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute(f"CREATE ROLE {role}")
        try:
            owner.execute(
                f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}"
            )
            assert "lacks rights" in installation.run("serve", check=False, **as_role).stderr
            owner.execute(f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {role}")
            installation.run("doctor", **as_role)
            installation.run("audit", "seal", **as_role)
        finally:
            owner.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_the_rate_limit_and_the_metrics_span_the_workers(server, seeded, standins):
    tool = "xiaoshou.get_customer"
    with ThreadPoolExecutor(8) as pool:
        arguments = (server.url, seeded.tokens["sales1"], tool, {"customer_id": 1})
        statuses = list(pool.map(lambda _: call(*arguments).status_code, range(LIMIT + 10)))
    assert sorted(statuses) == [200] * LIMIT + [429] * 10
    assert metric(server, "gateway_calls_total", tool=tool, outcome="ok") == LIMIT
    assert metric(server, "gateway_calls_total", tool=tool, code="rate_limited") == 10
    assert metric(server, "gateway_upstream_seconds_count", tool=tool) == LIMIT
    assert metric(server, "gateway_call_seconds_count", tool=tool) == LIMIT + 10


def test_metrics_are_private_and_take_no_label_from_a_caller(server, seeded, standins):
    call(server.url, seeded.tokens["ops1"], "invented.tool")
    assert requests.get(f"{server.url}/metrics").status_code == 404
    assert "invented" not in requests.get(server.metrics_url).text
    assert metric(server, "gateway_calls_total", tool="unknown", outcome="denied") == 1


def test_metrics_show_withheld_rows_open_breakers_and_the_jobs(server, seeded, standins):
    token = seeded.tokens["ops1"]
    call(server.url, token, "gongdan.search_tickets", {})
    assert metric(server, "gateway_rows_withheld_total", reason="unmapped") == 1
    assert metric(server, "gateway_breaker_open", system="gongdan") == 0
    standins.kb.fault = faults.always(503, headers={"Retry-After": "60"})
    eventually(lambda: "paused" in call(server.url, token, "kb.search", {"query": "x"}).text)
    assert metric(server, "gateway_breaker_open", system="kb") == 1
    assert metric(server, "gateway_sync_age_seconds", system="gongdan") == float("inf")
    eventually(lambda: metric(server, "gateway_seal_lag_seconds") == 0)
    assert metric(server, "gateway_jobs_leader") == metric(server, "gateway_database_up") == 1


def test_the_request_id_is_in_the_header_the_upstream_and_a_clean_log(server, seeded, standins):
    token = seeded.tokens["cust1"]
    requests.get(f"{server.url}/planted?code=planted", headers={"Host": "planted.example.com"})
    requests.get(f"{server.url}/downloads/planted")
    standins.gongdan.fault = faults.always(500, {"message": "planted"})
    response = call(server.url, token, "gongdan.get_own_tickets", {}, {"X-Request-ID": "planted"})
    request_id = response.headers["X-Request-ID"]
    assert standins.gongdan.requests[-1].headers["X-Request-ID"] == request_id
    eventually(lambda: request_id in server.output)
    lines = [json.loads(line) for line in server.output.splitlines()]
    (logged,) = [line for line in lines if line.get("request_id") == request_id]
    assert (logged["route"], logged["status"]) == ("/api/tools/call", 502)
    for secret in ("planted", token, standins.gongdan.key, "CUST-0001"):
        assert secret not in server.output


def test_sigterm_lets_a_call_end_and_its_spans_go_out(seeded, standins):
    pytest.importorskip("opentelemetry.sdk", reason="needs the tracing extra")
    collector, trace_id = standins.jina, "ab" * 16
    collector.fault = lambda request: Reply(200)
    settings = standins.settings | {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    server = seeded.start("serve", "--no-jobs", **settings)
    arrived, answer = threading.Event(), threading.Event()
    standins.gongdan.fault = lambda request: arrived.set() or (answer.wait(30) and None)
    with ThreadPoolExecutor() as pool:
        parent = {"traceparent": f"00-{trace_id}-{'cd' * 8}-01"}
        calling = pool.submit(call, server.url, seeded.tokens["ops1"], headers=parent)
        assert arrived.wait(30)
        server.process.terminate()
        eventually(lambda: not listeners(server))
        # The next server need not wait for the call.
        reserve_port("127.0.0.1", urlsplit(server.url).port).close()
        answer.set()
        assert calling.result().status_code == 200
    assert server.process.wait(30) == 0
    assert calling.result().headers["X-Request-ID"] in server.output
    assert "periodic jobs" not in server.output
    spans = b"".join(request.body for request in collector.requests)
    assert spans.count(bytes.fromhex(trace_id)) == 2
    assert b"call gongdan.get_ticket" in spans
    assert b"TK-2026" not in spans


def test_a_wrong_tracing_setting_stops_serve_with_its_cause(seeded):
    pytest.importorskip("opentelemetry.sdk", reason="needs the tracing extra")
    port = str(free_port())
    wrong = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "OTEL_BSP_MAX_QUEUE_SIZE": "0"}
    done = seeded.run("serve", "--port", port, check=False, **wrong)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: An OTEL_ setting is wrong: max_queue")


def test_a_command_whose_reader_has_gone_ends_quietly(seeded):
    reader, writer = os.pipe()
    os.close(reader)
    env = os.environ | seeded.env | {"PYTHONUNBUFFERED": "1"}
    done = subprocess.run([*MANAGE, "doctor"], stdout=writer, stderr=subprocess.PIPE, env=env)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_on_sqlite_a_call_waits_for_a_writer_only_as_long_as_it_is_told(seeded, standins):
    if seeded.env["DATABASE_URL"]:
        pytest.skip("is about SQLite")
    server = seeded.start("serve", "--no-jobs", DATABASE_TIMEOUT="1", **standins.settings)
    with closing(sqlite3.connect(seeded.folder / "gateway.sqlite3")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert call(server.url, seeded.tokens["ops1"]).json()["error"]["code"] == "unavailable"
    assert call(server.url, seeded.tokens["ops1"]).status_code == 200
    eventually(lambda: "SQLITE_BUSY" in server.output)


def test_workers_end_when_the_main_process_is_killed(seeded):
    server = seeded.start("serve", "--no-jobs")
    family = psutil.Process(server.process.pid).children()
    server.process.kill()

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(has_ended, family)))


def test_ctrl_c_which_reaches_every_process_stops_the_server(seeded):
    server = seeded.start("serve", "--workers", "2")
    eventually(lambda: len(listeners(server)) == 2)
    for process in [server.process, *listeners(server)]:
        # The main process may have stopped a worker already.
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGINT)
    assert server.process.wait(30) == 0


def test_a_stop_that_comes_as_the_workers_start_is_not_lost(seeded):
    seeded.script(f"""
import os, signal, time
from django.core.management import call_command
os.register_at_fork(
    after_in_parent=lambda: os.kill(os.getpid(), signal.SIGTERM),
    after_in_child=lambda: time.sleep(1),
)
began = time.monotonic()
call_command("serve", "--port={free_port()}", "--workers=2", "--no-jobs")
assert time.monotonic() - began < 25, "a worker had to be killed"
""")
