import requests
from playwright.sync_api import expect

from tests.provider import Provider


def sign_in(page, sub):
    page.get_by_role("link", name="Continue with your company account").click()
    page.fill("[name=sub]", sub)
    page.keyboard.press("Enter")


def test_a_person_signs_in_runs_a_tool_makes_a_token_and_signs_out(page, installation, standins):
    installation.seed()
    provider = installation.enter_context(Provider())
    url = installation.start(**provider.environment, **standins.settings).url

    page.goto(url)
    sign_in(page, "demo-sales1")
    page.get_by_role("link", name="Search customers").click()
    page.get_by_label("Limit").fill("1")
    page.get_by_role("button", name="Run", exact=True).click()
    row = page.locator("#result tbody > tr").first
    first = row.inner_text()
    page.get_by_role("button", name="Next page").click()
    expect(page.get_by_role("button", name="Next page")).to_have_count(0)
    assert row.inner_text() != first
    details = page.locator("#result .more")
    expect(details).to_be_hidden()
    page.get_by_text("Details", exact=True).click()
    expect(details).to_be_visible()

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.get_by_role("link", name="Connect a chat").click()
    page.get_by_label("Name").fill("My chat")
    page.get_by_role("button", name="Make a token").click()
    headers = {"Authorization": f"Bearer {page.inner_text('#secret pre')}"}
    me = requests.get(f"{url}/api/me", headers=headers, timeout=10)
    assert me.json()["user"]["username"] == "sales1"
    page.reload()
    expect(page.locator("#secret")).to_have_count(0)
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)

    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url(f"{url}/sign-in")
    assert len(provider.signed_out) == 1

    sign_in(page, "newcomer")
    expect(page.get_by_role("heading", name="Waiting for access")).to_be_visible()
