from urllib.parse import urlsplit

import pytest
from django.test import Client

from audit.models import AuditLog
from gateway import downloads
from tests.api import audit_row, refusal, user
from tests.factories import grant
from tools.standins import faults


def generate(api):
    return api.call("sales1", "doc.generate", prompt="A report", title="Plan")


@pytest.fixture
def link(api):
    return urlsplit(generate(api).json()["data"]["url"]).path


def answer_with(standins, url):
    body = {"success": True, "filename": "报告 1.docx", "url": url}
    standins.doc.fault = faults.only(faults.always(200, body), method="POST")


def test_owner_downloads_by_token_or_session_and_both_are_audited(api, standins, link):
    [(name, content)] = standins.doc.files.items()
    made = AuditLog.objects.latest("id")
    browser = Client()
    browser.force_login(user("sales1"))
    for response in api.send("sales1", "GET", link), browser.get(link):
        assert b"".join(response.streaming_content) == content
        assert response["Content-Disposition"] == f'attachment; filename="{name}"'
        row = audit_row(response)
        assert (row.meta["route"], row.meta["file"]) == ("download", made.meta["file"])


@pytest.mark.parametrize("other", ["tech1", "sa"])
def test_link_is_of_no_use_to_anybody_else(api, standins, link, other):
    response = api.send(other, "GET", link)
    assert refusal(response) == (404, "not_found")
    assert audit_row(response).meta["reason"] == "not_the_owner"
    assert len(standins.doc.requests) == 1


def test_link_stops_with_the_grant(api, link):
    grant(user("sales1"), "doc.generate", allow=False)
    assert refusal(api.send("sales1", "GET", link)) == (403, "tool_denied")


def test_link_needs_a_token_that_may_call_tools(api, link):
    assert api.send("sales1", "GET", link, scopes=("copilot:read",)).status_code == 403


def test_altered_expired_and_emptied_links_are_not_found(api, standins, link, monkeypatch):
    for path in link[:-4], "/downloads/字":
        assert refusal(api.send("sales1", "GET", path)) == (404, "not_found")
    standins.doc.files.clear()
    assert audit_row(api.send("sales1", "GET", link)).meta["reason"] == "no_such_file"
    monkeypatch.setattr(downloads, "LINK_DAYS", -1)
    assert audit_row(api.send("sales1", "GET", link)).meta["reason"] == "bad_link"


def test_signed_out_browser_is_sent_to_sign_in_and_a_bad_token_is_not(link):
    assert Client().get(link)["Location"].endswith(f"?next={link}")
    assert Client().get(link, headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_storage_link_is_passed_on_unfetched_and_unaudited(api, standins):
    url = f"{standins.kb.url}/docs/a.docx?sig=signature"
    answer_with(standins, url)
    assert generate(api).json()["data"]["url"] == url
    assert not standins.kb.requests
    assert "signature" not in str(list(AuditLog.objects.values()))


def test_file_is_fetched_from_the_configured_host_whatever_the_link_names(api, standins):
    answer_with(standins, f"{standins.kb.url}/api/v1/files/%E6%8A%A5%E5%91%8A%201.docx")
    standins.doc.files["报告 1.docx"] = b"content"
    response = api.send("sales1", "GET", urlsplit(generate(api).json()["data"]["url"]).path)
    assert b"".join(response.streaming_content) == b"content"
    assert not standins.kb.requests


@pytest.mark.parametrize("url", ["", None, "javascript:alert(1)"])
def test_unusable_link_is_a_failure(api, standins, url):
    answer_with(standins, url)
    assert refusal(generate(api)) == (504, "outcome_unknown")


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (faults.always(200, {"success": False}), "upstream_error"),
        (faults.fail(1), "outcome_unknown"),
    ],
)
def test_failed_generation_is_never_repeated(api, standins, fault, code):
    standins.doc.fault = fault
    assert refusal(generate(api))[1] == code
    assert len(standins.doc.requests) == 1


def test_a_browser_gets_a_page_for_a_link_that_does_not_work(client, link):
    client.force_login(user("tech1"))
    response = client.get(link, headers={"Accept": "text/html,*/*;q=0.8"})
    assert (response.status_code, response["Content-Type"]) == (404, "text/html; charset=utf-8")
    assert "A link lasts 7 days" in response.text
