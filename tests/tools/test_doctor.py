import io
from contextlib import suppress

import pytest
from django.core.management import CommandError, call_command
from django.test import override_settings

from tests.audit.entries import write_sealed
from tests.live import free_port
from tools.standins import Reply, faults


@override_settings(SECRET_KEY_IS_GENERATED=False)
def doctor():
    """Whether it passed, and what it printed."""
    printed = io.StringIO()
    with suppress(CommandError):
        call_command("doctor", stdout=printed, no_color=True)
        return True, printed.getvalue()
    return False, printed.getvalue()


def test_sound_installation_passes_without_spending_or_printing_a_key(demo, standins):
    passed, printed = doctor()
    assert passed
    assert printed.count("ok     ") == 9
    assert not any(standin.key in printed for standin in standins.all)
    assert [request.json for request in standins.serper.requests] == [{}]
    assert standins.sandbox.writes == standins.doc.writes == standins.gongdan.writes == []


def test_every_wrong_key_is_found_and_its_setting_named(demo, standins, configure):
    keys = [name for name in standins.settings if name.endswith("_KEY")]
    configure(**dict.fromkeys(keys, "wrong-key"))
    passed, printed = doctor()
    assert not passed
    assert printed.count("It refuses the key") == len(keys) == 7
    assert all(name in printed for name in keys)
    assert "wrong-key" not in printed


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (faults.html_page(), "not this API"),
        (faults.redirect("/elsewhere"), "redirects"),
        (faults.always(500), "its own log"),
    ],
)
def test_each_fault_has_its_remedy(demo, standins, fault, advice):
    standins.kb.fault = fault
    passed, printed = doctor()
    assert (passed, printed.count("FAILED")) == (False, 1)
    assert advice in printed


def test_closed_port_missing_right_and_empty_account_are_told_apart(demo, standins, configure):
    configure(KB_AGENT_URL=f"http://127.0.0.1:{free_port()}")
    standins.cloudcost.modules.remove("dashboard")
    standins.serper.has_credits = False
    printed = doctor()[1]
    assert all(s in printed for s in ("Nothing answers", "`dashboard` module", "out of credit"))


def test_unconfigured_system_is_off_but_a_half_configured_one_fails(demo, configure):
    configure(KB_AGENT_URL=None, KB_API_KEY=None)
    passed, printed = doctor()
    assert passed
    assert "off    kb" in printed
    configure(DOC_AGENT_KEY=None)
    assert "FAILED doc\n         It is half configured. Set DOC_AGENT_KEY." in doctor()[1]


def test_cloudcost_key_that_sees_too_little_or_too_much_is_pointed_out(demo, standins):
    answers = {"/api/dashboard/overview": {"total_cost": 0}, "/api/sync/last": {}}
    standins.cloudcost.fault = lambda r: Reply(200, answers[r.path]) if r.path in answers else None
    printed = doctor()[1]
    assert "every cloud account" in printed
    assert "stored cloud credentials" in printed


def test_unreachable_issuer_fails(demo, settings):
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    settings.OIDC_CLIENT_ID = settings.OIDC_CLIENT_SECRET = "gateway"
    passed, printed = doctor()
    assert not passed
    assert "FAILED sign-in" in printed


def test_command_reports_an_empty_database_and_a_broken_connector_together(installation, tmp_path):
    (tmp_path / "broken.yaml").write_text("system: broken")
    done = installation.run("doctor", check=False, CONNECTORS_DIR=str(tmp_path))
    assert done.returncode == 1
    assert "enterprise-gateway migrate" in done.stdout
    assert "broken.yaml: url_env: It is required." in done.stdout


@pytest.mark.parametrize(
    ("changed", "told"),
    [
        ({"SECRET_KEY": "short"}, "at least 32"),
        ({"SECRET_KEY": "rotated-without-a-fallback-" * 2}, "SECRET_KEY_FALLBACKS"),
        ({"RATE_LIMIT": "lots"}, "RATE_LIMIT must"),
        ({"REDIS_URL": "redis://127.0.0.1:{port}"}, "Check REDIS_URL"),
        ({"AUDIT_RETENTION_DAYS": "1", "AUDIT_ARCHIVE_DIR": f"{__file__}/old"}, "Archives cannot"),
    ],
)
def test_a_setting_that_would_fail_the_server_or_its_jobs_fails(demo, settings, changed, told):
    write_sealed(1)
    for name, value in changed.items():
        setattr(settings, name, value.format(port=free_port()))
    passed, printed = doctor()
    assert not passed
    assert told in printed
