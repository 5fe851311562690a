import pytest
from playwright.sync_api import expect

from tests.browser import chromium, page, pick_user  # noqa: F401
from tests.gateway.runs.actions import IN_PROGRESS
from tests.live import Installation


@pytest.fixture(scope="module")
def demo_url(chromium, tmp_path_factory):  # noqa: F811
    with Installation(tmp_path_factory.mktemp("runs") / "data") as installation:
        yield installation.start("demo").url


def test_a_person_plans_approves_and_follows_a_run_in_the_panel(page, demo_url):  # noqa: F811
    pick_user(page, demo_url, "tech1")
    request, card = page.get_by_label("What should be done?"), page.locator("#copilot-run")

    request.fill(f"don't close {IN_PROGRESS}")
    request.press("Enter")
    expect(card).to_contain_text("Blocked")

    request.fill(f"close {IN_PROGRESS}")
    request.press("Enter")
    expect(card.locator("ol > li")).to_have_count(2)
    waiting = page.locator("#copilot-waiting .badge")
    expect(waiting).to_be_visible()
    expect(waiting).to_have_text("1")
    card.get_by_role("button", name="Approve and run").click()
    expect(card.locator("ol > li.ok")).to_have_count(2, timeout=20_000)
    expect(waiting).to_be_hidden()
    assert page.url == f"{demo_url}/"

    page.set_viewport_size({"width": 375, "height": 700})
    request.fill("show my closed tickets")
    request.press("Enter")
    page.wait_for_url("**/runs/*/")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.locator("main").get_by_role("link", name=IN_PROGRESS).click()
    expect(page.locator("#in-ticket_id")).to_have_value(IN_PROGRESS)


def test_a_runs_table_and_the_top_bar_fit_the_screen(page, demo_url):  # noqa: F811
    pick_user(page, demo_url, "tech1")
    page.get_by_label("What should be done?").fill("show my tickets")
    page.keyboard.press("Enter")
    page.wait_for_url("**/runs/*/")
    for width in 1280, 1100, 800:
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.locator("main .toggle").first).to_be_in_viewport(ratio=1)

    for width in 375, 320:
        page.set_viewport_size({"width": width, "height": 700})
        brand, account = (page.locator(part).bounding_box() for part in (".brand", ".account"))
        assert account["y"] < brand["y"] + brand["height"]
