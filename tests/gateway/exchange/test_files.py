import io
from datetime import timedelta

import openpyxl
import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from accounts.models import User
from audit.log import Author
from audit.models import AuditLog
from config.errors import GatewayError, InvalidParams, TooLarge
from gateway.console.exchange import files
from gateway.console.exchange.entries import EntryResource
from gateway.console.exchange.importing import import_file
from gateway.console.exchange.users import UserResource
from policies.models import IdentityMap
from tests.api import user
from tests.factories import entry

HEADER = "source_system,entity_type,source_entity_id,sales_user_id,region"
CLEAN = f"{HEADER}\nxiaoshou,customer,3,sales1,\nxiaoshou,customer,42,sales1,西南\n"


def workbook(*sheets):
    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def load(content, resource=EntryResource, who="pa"):
    author = Author("console", user_id=str(user(who).pk), username=who)
    content = content.encode() if isinstance(content, str) else content
    return import_file(resource(user(who).role_keys), content, author)


def problems(*arguments):
    before = list(IdentityMap.objects.values()), list(User.objects.values())
    with pytest.raises(GatewayError) as raised:
        load(*arguments)
    assert (list(IdentityMap.objects.values()), list(User.objects.values())) == before
    return raised.value.message.splitlines()


ROWS = [HEADER.split(","), ["xiaoshou", "customer", 3, "sales1"]]
ROWS += [["xiaoshou", "customer", 42.0, "sales1", "西南"]]
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "quoted semicolons": '"' + CLEAN.strip().replace(",", '";"').replace("\n", '"\n"') + '"',
    "tabs": CLEAN.replace(",", "\t"),
    "title": f"客户归属, 2027;,,,\n,,,,\n{CLEAN}",
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,,,\n\n"),
    "header case": CLEAN.replace(HEADER, HEADER.title().replace("_", " ")),
    "field name": CLEAN.replace("sales_user_id", "sales_user"),
    "spaces": CLEAN.replace(",", " , "),
    "whole numbers as decimals": CLEAN.replace("42", "42.0").replace(",3,", ",3.0,"),
    "xlsx": workbook([["Notes"]], [["Owners"], [], *ROWS]),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_spreadsheets_save_it_gives_the_clean_result_once(demo, form):
    report = load(SAVED_AS[form])
    assert (report.created, report.updated) == (1, 1)
    pinned = IdentityMap.objects.exclude(pinned="").order_by("source_entity_id")
    assert list(pinned.values_list("source_entity_id", "sales_user__username", "match_region")) == [
        ("3", "sales1", "华南"),
        ("42", "sales1", "西南"),
    ]
    logged = AuditLog.objects.count()
    assert load(SAVED_AS[form]).unchanged == 2
    assert AuditLog.objects.count() == logged


UNREADABLE = {
    "CSV UTF-8": CLEAN.encode("gbk"),
    "NUL": CLEAN.replace("42", "4\0"),
    "No header row": CLEAN.replace("entity_type", "kind"),
    "Line 1: There is no column “regoin”": CLEAN.replace("region", "regoin"),
    "column region is there twice": CLEAN.replace("sales_user_id", "Region"),
    "Line 3: A value stands in a column with no heading": CLEAN.replace("西南", "西,南"),
    "Line 2: A quotation mark is not closed": CLEAN.replace("sales1,\n", 'sales1,"x\n'),
    "Line 3: source_entity_id: The spreadsheet made": CLEAN.replace("42", "1.23457E+17"),
    "rounded number": workbook([ROWS[0], ["xiaoshou", "customer", 123456789012345678]]),
    "control character": CLEAN.replace("西南", "\x1b[32m西南"),
    "error #N/A": CLEAN.replace("西南", "#N/A"),
    "Several sheets": workbook(ROWS, ROWS),
    "not a readable XLSX": workbook(ROWS)[:500],
}


@pytest.mark.parametrize("told", UNREADABLE)
def test_an_unclear_file_names_the_cause_and_writes_nothing(demo, told):
    assert told in problems(UNREADABLE[told])[0]


def test_every_wrong_line_is_told_by_its_number_in_the_file(demo):
    wrong = ["xiaoshou,customer,3.0,,", "xiaoshou,ticket,1,,", "xiaoshou,customer,7,nobody,"]
    wrong += ["xiaoshou,customer,,,", f"xiaoshou,customer,8,,{'x' * 256}"]
    told = problems(f"Owners\n\n{CLEAN}\n" + "\n".join(wrong))
    assert told[:3] == [
        "Line 7: This repeats line 4.",
        "Line 8: entity_type: Choose from: customer.",
        "Line 9: sales_user_id: There is no user nobody.",
    ]
    assert [line.split(":")[:2] for line in told[3:]] == [
        ["Line 10", " source_entity_id"],
        ["Line 11", " region"],
    ]


def test_a_file_past_a_limit_is_refused(demo, monkeypatch):
    with pytest.raises(TooLarge, match="30 MB"):
        load(b" " * (files.MAX_BYTES + 1))
    monkeypatch.setattr(files, "MAX_ROWS", 1)
    assert "more than 1 rows" in problems(CLEAN)[0]
    monkeypatch.setattr(files, "MAX_UNZIPPED_BYTES", 1000)
    assert "unpacked" in problems(workbook(ROWS))[0]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL's calls do not wait.")
def test_a_server_on_sqlite_takes_fewer_rows_than_the_command(demo, monkeypatch, settings):
    monkeypatch.setattr(files, "MAX_ROWS_SERVING_SQLITE", 1)
    load(CLEAN)
    settings.SERVING = True
    assert "more than 1 rows" in problems(CLEAN)[0]


def test_an_empty_cell_unpins_and_nobody_can_be_pinned(api):
    load(f"{HEADER}\nxiaoshou,customer,1,(nobody),西南")
    assert [row["id"] for row in api.data("sales1", "xiaoshou.search_customers")] == [2]
    load("source_system,entity_type,source_entity_id,sales_user_id\nxiaoshou,customer,1,")
    assert len(api.data("sales1", "xiaoshou.search_customers")) == 2
    assert entry("xiaoshou/customer", 1).pins == ["region"]


def test_an_old_export_does_not_give_back_a_role_that_has_expired(demo, monkeypatch):
    ends = timezone.now() + timedelta(days=1)
    lent = user("ops1").role_assignments.create(role_id="internal_tech", expires_at=ends)
    exported = f"username,roles\nops1,{UserResource(()).show(user('ops1'), 'roles')}"
    assert load(exported, UserResource).unchanged == 1
    load(f"{exported} internal_sales", UserResource)
    assert user("ops1").role_assignments.get(pk=lent.pk).expires_at == ends

    monkeypatch.setattr(timezone, "now", lambda: ends + timedelta(seconds=1))
    load(exported, UserResource)
    assert user("ops1").role_keys == {"internal_ops"}


def test_a_role_is_given_until_a_day(demo, settings):
    settings.TIME_ZONE = "Asia/Shanghai"
    load("username,roles\nops1,internal_ops@2099-12-31", UserResource)
    assert user("ops1").role_assignments.get().expires_at.isoformat() == "2099-12-31T15:59:59+00:00"
    for end in ("", "31/12/2099", "2099-02-30", "9999-12-31"):
        with pytest.raises(InvalidParams, match=r"Line 2: roles: (Write a role|Give a year)"):
            load(f"username,roles\nops1,internal_ops@{end}", UserResource)


def test_users_are_made_and_changed_with_their_roles(api):
    user("ops1").role_assignments.create(role_id="internal_tech", expires_at="2001-01-01T00:00Z")
    token = api.token("tech1")
    content = (
        "username,roles,is_active,customer_id\n"
        "张伟,customer,,CUST-0002\n"
        'ops1,"internal_tech, internal_sales",TRUE,\n'
        "tech1,internal_tech,否,\n"
    )
    assert load(content, UserResource).updated == 2
    assert len(api.data("张伟", "gongdan.get_own_tickets")) == 2
    assert user("ops1").role_keys == {"internal_tech", "internal_sales"}
    assert user("ops1").department_id == "ops"
    assert (
        api.client.get("/api/me", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    )
    assert load(content, UserResource).unchanged == 3


def test_wrong_users_are_told_by_line(demo):
    rows = ["Sales1,,,", "a b,,,", "c,nope,,", "d,,x@,", "e,,,demo-sales1"]
    told = problems("\n".join(["username,roles,email,casdoor_sub", *rows]), UserResource, "sa")
    columns = ["username", "username", "roles", "email", "casdoor_sub"]
    assert [line.split(": ")[:2] for line in told] == [
        [f"Line {n}", column] for n, column in enumerate(columns, 2)
    ]


@pytest.mark.parametrize(
    ("resource", "content"),
    [
        (UserResource, "username,roles\nnew,\nother,super_admin"),
        (UserResource, "username,roles\nnew,\npa,permission_admin internal_ops"),
        (UserResource, "username,region\nnew,\nsa,north"),
        (UserResource, "username,casdoor_sub\nnew,\ntech1,mine"),
        (EntryResource, CLEAN.replace("42,sales1", "42,pa")),
    ],
)
def test_the_rules_for_admins_hold_in_an_import(demo, resource, content):
    assert problems(content, resource)[0].startswith("Line 3: ")
    assert AuditLog.objects.latest("id").action == "change_refused"
    assert load(content, resource, "sa").created


def test_no_column_sets_a_password_or_a_flag(demo):
    for column in ("password", "is_superuser"):
        assert "no column" in problems(f"username,{column}\nnew,1", UserResource, "sa")[0]


def test_the_command_previews_and_imports(demo, tmp_path, capsys):
    (path := tmp_path / "map.csv").write_text(CLEAN, "utf-8")
    call_command("identity_map", "import", str(path), "--preview")
    assert "sa, sales1:\n  + 1–2 records of xiaoshou/customer" in capsys.readouterr().out
    assert not IdentityMap.objects.exclude(pinned="").exists()
    call_command("identity_map", "import", str(path))
    assert capsys.readouterr().out == "Entries: 1 new, 1 changed, 0 unchanged.\n"


def test_a_tickets_number_is_refused_in_place_of_its_id(api):
    number, tickets = "TK-2026-91ACA5", {"source_system": "gongdan", "entity_type": "ticket"}
    [told] = problems(f"{HEADER}\ngongdan,ticket,{number},sales1,\n")
    assert told.startswith(f"Line 2: source_entity_id: {number} is a record's number.")
    scope = {"subject_type": "role", "subject_id": "internal_tech"}
    for resource, body in {
        "identity-map": {"source_entity_id": number},
        "data-scopes": {**scope, "scope": {"source_entity_id": ["7", number]}},
    }.items():
        refused = api.admin("pa", "POST", resource, tickets | body)
        assert (refused.status_code, "is a record's number" in refused.text) == (400, True)


def test_a_tickets_id_in_capitals_is_refused_with_its_spelling(api):
    tickets = {"source_system": "gongdan", "entity_type": "ticket"}
    key = IdentityMap.objects.filter(**tickets).first().source_entity_id
    advice = f"Write this as {key}."
    assert problems(f"{HEADER}\ngongdan,ticket,{key.upper()},sales1,\n")[0].endswith(advice)
    scope = {"subject_type": "role", "subject_id": "internal_tech"}
    for resource, body in {
        "identity-map": {"source_entity_id": key.upper()},
        "data-scopes": {**scope, "scope": {"source_entity_id": key.upper()}},
    }.items():
        refused = api.admin("pa", "POST", resource, tickets | body)
        assert (refused.status_code, advice in refused.text) == (400, True)
