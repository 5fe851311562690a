"""A permission admin's everyday jobs, done in Chromium against a running demo."""

import openpyxl
import pytest
import requests
from playwright.sync_api import expect

from tests.browser import chromium, page, pick_user  # noqa: F401
from tests.live import Installation


@pytest.fixture(scope="module")
def server(chromium, tmp_path_factory):  # noqa: F811
    with Installation(tmp_path_factory.mktemp("console") / "data") as installation:
        yield installation.start("demo")


@pytest.fixture(scope="module")
def admins_cookies(chromium, server):  # noqa: F811
    with chromium.new_context() as context:
        pick_user(context.new_page(), server.url, "pa")
        return context.cookies()


@pytest.fixture
def console(page, server, admins_cookies):  # noqa: F811
    page.context.add_cookies(admins_cookies)
    page.goto(f"{server.url}/admin/")
    return page


def call(server, username, tool, **params):
    body, headers = {"tool": tool, "params": params}, {"X-Dev-User": username}
    return requests.post(f"{server.url}/api/tools/call", json=body, headers=headers, timeout=30)


def customers(server, username):
    rows = call(server, username, "xiaoshou.search_customers").json()["data"]
    return sorted(row["id"] for row in rows)


def go(console, name):
    console.locator(".menu").get_by_role("link", name=name, exact=True).click()


def press(console, name):
    console.get_by_role("button", name=name, exact=True).click()


def type_in(console, field, typed):
    console.locator(f"#id_{field} + .select2").click()
    console.keyboard.type(typed)


def pick(console, field, typed, shown):
    type_in(console, field, typed)
    console.locator(".select2-results__option", has_text=shown).first.click()


def begin_department_scope(console):
    console.get_by_role("link", name="Add a scope").click()
    console.select_option("#id_target", "xiaoshou/customer")
    pick(console, "department_id", "own", "the person's own department")


def add_user(console, username, role, **fields):
    go(console, "Users")
    console.get_by_role("link", name="Add user").click()
    for name, value in {"username": username, **fields}.items():
        console.fill(f"#id_{name}", value)
    if role:
        console.select_option("#id_role_assignments-0-role", role)
    press(console, "Save")
    expect(console.locator("h1")).to_contain_text(username)


def test_onboarding_a_salesperson(console, server):
    add_user(console, "sales2", None, email="sales2@example.com")
    go(console, "Home")
    console.locator("#waiting").get_by_label("sales2").check()
    press(console, "Give a role")
    console.select_option("#id_role", "internal_sales")
    press(console, "Save")
    expect(console.locator("#waiting")).to_contain_text("Nobody is waiting")
    assert customers(server, "sales2") == []

    expect(console.locator("#unlinked")).to_contain_text("Demo Sales Two → sales2")
    press(console, "Link the ticked accounts")
    expect(console.locator(".messagelist")).to_contain_text("1 account was linked")
    assert customers(server, "sales2") == [3, 4]


def test_giving_a_sales_manager_her_departments_customers(console, server):
    add_user(console, "manager", "internal_sales", department_id="sales")
    assert customers(server, "manager") == []
    begin_department_scope(console)
    expect(console.locator(".readback")).to_contain_text("department")
    expect(console.locator(".readback")).to_contain_text("It reaches 2 records now.")
    press(console, "Preview")
    expect(console.locator(".gain")).to_contain_text("2")
    press(console, "Save this change")
    expect(console.locator(".messagelist")).to_contain_text("was added")
    assert customers(server, "manager") == [1, 2]


def test_a_value_typed_without_enter_stays_in_the_scope(console, server):
    add_user(console, "hasty", "internal_sales", department_id="sales")
    begin_department_scope(console)
    type_in(console, "source_entity_id", "2")
    press(console, "Save")
    expect(console.locator(".messagelist")).to_contain_text("was added")
    assert customers(server, "hasty") == [2]
    [scope] = requests.get(
        f"{server.url}/api/admin/data-scopes?limit=1000", headers={"X-Dev-User": "sa"}, timeout=30
    ).json()["results"][-1:]
    assert scope["scope"] == {"department_id": "$user.department_id", "source_entity_id": "2"}


def test_a_person_typed_and_not_picked_stays_in_the_scope(console, server):
    add_user(console, "hurried", "internal_sales", department_id="sales")
    begin_department_scope(console)
    type_in(console, "sales_user_id", "tech1")
    press(console, "Save")
    expect(console.locator(".messagelist")).to_contain_text("was added")
    assert customers(server, "hurried") == []


def test_explaining_and_mending_a_refusal(console, server):
    refused = call(server, "ops1", "xiaoshou.get_customer", customer_id=5)
    assert refused.status_code == 403
    go(console, "Why?")
    console.fill("#id_request_id", refused.json()["error"]["request_id"])
    press(console, "Look it up")
    expect(console.locator(".verdict")).to_contain_text("Refused now")
    console.get_by_role("link", name="Allow it for this person").click()
    press(console, "Save")

    go(console, "Why?")
    pick(console, "person", "ops", "Demo Operator")
    console.select_option("#id_tool", "xiaoshou.get_customer")
    console.fill("#id_record", "5")
    press(console, "Explain")
    console.locator(".failed").get_by_role("link", name="Add a scope").click()
    pick(console, "source_entity_id", "5", "5")
    expect(console.locator(".readback")).to_contain_text("It reaches 1 record now.")
    press(console, "Save")
    expect(console.locator(".messagelist")).to_contain_text("was added")
    assert call(server, "ops1", "xiaoshou.get_customer", customer_id=5).status_code == 200
    assert call(server, "ops1", "xiaoshou.get_customer", customer_id=4).status_code == 404


def test_previewing_and_cancelling_a_change(console, server):
    def history():
        address, headers = f"{server.url}/api/admin/audit?action=change", {"X-Dev-User": "sa"}
        return requests.get(address, headers=headers, timeout=30).json()["results"]

    before = history()
    go(console, "Access matrix")
    cell = console.get_by_label("Engineering: gongdan.search_tickets")
    cell.select_option(label="Deny")
    press(console, "Preview")
    expect(console.locator(".card", has_text="tech1").locator(".loss").first).to_contain_text(
        "gongdan.search_tickets"
    )
    press(console, "Keep editing")
    expect(cell.locator(":checked")).to_have_text("Deny")
    press(console, "Preview")
    console.get_by_role("link", name="Cancel").click()
    expect(cell.locator(":checked")).to_have_text("Allow")
    assert call(server, "tech1", "gongdan.search_tickets").status_code == 200
    assert history() == before


def test_importing_a_spreadsheet(console, server, tmp_path):
    def upload(*rows):
        book = openpyxl.Workbook()
        for row in (("Username", "Display name", "Roles"), *rows):
            book.active.append(row)
        book.save(tmp_path / "people.xlsx")
        console.set_input_files("input[type=file]", tmp_path / "people.xlsx")
        press(console, "Preview")

    good = ("ops2", "运维二号", "internal_ops")
    go(console, "Users")
    console.get_by_role("link", name="Import").click()
    upload(good, ("ops3", "", "no_such_role"))
    expect(console.locator(".notice.error")).to_contain_text("Line 3")
    upload(good)
    expect(console.locator("#content")).to_contain_text("运维二号")
    assert call(server, "ops2", "gongdan.search_tickets").status_code == 401
    press(console, "Import")
    expect(console.locator(".messagelist")).to_contain_text("1 new")
    assert call(server, "ops2", "gongdan.search_tickets").status_code == 200


def test_field_picker_offers_the_chosen_entitys_fields_alone(console):
    go(console, "Field policies")
    console.get_by_role("link", name="Add field policy").click()
    console.select_option("#id_target", "xiaoshou/customer")
    offered = console.locator("#id_declared option").all_inner_texts()
    assert ("unit_cost" in offered, "contactInfo" in offered) == (True, False)
