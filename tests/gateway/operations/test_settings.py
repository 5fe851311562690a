import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import OperationalError
from django.test import Client

from accounts.models import User
from config.settings.environment import address_settings, database_settings, text
from gateway import server
from tests.api import user


@pytest.mark.parametrize(
    "url",
    [
        "nonsense",
        "mysql://u:hunter2@host/name",
        "postgres://u:hunter2@host:port/name",
        "postgres://u:hunter2#x@host/name",
        "postgres://u:hunter2@host",
        "postgres://u:hunter2@[host/name",
        "sqlite://:memory:",
    ],
)
def test_a_malformed_database_url_is_refused_without_repeating_it(url, tmp_path):
    with pytest.raises(ImproperlyConfigured, match="DATABASE_URL must look like") as raised:
        database_settings(url, tmp_path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("postgresql://u:a%23b@db:5432/name?sslmode=require", "db"),
        ("postgres://u:a%23b@db/name/?pool=true", "db"),
        ("postgres://u:a%23b@one:5432,two:5433/name", "one,two"),
    ],
)
def test_a_postgresql_url_may_have_options_and_several_hosts(url, host, tmp_path):
    database = database_settings(url, tmp_path)
    assert (database["HOST"], database["PASSWORD"], database["NAME"]) == (host, "a#b", "name")
    assert database["OPTIONS"]["pool"]["max_size"] == 8


@pytest.mark.parametrize(
    ("typed", "meant"),
    [('"/data" ', "/data"), ("'a,b'", "a,b"), ('""', "unset"), (" ", "unset"), ("'a", "'a")],
)
def test_quotes_that_an_env_file_passes_on_are_no_part_of_a_value(monkeypatch, typed, meant):
    monkeypatch.setenv("SOME_SETTING", typed)
    assert text("SOME_SETTING", "unset") == meant


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        ("https://Gateway.example.com:443/", "https://gateway.example.com"),
        ("https://网关.example.com:8443", "https://xn--d6q013i.example.com:8443"),
        ("http://[::1]:8000", "http://[::1]:8000"),
    ],
)
def test_the_public_address_is_kept_as_browsers_send_it(typed, origin):
    made = address_settings(typed)
    assert made["CSRF_TRUSTED_ORIGINS"] == [origin]
    assert made["ALLOWED_HOSTS"][0] in origin


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("PUBLIC_URL", "https://gateway.example.com # live"),
        ("PUBLIC_URL", "https://a.example.com,b.example.com"),
        ("OIDC_ISSUER", "login.example.com"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "collector:4318"),
        ("SYNC_INTERVAL", "999999999999"),
    ],
)
def test_a_setting_that_could_never_work_stops_a_command_by_name(installation, name, typed):
    done = installation.run("check", check=False, **{name: typed})
    assert done.returncode == 1
    assert f"{name} must" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("changed", "arguments", "told"),
    [
        ({"SECRET_KEY": "short"}, [], "at least 32 characters"),
        ({"SECRET_KEY": "a," * 30}, [], "no comma"),
        ({"RATE_LIMIT": "lots"}, [], "RATE_LIMIT must"),
        ({"RATE_LIMIT": "5/second;9/hour"}, [], "RATE_LIMIT must"),
        ({"RATE_LIMIT": "0/minute"}, [], "RATE_LIMIT must"),
        ({"REDIS_URL": "localhost"}, [], "REDIS_URL must"),
        ({"REDIS_URL": "redis://127.0.0.1:1/0?wait=1"}, [], "REDIS_URL must"),
        ({}, ["--workers", "0"], "from 1 to"),
        ({}, ["--port", "70000"], "from 1 to"),
    ],
)
def test_serve_refuses_a_bad_setting_by_name(settings, changed, arguments, told):
    settings.SECRET_KEY_IS_GENERATED = False
    for name, value in changed.items():
        setattr(settings, name, value)
    with pytest.raises((CommandError, ImproperlyConfigured), match=told):
        call_command("serve", *arguments)


@pytest.fixture
def behind_tls(settings):
    for name, value in address_settings("https://gateway.example.com:443").items():
        setattr(settings, name, value)
    return Client(headers={"Host": "gateway.example.com"})


def test_the_deployment_checks_pass_with_an_https_address(installation):
    done = installation.run(
        "check", "--deploy", "--fail-level=WARNING", PUBLIC_URL="https://gateway.example.com"
    )
    assert "no issues (0 silenced)" in done.stdout


@pytest.mark.parametrize("headers", [{}, {"X-Forwarded-Proto": "https"}])
def test_a_request_through_a_tls_proxy_is_not_redirected(db, behind_tls, headers):
    response = behind_tls.get("/static/admin/css/base.css", headers=headers)
    assert response.status_code == 200
    assert "max-age" in response["Strict-Transport-Security"]


def test_a_page_asked_for_in_the_clear_goes_to_https_but_health_answers(db, behind_tls):
    clear = {"X-Forwarded-Proto": "http"}
    assert behind_tls.get("/", headers=clear)["Location"] == "https://gateway.example.com/"
    assert behind_tls.get("/health", headers=clear | {"Host": "10.0.0.7"}).status_code == 200


@pytest.mark.parametrize(("fault", "status"), [(OperationalError, 503), (KeyError, 500)])
def test_a_page_that_fails_gives_plain_text_and_its_request_id(demo, monkeypatch, fault, status):
    client = Client(raise_request_exception=False)
    client.force_login(user("sa"))

    def fail(*arguments, **options):
        raise fault("a secret")

    monkeypatch.setattr(User, "from_db", fail)
    response = client.get("/admin/")
    assert (response.status_code, response["Content-Type"][:10]) == (status, "text/plain")
    assert response["X-Request-ID"] in response.text
    assert "secret" not in response.text


def test_rotating_the_key_keeps_tokens_and_sessions_and_ends_cursors(api, client, settings):
    client.force_login(user("sa"))
    cursor = api.answer("ops1", "gongdan.search_tickets", limit=2)["meta"]["next_cursor"]
    settings.SECRET_KEY_FALLBACKS = [settings.SECRET_KEY]
    settings.SECRET_KEY = "another " * 8
    assert client.get("/api/me").status_code == 200
    assert api.call("ops1", "gongdan.search_tickets", limit=2).status_code == 200
    assert api.call("ops1", "gongdan.search_tickets", limit=2, cursor=cursor).status_code == 400


@pytest.mark.parametrize(
    ("cores", "files", "workers"),
    [
        (64, {}, 4),
        (2, {}, 2),
        (64, {"cpu.max": "max 100000"}, 4),
        (64, {"cpu.max": "50000 100000"}, 1),
        (64, {"cpu/cpu.cfs_quota_us": "150000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        (3, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_default_workers_follow_a_containers_limits(monkeypatch, tmp_path, cores, files, workers):
    (tmp_path / "cpu").mkdir()
    for name, stated in files.items():
        (tmp_path / name).write_text(f"{stated}\n")
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr(server, "_allowed_cores", lambda: list(range(cores)))
    monkeypatch.setattr(server, "CGROUP", tmp_path)
    assert server.default_workers() == workers


def test_only_its_owner_can_read_a_new_sqlite_file(tmp_path):
    assert database_settings("", tmp_path)["NAME"].stat().st_mode & 0o077 == 0
