"""Two server processes on one database. On PostgreSQL they use a role that is no superuser."""

import json
import os
import shutil
import sqlite3
import subprocess
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest
import requests

from tests.gateway.runs.actions import message, read_ticket, states
from tests.gateway.runs.conftest import EVERY_SCOPE
from tests.live import Installation
from tools.standins import faults

CLUSTER = os.environ.get("TEST_DATABASE_URL")
on_postgresql = pytest.mark.skipif(not CLUSTER, reason="needs TEST_DATABASE_URL")


class Gateway:
    def __init__(self, installation, upstreams):
        self.installation, self.database_url = installation, installation.env["DATABASE_URL"]
        self.tokens = installation.seed("tech1", "ops1", scopes=EVERY_SCOPE)
        with ThreadPoolExecutor() as pool:
            start = lambda _: installation.start("serve", "--no-jobs", **upstreams)  # noqa: E731
            self.servers = list(pool.map(start, range(2)))

    def send(self, server, method, path, body=None, key=None, username="tech1"):
        headers = {"Authorization": f"Bearer {self.tokens[username]}", "Idempotency-Key": key}
        url = f"{self.servers[server % 2].url}/api/{path}"
        return requests.request(method, url, json=body, headers=headers, timeout=60)

    def plan(self, *actions, username="tech1"):
        body, key = {"actions": actions}, uuid.uuid4().hex
        return self.send(0, "POST", "copilot/runs", body, key, username).json()["id"]

    def execute(self, server, run):
        return self.send(server, "POST", f"copilot/runs/{run}/execute", {"confirmed": True})

    def get(self, run):
        return self.send(0, "GET", f"copilot/runs/{run}").json()

    def end_leases(self):
        statement = "UPDATE runs_run SET due_at = created_at WHERE state = 'executing'"
        if self.database_url:
            with psycopg.connect(self.database_url, options="-c gateway.run_owner=*") as database:
                database.execute(statement)
            return
        with closing(sqlite3.connect(self.installation.folder / "gateway.sqlite3")) as file, file:
            file.execute(statement)


def as_superuser(*statements):
    with psycopg.connect(CLUSTER, autocommit=True) as database:
        for statement in statements:
            database.execute(statement)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, running_standins):
    role = f"ordinary_{uuid.uuid4().hex}"
    with Installation(tmp_path_factory.mktemp("runs") / "data") as installation:
        if CLUSTER:
            url = urlsplit(installation.env["DATABASE_URL"])
            as_superuser(
                f"CREATE ROLE {role} LOGIN PASSWORD '{role}'",
                f"ALTER DATABASE {url.path[1:]} OWNER TO {role}",
            )
            address = f"{role}:{role}@{url.netloc.rpartition('@')[2]}"
            installation.env["DATABASE_URL"] = url._replace(netloc=address).geturl()
        yield Gateway(installation, running_standins.settings)
    if CLUSTER:
        as_superuser(f"DROP ROLE {role}")


def at_once(count, work):
    barrier = threading.Barrier(count)

    def after_the_others(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(after_the_others, range(count)))


def statuses(responses):
    return Counter(response.status_code for response in responses)


def test_twenty_executes_at_once_make_one_write(gateway, standins):
    run = gateway.plan(message())
    assert statuses(at_once(20, lambda n: gateway.execute(n, run))) == {200: 1, 409: 19}
    assert len(standins.gongdan.writes) == 1
    assert states(gateway.get(run)) == ["completed", "completed"]


def test_twenty_requests_at_once_under_one_key_make_one_run(gateway, standins):
    body = {"actions": [message()]}
    answers = at_once(20, lambda n: gateway.send(n, "POST", "copilot/runs", body, "plan"))
    assert statuses(answers) == {201: 1, 200: 19}
    assert len({answer.json()["id"] for answer in answers}) == 1


def test_twenty_direct_writes_at_once_under_one_key_make_one_write(gateway, standins):
    answers = at_once(20, lambda n: gateway.send(n, "POST", "tools/call", message(), "write"))
    assert set(statuses(answers)) <= {200, 409}
    assert len({answer.json()["data"]["id"] for answer in answers if answer.ok}) == 1
    assert len(standins.gongdan.writes) == 1


def test_execute_racing_cancel_has_one_winner(gateway, standins):
    def race(run):
        paths = [("execute", {"confirmed": True}), ("cancel", None)]
        return at_once(
            2, lambda n: gateway.send(n, "POST", f"copilot/runs/{run}/{paths[n][0]}", paths[n][1])
        )

    for _ in range(10):
        standins.reset()
        run = gateway.plan(message())
        executed, cancelled = race(run)
        assert statuses([executed, cancelled]) == {200: 1, 409: 1}
        outcome = (gateway.get(run)["state"], len(standins.gongdan.writes))
        assert outcome == (("completed", 1) if executed.ok else ("cancelled", 0))


@on_postgresql
def test_the_database_itself_keeps_a_run_to_its_owner(gateway, standins):
    mine, theirs = gateway.plan(read_ticket()), gateway.plan(read_ticket(), username="ops1")
    me = gateway.send(0, "GET", "me").json()["user"]["id"]
    with psycopg.connect(gateway.database_url) as database:
        database.execute("SELECT set_config('gateway.run_owner', %s, true)", [me])
        for query in ("SELECT id::text FROM runs_run", "SELECT run_id::text FROM runs_step"):
            assert {mine, theirs} & {found for (found,) in database.execute(query)} == {mine}
        assert database.execute("DELETE FROM runs_step WHERE run_id = %s", [theirs]).rowcount == 0
        with pytest.raises(psycopg.errors.InsufficientPrivilege), database.transaction():
            database.execute("UPDATE runs_run SET owner_id = gen_random_uuid()")
        database.commit()
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="run_owner is not set"):
            database.execute("SELECT count(*) FROM runs_run")


@on_postgresql
def test_dumpdata_and_the_sweep_reach_everyones_runs(gateway, standins):
    runs = {gateway.plan(read_ticket(), username=name) for name in ("tech1", "ops1")}
    printed = gateway.installation.script(
        "from django.core.management import call_command\n"
        "from django.db.models import F\n"
        "from gateway.runs import isolation, models, sweep\n"
        "with isolation.owned_by('*'): models.Run.objects.filter(state='plan_ready')"
        ".update(due_at=F('created_at'))\n"
        "sweep.sweep_runs()\n"
        "call_command('dumpdata', 'runs.run')"
    )
    dumped = {row["pk"]: row["fields"]["state"] for row in json.loads(printed)}
    assert [dumped[run] for run in runs] == ["cancelled", "cancelled"]


@on_postgresql
@pytest.mark.skipif(not shutil.which("pg_dump"), reason="needs pg_dump")
def test_a_backup_holds_everyones_runs_or_fails(gateway, standins):
    runs = [gateway.plan(read_ticket(), username=name) for name in ("tech1", "ops1")]

    def dump(*options, **env):
        command = ["pg_dump", *options, gateway.database_url]
        return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)

    whole = dump("--enable-row-security", PGOPTIONS="-c gateway.run_owner=*")
    if "version mismatch" in whole.stderr:
        pytest.skip("needs a pg_dump as new as the server")
    # Each id is a column of its run and of its one step.
    assert (whole.returncode, [whole.stdout.split().count(run) for run in runs]) == (0, [2, 2])
    for options in ([], ["--enable-row-security"]):
        assert "row-level security" in dump(*options).stderr


def test_killing_the_worker_loses_no_finished_step_and_repeats_none(gateway, standins):
    run = gateway.plan(message("First."), message("Second."), message("Third."))
    is_in_flight = threading.Event()

    def hang_on_the_second(request):
        if b"Second." in request.body:
            is_in_flight.set()
            faults.hang()(request)

    standins.gongdan.fault = hang_on_the_second
    with ThreadPoolExecutor() as pool:
        lost = pool.submit(gateway.execute, 1, run)
        assert is_in_flight.wait(30)
        assert states(gateway.get(run)) == ["executing", "completed", "running", "pending"]
        for worker in psutil.Process(gateway.servers[1].process.pid).children():
            worker.kill()
        assert isinstance(lost.exception(), requests.ConnectionError)

    assert gateway.execute(0, run).status_code == 409
    gateway.end_leases()
    after = gateway.get(run)
    assert states(after) == ["partial", "completed", "unknown", "skipped"]
    assert after["actions"][0]["result"]["data"]["content"] == "First."
    assert after["actions"][1]["error"]["code"] == "outcome_unknown"
    assert gateway.execute(0, run).status_code == 409
    sent = [json.loads(write.body)["content"] for write in standins.gongdan.writes]
    assert sent == ["First.", "Second."]
