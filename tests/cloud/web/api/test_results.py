"""The routes that give and correct a household's results."""

import csv
import io
import json
import zipfile

import polars as pl
import pytest

from tests.cloud.web.api.calls import Api
from tests.cloud.web.report.homes import TARIFF, simulated
from tests.stack import add_home, add_token, bearer
from wattsplit.service.worker.job import catch_up


@pytest.fixture
def api(service, client):
    return Api(client, add_home(service, simulated().readings(), timezone="Europe/London"))


@pytest.fixture
def empty(service, client):
    return Api(client, add_home(service, timezone="Europe/London"))


def test_energy_follows_the_local_calendar_and_comes_in_pages(api):
    api.send("POST", "tariffs", 201, json=TARIFF)
    hours = api.get("energy", step="hour", start="2026-03-29", end="2026-03-30")
    assert hours["total"] == 23
    assert [hour["start"] for hour in hours["items"][:2]] == ["2026-03-29T00:00:00Z", "2026-03-29T02:00:00+01:00"]
    days = api.get("energy")["items"]
    assert days[2]["kwh"]["total"] == pytest.approx(sum(hour["kwh"]["total"] for hour in hours["items"]), abs=1e-4)
    assert sum(day["cost"]["total"] for day in days) == pytest.approx(api.get("summary")["total_kwh"] * 0.25, abs=1e-4)
    assert api.get("energy", offset=2, limit=2) == {"items": days[2:4], "total": len(days)}
    assert "before start" in api.refusal("GET", "energy?start=2026-03-29&end=2026-03-28")


def test_an_appliance_its_runs_and_its_power_agree(api):
    key, kwh = next(iter(api.kwh().items()))
    usage, runs = api.get(f"appliances/{key}")["usage"], api.get("runs", appliance_id=key, limit=1000)
    assert (usage["kwh"], usage["runs"]) == (pytest.approx(kwh), runs["total"])
    assert sum(run["kwh"] for run in runs["items"]) == pytest.approx(kwh, rel=0.01)
    power = api.get("power", points=5000)
    watts = next(one["watts"] for one in power["appliances"] if one["id"] == key)
    assert sum(filter(None, watts)) * power["step_s"] / 3.6e6 == pytest.approx(kwh, rel=0.01)
    api.send("GET", "appliances/999", 404)


def test_a_household_without_data_has_empty_answers(empty):
    assert [empty.get(name)["total"] for name in ("energy", "runs", "appliances", "corrections", "prices")] == [0] * 5
    assert set(empty.get("power")["mains_w"]) == {None}
    for name in ("energy", "runs", "power", "all"):
        empty.send("GET", f"export/{name}", 200)


def test_corrections_that_need_no_analysis_show_at_once_and_can_be_undone(api):
    before, listed = api.kwh(), api.get("appliances")
    first, second, third = list(before)[:3]
    made = [
        api.correct("rename", appliance_id=first, name=" Bertha "),
        api.correct("set_type", appliance_id=first, type="oven"),
        api.correct("merge", appliance_id=second, target_id=first),
        api.correct("dismiss", appliance_id=third),
    ]
    merged = api.get(f"appliances/{second}")
    assert (merged["id"], merged["name"], merged["type"]) == (first, "Bertha", "oven")
    assert api.kwh()[first] == pytest.approx(before[first] + before[second], abs=1e-5)
    assert not {second, third} & api.kwh().keys()
    assert made[2]["description"].endswith("into “Bertha”")
    assert [one["id"] for one in api.get("corrections")["items"]] == [one["id"] for one in reversed(made)]
    for one in made:
        api.send("DELETE", f"corrections/{one['id']}", 204)
    assert (api.kwh(), api.get("appliances")) == (before, listed)


def test_corrections_that_move_runs_take_effect_after_analysis_and_can_be_undone(api, service):
    before = api.kwh()
    kettle = next(one["id"] for one in api.get("appliances")["items"] if one["type"] == "kettle")
    other, run = next(key for key in before if key != kettle), api.get("runs", appliance_id=kettle)["items"][2]
    for kind, fields in {
        "split": {"appliance_id": kettle, "name": "Urn"},
        "move_run": {"appliance_id": kettle, "target_id": other},
        "label": {"name": "Iron", "end": run["end"]},
    }.items():
        made = api.correct(kind, start=run["start"], **fields)
        assert api.get("summary")["pending"]
        catch_up(service.database)
        moved = api.get("runs", start=run["start"], end=run["end"], appliance_id=made["shown_on"])["items"]
        assert made["shown_on"] != kettle
        assert run["start"] in [one["start"] for one in moved]
        api.send("DELETE", f"corrections/{made['id']}", 204)
        catch_up(service.database)
        assert api.kwh() == pytest.approx(before)


def test_a_wrong_correction_names_the_cause_and_is_not_kept(api):
    key = next(iter(api.kwh()))
    for fields, cause in [
        ({"kind": "rename", "appliance_id": key}, "rename needs name"),
        ({"kind": "rename", "appliance_id": key, "name": "a\0b"}, "control"),
        ({"kind": "rename", "appliance_id": 999, "name": "x"}, "no appliance 999"),
        ({"kind": "dismiss", "appliance_id": key, "name": "x"}, "takes no name"),
        ({"kind": "set_type", "appliance_id": key, "type": "spaceship"}, "must be one of"),
        ({"kind": "merge", "appliance_id": key, "target_id": key}, "other than this one"),
        ({"kind": "split", "appliance_id": key, "start": "2020-01-01T00:00:00Z"}, "no run at"),
        ({"kind": "label"}, "say what it was"),
        ({"kind": "label", "name": "x", "start": "2199-01-01T00:00:00Z"}, "in the past"),
    ]:
        assert cause in api.refusal("POST", "corrections", json=fields)
    assert api.get("corrections")["total"] == 0


def test_tariffs_and_prices_are_kept_replaced_and_deleted(empty):
    empty.send("POST", "tariffs", 201, json=TARIFF)
    empty.send("POST", "tariffs", 201, json={**TARIFF, "kind": "dynamic"})
    assert [one["kind"] for one in empty.get("tariffs")["items"]] == ["dynamic"]
    in_euros = {**TARIFF, "valid_from": "2021-01-01", "currency": "EUR"}
    assert "one currency" in empty.refusal("POST", "tariffs", json=in_euros)
    empty.send("POST", "prices", 200, content="start,price\n2026-03-28 12:00,0.1\n2026-03-28 13:00,0.2\n")
    empty.send("PUT", "prices", 200, json={"items": [{"start": "2026-03-28T12:00:00Z", "price": -0.05}]})
    assert [one["price"] for one in empty.get("prices")["items"]] == [-0.05] * 4 + [0.2] * 4
    empty.send("DELETE", "prices", 204)
    empty.send("DELETE", "tariffs/2020-01-01", 204)
    assert (empty.get("prices")["total"], empty.get("tariffs")["total"]) == (0, 0)


def test_a_name_stays_text_in_exports(api):
    key = next(iter(api.kwh()))
    api.correct("rename", appliance_id=key, name="=1+1")
    for table in ("runs", "energy", "power"):
        text = api.send("GET", f"export/{table}", 200).content.decode("utf-8-sig")
        assert not [cell for row in csv.reader(io.StringIO(text)) for cell in row if cell.startswith("=")]
        assert table == "power" or "=1+1" in text
    runs, energy = (
        pl.read_parquet(api.send("GET", f"export/{table}?format=parquet", 200).content) for table in ("runs", "energy")
    )
    assert runs.filter(appliance_id=key)["name"].unique().to_list() == ["=1+1"]
    wide = api.send("GET", "export/energy?format=parquet&start=2020-01-01&end=2030-01-01", 200)
    assert pl.read_parquet(wide.content).equals(energy)
    assert energy[f"kwh: =1+1 ({key})"].sum() == pytest.approx(api.kwh()[key], abs=1e-4)


def test_the_whole_export_has_measurements_and_records_and_no_secret_or_neighbour(api, service):
    neighbour = add_home(service, name="Next door")
    api.send("POST", "tariffs", 201, json=TARIFF)
    archive = zipfile.ZipFile(io.BytesIO(api.send("GET", "export/all", 200).content))
    minutes, text = pl.read_parquet(archive.read("measured/minutes.parquet")), archive.read("household.json").decode()
    assert minutes["import_j"].sum() / 3.6e6 == pytest.approx(api.get("summary")["import_kwh"])
    assert json.loads(text)["tariffs"][0]["terms"]["price"] == 0.25
    assert not [secret for secret in ("digest", api.home.token, neighbour.id, "Next door") if secret in text]
    read_only = bearer(add_token(service, api.home.id, "read"))
    assert api.client.get(f"{api.home.url}/export/all", headers=read_only).status_code == 403
