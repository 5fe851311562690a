import csv
import io

import openpyxl
import pytest
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from accounts.models import User
from audit.models import AuditLog
from policies.models import IdentityMap
from tests.api import user
from tests.factories import UserFactory, entry

USERS, ENTRIES = "/admin/accounts/user/", "/admin/policies/identitymap/"
NEW_USER = b"username,display_name,roles\nnew,<b>New</b>,internal_ops\n"
NAMES = ["=1+1", "+86 755", "-x", "@sum(A1)", "'=quoted", " padded ", "42.0", "bell\x07", "a\r\nb"]


def signed_in(username):
    client = Client()
    client.force_login(user(username), "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def pa(demo):
    return signed_in("pa")


def preview(client, url, content):
    return client.post(f"{url}import/", {"file": SimpleUploadedFile("upload", content)})


def test_a_preview_then_cancel_leaves_data_and_history_untouched(pa):
    logged = AuditLog.objects.count()
    page = preview(pa, USERS, NEW_USER)
    assert b"10 records of gongdan/ticket" in page.content
    assert b"&lt;b&gt;New" in page.content
    pa.post(f"{USERS}import/", {"upload": page.context["upload"], "cancel": "1"})
    assert (AuditLog.objects.count(), User.objects.count()) == (logged, 6)
    assert Session.objects.count() == 1


def test_a_previewed_file_is_imported_once_and_only_by_whoever_sent_it(pa):
    confirmation = {"upload": preview(pa, USERS, NEW_USER).context["upload"]}
    assert b"has expired" in signed_in("sa").post(f"{USERS}import/", confirmation).content
    assert pa.post(f"{USERS}import/", confirmation).url == USERS
    assert user("new").role_assignments.get().granted_by == user("pa")
    assert b"has expired" in pa.post(f"{USERS}import/", confirmation).content


def test_only_admins_import_and_export(pa):
    other = signed_in("ops1")
    for url in (f"{USERS}import/", f"{USERS}export.csv", f"{ENTRIES}export.xlsx"):
        assert pa.get(url).status_code == 200
        assert other.get(url).status_code in (302, 403)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_an_export_stays_text_hides_codes_and_imports_as_no_change(pa, kind):
    for name in NAMES:
        UserFactory(display_name=name, roles=["internal_ops"], metadata={"b": 1, "a": "二"})
    pinned = entry("xiaoshou/customer", 3)
    pinned.pin("customer_id", "CUST-0009")
    pinned.pin("sales_user_id", None)
    pinned.save()
    exports = {url: pa.get(f"{url}export.{kind}").content for url in (USERS, ENTRIES)}
    IdentityMap.objects.update(stated_region="moved since", stated_sales="xiaoshou:9")
    for url, content in exports.items():
        if kind == "csv":
            cells = [c for row in csv.reader(io.StringIO(content.decode(), None)) for c in row]
            assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
        else:
            sheet = openpyxl.load_workbook(io.BytesIO(content)).active
            assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}
            cells = [cell.value for row in sheet for cell in row]
        assert "CUST-" not in str(cells)
        assert "=1+1" in str(cells) or url == ENTRIES
        report = preview(pa, url, content).context["report"]
        assert (report.rows, report.impact.rows) == ([], {})
        assert report.unchanged >= 15


def test_an_export_follows_the_lists_filter_and_is_audited(demo):
    content = signed_in("sa").get(f"{USERS}export.csv?q=cust1").content.decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(content))
    assert (row["username"], row["roles"], row["customer_id"]) == ("cust1", "customer", "CUST-0001")
    logged = AuditLog.objects.latest("id")
    assert (logged.action, logged.response_summary) == ("export", {"row_count": 1})
