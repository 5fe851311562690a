"""The topology of deploy/compose.yml as plain processes, on data moved over from SQLite."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import requests

from benchmarks.postgres import scratch_postgres
from benchmarks.processes import BenchmarkError, Server, program, run
from tests.gateway.operations.conftest import call, eventually
from tests.live import Installation, free_port

pytestmark = pytest.mark.skipif(
    not os.environ.get("TEST_DATABASE_URL"), reason="runs with the PostgreSQL suite"
)

DEPLOY = Path(__file__).parents[3] / "deploy"
DUMP = """
from django.apps import apps
from gateway.runs.isolation import EVERYONE, owned_by
import json
with owned_by(EVERYONE):
    print(json.dumps({
        model._meta.db_table: list(model._base_manager.order_by("pk").values())
        for model in apps.get_models(include_auto_created=True)
    }, default=str))
"""
HISTORY = """
from django.core.management import call_command
from accounts.models import Token, User
from audit.log import Author, Event, append
Token.objects.latest("id").delete()
User.objects.filter(username="ops1").update(metadata={"note": "华东\\t\\\\ \\n", "n": [1.5, None]})
append(Event(Author("test"), "call", meta={"z": 1e22, "a": 0.10, "text": "é\\n\\\\"}))
from gateway.callers import caller_for
from gateway.service import call_tool
try:
    closing = {"ticket_id": "TK-2026-77E0E4", "status": "PENDING_CLOSE"}
    caller = caller_for(str(User.objects.get(username="ops1").pk), "rest", "test")
    call_tool(caller, "gongdan.update_status", closing)
except Exception as stored:
    assert stored.code == "confirmation_required", stored
call_command("audit", "seal")
"""


def needed(name):
    try:
        return program(name, Path("/usr/sbin"), *Path("/usr/lib/postgresql").glob("*/bin"))
    except BenchmarkError:
        pytest.skip(f"needs {name}")


@pytest.fixture(scope="module")
def moved(tmp_path_factory, running_standins):
    needed("initdb")
    with ExitStack() as stack:
        postgres = stack.enter_context(scratch_postgres())
        script = [needed("psql"), postgres.url(), "-f", DEPLOY / "create-database.sql"]
        run(script, env={"DATABASE_PASSWORD": "made-up"})
        url = f"postgres://gateway:made-up@127.0.0.1:{postgres.port}/gateway"
        gateway = stack.enter_context(Installation(tmp_path_factory.mktemp("moved") / "data"))
        gateway.env |= running_standins.settings | {"DATABASE_URL": ""}
        tokens = gateway.seed("ops1", "sales1", "tech1")
        gateway.script(HISTORY)
        before = json.loads(gateway.script(DUMP))
        gateway.env["DATABASE_URL"] = url
        gateway.run("migrate")
        gateway.run("copy_from_sqlite")
        after = json.loads(gateway.script(DUMP))
        yield SimpleNamespace(
            postgres=postgres, gateway=gateway, tokens=tokens, before=before, after=after
        )


@pytest.fixture
def replica(moved, standins):
    server = moved.gateway.start()
    yield server
    server.stop()


def test_every_table_arrives_whole_and_new_rows_get_new_ids(moved):
    def content(dump):
        rows = {table: sorted(rows, key=lambda row: str(row)[:60]) for table, rows in dump.items()}
        return rows | {"policies_revision": None}

    assert content(moved.after) == content(moved.before)
    assert len(moved.after["policies_identitymap"]) > 10
    assert len(moved.after["runs_step"]) == 1
    moved.gateway.run("token", "create", "cust1")
    with moved.postgres.connect("gateway") as database:
        forced = "SELECT relforcerowsecurity FROM pg_class WHERE relname = 'runs_step'"
        assert database.execute(forced).fetchone() == (True,)
        assert database.execute("SELECT max(id) FROM accounts_token").fetchone() == (4,)
    moved.gateway.script(
        "from django.core.management import call_command as c; c('audit', 'seal'); "
        "c('audit', 'verify')"
    )


def test_a_database_in_use_is_never_copied_into(moved):
    assert "in use" in moved.gateway.run("copy_from_sqlite", check=False).stderr


def test_a_copy_that_fails_leaves_nothing_behind(moved, installation):
    broken = shutil.copy(moved.gateway.folder / "gateway.sqlite3", installation.folder)
    with closing(sqlite3.connect(broken)) as source, source:
        source.execute("UPDATE accounts_token SET name = printf('%.200c', 'x')")
    installation.run("migrate")
    assert "accounts_token" in installation.run("copy_from_sqlite", check=False).stderr
    count = "from accounts.models import *; print(User.objects.count(), Role.objects.count())"
    assert installation.script(count).split() == ["0", "6"]


def test_a_backup_restores_with_its_tokens_and_a_log_that_verifies(moved, tmp_path, standins):
    postgres, backup = moved.postgres, tmp_path / "gateway.dump"
    source = moved.gateway.env["DATABASE_URL"]
    url = source.rpartition("/")[0] + "/restored"
    dump = [needed("pg_dump"), "--enable-row-security", "--format=custom", "--file", backup, source]
    run(dump, env={"PGOPTIONS": "-c gateway.run_owner=*"})
    with postgres.connect() as cluster:
        cluster.execute("CREATE DATABASE restored OWNER gateway")
    run([needed("pg_restore"), "--exit-on-error", "--dbname", url, backup])
    with postgres.connect("restored") as database:
        assert database.execute("SELECT count(*) FROM runs_step").fetchone() == (1,)
    moved.gateway.run("audit", "verify", DATABASE_URL=url)
    server = moved.gateway.start(DATABASE_URL=url)
    assert call(server.url, moved.tokens["ops1"]).status_code == 200
    server.stop()


def test_a_database_that_restarts_stops_or_hangs_is_ridden_out(moved, replica):
    def status():
        return call(replica.url, moved.tokens["ops1"]).status_code

    assert status() == 200
    moved.postgres.restart()
    assert status() == 200

    moved.postgres.stop(crash=True)
    try:
        assert status() == 503
        assert requests.get(f"{replica.url}/health").status_code == 503
        page = requests.get(f"{replica.url}/admin/", cookies={"sessionid": "a" * 32})
        assert (page.status_code, page.headers["Content-Type"][:10]) == (503, "text/plain")
    finally:
        moved.postgres.start()
    eventually(lambda: status() == 200)

    postmaster = psutil.Process(moved.postgres.server.process.pid)
    family = [postmaster, *postmaster.children()]
    try:
        for process in family:
            process.send_signal(signal.SIGSTOP)
        assert status() == 503
    finally:
        for process in family:
            process.send_signal(signal.SIGCONT)
    eventually(lambda: status() == 200)


def test_serve_says_why_it_cannot_connect(moved):
    url = moved.gateway.env["DATABASE_URL"].replace("made-up", "wrong")
    done = moved.gateway.run("serve", check=False, DATABASE_URL=url)
    assert done.returncode == 1
    assert "password authentication failed" in done.stderr


def start_proxy(folder, port, replicas):
    """deploy/nginx.conf, with only its addresses and folders changed."""
    certificate = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=gateway"]
    files = ["-keyout", "key.pem", "-out", "certificate.pem"]
    run(
        [needed("openssl"), *certificate, "-addext", "subjectAltName=IP:127.0.0.1", *files],
        cwd=folder,
    )
    site = (DEPLOY / "nginx.conf").read_text()
    for old, new in {
        "gateway-1:8000": replicas[0].url.removeprefix("http://"),
        "gateway-2:8000": replicas[1].url.removeprefix("http://"),
        "listen 80": f"listen 127.0.0.1:{free_port()}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/nginx/tls": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        site = site.replace(old, new)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; pid {folder}/pid; events {{}} http {{ {scratch}\n{site} }}"
    )
    command = [needed("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    return Server(command, log=folder / "nginx.log")


def test_two_replicas_behind_the_proxy_share_a_limit_and_outlive_one_another(
    moved, standins, redis_server, tmp_path
):
    port = free_port()
    url, trusted = f"https://127.0.0.1:{port}", {"verify": tmp_path / "certificate.pem"}
    settings = {"PUBLIC_URL": url, "REDIS_URL": redis_server.url, "RATE_LIMIT": "8/hour"}
    first, second = (moved.gateway.start(**settings) for _ in range(2))
    with start_proxy(tmp_path, port, [first, second]) as proxy:
        proxy.wait_until((tmp_path / "pid").exists)
        page = requests.get(f"{url}/admin/", **trusted)
        assert page.status_code == 200
        assert [cookie.secure for cookie in page.cookies] == [True]

        arguments = (url, moved.tokens["sales1"], "xiaoshou.get_customer", {"customer_id": 1})
        statuses = [call(*arguments, **trusted).status_code for _ in range(10)]
        assert statuses == [200] * 8 + [429] * 2
        eventually(lambda: all("/api/tools/call" in server.output for server in (first, second)))

        leads = "now runs the periodic jobs"
        assert leads in first.output
        assert leads not in second.output
        first.process.kill()
        eventually(lambda: leads in second.output)
        assert {call(url, moved.tokens["ops1"], **trusted).status_code for _ in range(4)} == {200}
    second.stop()


def compose_config(folder, file, *options):
    """What Compose makes of a file. It needs no engine for that."""
    standalone = shutil.which("docker-compose")
    command = [standalone] if standalone else [needed("docker"), "compose"]
    if subprocess.run([*command, "version"], capture_output=True).returncode:
        pytest.skip("needs Docker Compose")
    command += [*options, "--file", file, "config", "--format=json"]
    return json.loads(run(command, cwd=folder, env={"PATH": os.environ["PATH"]}))["services"]


def test_the_demos_compose_file_publishes_on_loopback_only():
    services = compose_config(DEPLOY.parent, "docker-compose.yml", "--env-file", ".env.example")
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"]


def test_the_production_compose_file_needs_its_secrets_and_publishes_only_the_proxy(tmp_path):
    shutil.copytree(DEPLOY, tmp_path / "deploy")
    settings = Path(shutil.copy(DEPLOY.parent / ".env.example", tmp_path / ".env"))
    with pytest.raises(BenchmarkError, match=r"Set \w+ in \.env"):
        compose_config(tmp_path, "deploy/compose.yml", "--env-file", ".env")
    names = ("PUBLIC_URL", "SECRET_KEY", "DATABASE_PASSWORD", "DATABASE_ADMIN_PASSWORD")
    settings.write_text(settings.read_text() + "".join(f"{name}=x\n" for name in names))
    services = compose_config(tmp_path, "deploy/compose.yml", "--env-file", ".env")
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    assert services["gateway-1"]["environment"]["DATABASE_ADMIN_PASSWORD"] == ""
