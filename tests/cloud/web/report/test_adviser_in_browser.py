"""An adviser's first day in Chromium: one upload that adds the homes, a tariff, the table, and renaming."""

from datetime import datetime, timedelta

from playwright.sync_api import expect

from tests.cloud.web.report.test_browser import base, browser, page, press, problems, service  # noqa: F401
from tests.stack import add_token
from wattsplit.service.worker.job import catch_up


def test_an_adviser_uploads_prices_sorts_and_renames(page, base, service):  # noqa: F811
    times = [datetime(2025, 6, 1) + timedelta(minutes=30 * step) for step in range(96)]
    rows = "".join(f"M{meter},{at},{meter + at.minute / 3000 - 0.005}\n" for meter in (1, 2) for at in times)
    page.goto(f"{base}/operator/supply?token={add_token(service, None, 'operator')}")
    sent = {"name": "all.csv", "mimeType": "text/csv", "buffer": f"meter id,time,kWh\n{rows}".encode()}
    page.get_by_label("Files").set_input_files(sent)
    page.get_by_label("Meters that no home has").select_option("add")
    page.get_by_label("Time zone of the new homes").fill("Europe/London")
    press(page, "Upload")
    expect(page.locator("#receipt")).to_contain_text("Stored the readings of 2 meters. New homes: 2.", timeout=120_000)
    expect(page.get_by_role("button", name="Upload", exact=True)).to_be_enabled()  # for the next file
    expect(page.get_by_role("button", name="Upload", exact=True)).to_be_focused()

    page.get_by_role("link", name="Set their tariff").click()
    page.get_by_label("M1").uncheck()
    page.get_by_label("Valid from").fill("2025-01-01")
    page.get_by_label("Standard price").fill("25p")
    press(page, "Set the tariff")
    expect(page.locator("#saved")).to_contain_text("have it: 1")
    catch_up(service.database)

    page.goto(f"{base}/operator")
    page.get_by_role("button", name="Edit").last.click()
    page.get_by_label("Its name").fill("Öztürk")
    press(page, "Save")
    expect(page.locator(".fleet")).to_contain_text("Öztürk")
    page.get_by_role("link", name="Table").click()
    page.get_by_role("link", name="kWh", exact=True).click()
    expect(page.locator("tbody tr").first.locator("th, td")).to_contain_text(["Öztürk", "192", "£48.00"])
    # As in a browser that has no month picker.
    is_valid = "(field, text) => Object.assign(field, {type: 'text', value: text}).checkValidity()"
    month = page.get_by_label("From", exact=True)
    assert [month.evaluate(is_valid, text) for text in ("June 2025", "2025-13", "2025-06")] == [False, False, True]
    page.get_by_role("link", name="Öztürk").click()
    expect(page.get_by_role("region", name="By kind").locator("thead th")).to_have_text(["Kind", "kWh", "Cost"])
    expect(page.get_by_role("link", name="Jun 2025")).to_be_visible()
