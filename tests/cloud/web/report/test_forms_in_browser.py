"""Settings in Chromium: links that are shown once, confirmations, several tabs, and mistakes in forms."""

from playwright.sync_api import expect

from tests.cloud.engine.homes import grid
from tests.cloud.engine.judge.test_rules import plain_w
from tests.cloud.web.report.test_browser import (
    base,
    browser,
    expect_refusal,
    follow,
    page,
    press,
    problems,
    service,
    visit,
)
from tests.stack import add_home, add_token, summary_of
from wattsplit.service.worker.job import catch_up

__all__ = ["base", "browser", "page", "problems", "service"]  # fixtures


def test_a_new_link_stays_until_it_is_copied_and_changes_are_confirmed(page, base, service):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(page, base, add_home(service), "settings")
    page.get_by_label("New token for").fill("Tablet")
    press(page, "Issue")
    expect(page.locator("#token")).to_be_visible()
    page.mouse.click(2, 2)
    press(page, "Copy the link")
    expect(page.locator("#token")).to_contain_text("Copied")
    link = page.evaluate("navigator.clipboard.readText()")

    other_tab = page.context.new_page()
    other_tab.goto(base + link[link.index("/households/") :] + ".")
    expect(other_tab.get_by_text("this browser also has full access")).to_be_visible()

    with page.expect_navigation():
        press(page, "Close")
    press(page, "Save")
    expect(page.locator(".confirmation")).to_have_text("Saved")
    expect(page.get_by_role("button", name="Save").first).to_be_focused()
    press(page, "Revoke")
    expect(page.locator(".confirmation")).to_have_text("Revoked")


def test_an_operator_and_two_homes_stay_signed_in_side_by_side(page, base, service):
    page.goto(f"{base}/sign-in")
    expect(page.get_by_text("wattsplit operator add")).to_be_visible()
    page.goto(f"{base}/operator?token={add_token(service, None, 'operator')}")
    visit(page, base, add_home(service), "settings")
    visit(page.context.new_page(), base, add_home(service))
    page.reload()
    press(page, "Save")
    expect(page.locator(".confirmation")).to_have_text("Saved")
    follow(page, "All households")
    expect(page.get_by_role("button", name="Add a household")).to_be_visible()


def test_a_new_home_is_offered_nothing_that_cannot_work(page, base, service, problems):
    home = add_home(service)
    visit(page, base, home, "findings")
    expect(page.locator("h1")).to_contain_text("Welcome")
    visit(page, base, home, "settings")
    expect(page.locator("#alerts")).to_contain_text("has not set up")
    expect(page.locator("#alerts select")).to_have_count(0)
    page.get_by_label("Time zone").fill("localtime")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("use a name such as")
    expect_refusal(problems, 422)


def test_a_sign_that_was_turned_round_can_be_trusted(page, base, service):
    home = add_home(service, [grid(-plain_w(2), 60)])
    assert summary_of(service, home.id).export_kwh == 0
    visit(page, base, home, "overview")
    page.get_by_role("link", name="If the meter is right, say so").click()
    press(page, "Trust the meter\u2019s sign")
    expect(page.get_by_role("button", name="Check the sign again")).to_be_visible()
    expect(page.locator(".confirmation")).to_have_text("Saved")
    catch_up(service.database)
    assert summary_of(service, home.id).export_kwh > 0
