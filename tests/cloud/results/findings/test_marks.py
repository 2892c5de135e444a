"""Dismissing, snoozing and marking done, and what is saved afterwards."""

from dataclasses import replace
from datetime import date

import pytest

from tests.cloud.results.findings.known_home import EstimatedHome, KnownHome, at, fridge
from tests.cloud.service.live.stored_home import store_results
from tests.stack import add_home, add_token, bearer
from wattsplit.engine.model import Supply
from wattsplit.results.findings import Recent, find, find_urgent
from wattsplit.results.findings.marks import Mark
from wattsplit.results.findings.savings import measure_saving
from wattsplit.results.tariffs import Band, Tariff, Tariffs
from wattsplit.store import alerts, marks

FLAT = Tariffs.flat(0.30, "EUR")


def saving(kind, home, tariffs=FLAT, days=20):
    """Of the finding that was marked done on day 30."""
    [finding] = [one for one in find(home, tariffs, at(30)) if one.kind == kind]
    return measure_saving(Recent.of(home, tariffs, at(30 + days)), Mark.of(finding, "done", at(30)))


def test_the_saving_is_what_the_readings_show():
    home = EstimatedHome(50, always_on=lambda day, hour: 150 - 50 * (day >= 30))
    assert saving("always_on", home, days=6).verdict == "waiting"
    saved = saving("always_on", home)
    assert (saved.verdict, saved.days, saved.kwh, saved.cost) == ("saved", 20, 24, 7.2)
    assert saved.text.endswith("That is €131 a year.")
    risen = saving("always_on", EstimatedHome(50, always_on=lambda day, hour: 150 + 50 * (day >= 30)))
    assert (risen.verdict, risen.kwh) == ("risen", -24)


def test_more_sunshine_on_unmeasured_panels_is_no_saving():
    home = EstimatedHome(
        50, always_on=lambda day, hour: 150 - 50 * (day >= 30), export=lambda day, hour: 300 * (day >= 30)
    )
    home.model = replace(home.model, supply=Supply(solar_noon_s=43_200))
    assert saving("always_on", home).verdict == "unknown"


def test_a_difference_within_the_days_scatter_is_no_saving():
    home = EstimatedHome(50, tumble_dryer=lambda day, hour: (300 - 30 * (day >= 30)) * (day % 3 == 0))
    assert (saving("large_cost", home).verdict, saving("large_cost", home).kwh) == ("unchanged", None)


def test_an_appliance_that_the_engine_has_lost_has_saved_nothing():
    def dryer_w(day, hour):
        return 200 * (day < 30)

    lost = EstimatedHome(50, tumble_dryer=dryer_w, other=lambda day, hour: 300 - dryer_w(day, hour))
    assert saving("large_cost", lost).verdict == "unknown"
    assert saving("large_cost", EstimatedHome(50, tumble_dryer=dryer_w)).kwh == 96


def test_moving_a_wash_saves_money_and_no_energy():
    night = Tariffs(
        "UTC", (Tariff(date(2020, 1, 1), "EUR", 0.30, kind="time_of_use", bands=(Band("01:00", "05:00", 0.10),)),)
    )
    home = EstimatedHome(50, dishwasher=lambda day, hour: 1000 * (hour // 1 == 20 - 18 * (day >= 30)))
    [finding] = [one for one in find(home, night, at(30)) if one.appliance_id]
    saved = measure_saving(
        Recent.of(home, night, at(50)), Mark.of(replace(finding, kind="cheaper_hours"), "done", at(30))
    )
    assert (saved.verdict, saved.kwh, saved.cost) == ("saved", None, 4)


def test_a_marked_fault_raises_no_alert_but_the_next_episode_does(service):
    home, now = add_home(service), at(5.3)
    [first] = find_urgent(KnownHome(5.3, fridge(0, 5)), now)
    later = replace(first, since=first.since.replace(month=2))
    with service.database.write() as db:
        marks.put(db, home.id, Mark.of(first, "snoozed", now, 60))
        assert alerts.record_new(db, home.id, [later], at(40)) == []
        marks.put(db, home.id, Mark.of(first, "dismissed", now))
        assert alerts.record_new(db, home.id, [first], now) == []
        assert alerts.record_new(db, home.id, [later], at(40)) == [later]


def test_marks_through_the_api(service, client, monkeypatch):
    home = add_home(service)
    store_results(service, home.id, KnownHome(12, [], base_w=lambda t_ms: 150 - 50 * (t_ms >= at(3))))
    url = f"{home.url}/findings/always_on/mark"

    def on_day(day):
        for module in ("api.findings", "pages.frame"):
            monkeypatch.setattr(f"wattsplit.web.{module}.now_ms", lambda: at(day))

    def get(path):
        return client.get(f"{home.url}/{path}", headers=home.headers).json()["items"]

    def put(url=url, headers=home.headers, **mark):
        return client.put(url, headers=headers, json=mark)

    on_day(3)
    assert put(status="snoozed", days=2).json()["until"] == "2026-01-10T00:00:00Z"
    assert get("findings") == []
    assert put(status="dismissed").json()["until"] is None
    assert client.delete(url, headers=home.headers).status_code == 204
    assert client.delete(url, headers=home.headers).status_code == 404
    put(status="snoozed", days=2)
    on_day(6)
    assert (len(get("findings")), get("finding-marks")) == (1, [])

    on_day(3)
    assert put(status="done").json()["saving"]["verdict"] == "waiting"
    on_day(12)
    put(status="done")  # a second time
    [mark] = get("finding-marks")
    assert (mark["finding"]["title"], mark["saving"]["kwh"]) == ("150 W is always on", pytest.approx(10.8))
    assert "Saved 10.8" in client.get(f"/households/{home.id}/findings", headers=home.headers).text
    assert put(status="done", done_on="2026-01-09").json()["saving"]["days"] == 8
    assert put(status="done", done_on="2025-01-01").json()["saving"]["verdict"] == "unknown"

    assert (
        put(status="done", done_on="2026-02-01").status_code
        == put(status="snoozed", done_on="2026-01-09").status_code
        == 422
    )
    for wrong in ({"status": "gone"}, {"status": "done", "days": 3}, {"status": "snoozed", "days": 400}, {}):
        assert put(**wrong).status_code == 422
    assert put(f"{home.url}/findings/a%00/mark", status="done").status_code == 404
    assert client.delete(f"{home.url}/findings/a%00/mark", headers=home.headers).status_code == 404
    assert put(headers=bearer(add_token(service, home.id, "read")), status="done").status_code == 403


def test_findings_honour_end_and_refuse_start(service, client):
    home = add_home(service)
    for path in ("typical", "everything-else", "finding-marks"):
        assert client.get(f"{home.url}/{path}", headers=home.headers).status_code == 200  # with no readings yet
    store_results(service, home.id, KnownHome(9, fridge(0, 4), base_w=lambda t_ms: 150 - 50 * (t_ms >= at(4))))

    def get(query):
        return client.get(f"{home.url}/findings?{query}", headers=home.headers)

    assert [one["title"] for one in get("start=&end=").json()["items"]] == ["100 W is always on"]
    assert [one["title"] for one in get("end=2026-01-10").json()["items"]] == ["150 W is always on"]
    assert get("end=2020-01-01").json()["items"] == []
    assert "takes no start" in get("start=2026-01-05&end=2026-01-10").json()["error"]["message"]
