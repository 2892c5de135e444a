from itertools import pairwise

import numpy as np
import pytest

from tests.stack import add_agent, add_home, add_token, bearer, count_rows, summary_of
from wattsplit.core.readings import Readings
from wattsplit.service.worker.job import catch_up
from wattsplit.simulate import simulate_home
from wattsplit.store import agents, schema
from wattsplit_shared.channel import Channel
from wattsplit_shared.enrolment import split_code

READINGS = simulate_home(1, days=2).readings()  # from 2026-01-05


def enrol(client, code):
    return client.post("/api/v1/enrol", json={"secret": split_code(code)[0]})


def test_the_summary_of_parts_adds_up_and_an_empty_one_is_zero(service, client):
    home, empty = add_home(service, READINGS, timezone="Asia/Tokyo"), add_home(service)

    def total_kwh(query, of=home):
        return client.get(f"{of.url}/summary?{query}", headers=of.headers).json()["total_kwh"]

    assert total_kwh("end=2026-01-06") + total_kwh("start=2026-01-05T15:00:00Z") == pytest.approx(total_kwh(""))
    assert total_kwh("start=2030-01-01") == total_kwh("", empty) == total_kwh("end=2026-01-06", empty) == 0
    assert client.get(f"{home.url}/summary?start=2026-01-06&end=2026-01-05", headers=home.headers).status_code == 422


def test_times_are_read_as_people_and_scripts_spell_them(service, client):
    home = add_home(service, READINGS, timezone="Europe/Berlin")

    def summary(query):
        return client.get(f"{home.url}/summary?{query}", headers=home.headers).json()

    assert summary("start=&end=") == summary("")
    assert summary("start=0001-01-01&end=9999-12-31")["total_kwh"] == summary("")["total_kwh"]
    spellings = ("2026-01-06", "20260106", "2026-01-06 00:00", "2026-01-05t23:00:00.000z", "1767654000")
    offsets = ("2026-01-06T01:00:00+02:00", "2026-01-06 01:00+0200", "2026-01-05T18:00-05:00")
    for spelling in (*spellings, *offsets):
        assert summary(f"start={spelling}&end=") == summary("start=2026-01-05T23:00:00Z"), spelling
    for wrong in ("2026", "06/01/2026", "yesterday"):
        assert "such as 2026-03-01" in summary(f"start={wrong}")["error"]["message"]


def test_a_span_that_cuts_a_quarter_of_an_hour_has_only_its_own_energy(service, client):
    second = np.arange(0, 3600, 5)
    second = second[(second < 1500) | (second >= 1700)]
    power_w = np.where((second >= 960) & (second < 1140), 3100.0, 100.0)
    home = add_home(service, [Readings(Channel(period_ms=5000), (1_767_225_600 + second) * 1000, power_w)])

    def summary(first, last, of=home, hour="2026-01-01T00"):
        return client.get(f"{of.url}/summary?start={hour}:{first}&end={hour}:{last}", headers=of.headers).json()

    assert summary(16, 19)["total_kwh"] == pytest.approx(3.1 * 3 / 60)
    assert summary(20, 23)["total_kwh"] == pytest.approx(0.1 * 3 / 60)
    assert (summary(26, 28)["total_kwh"], summary(26, 28)["coverage"]) == (0, 0)

    busy = add_home(service, READINGS)
    parts = [summary(*ends, busy, "2026-01-05T18") for ends in pairwise(("00", "07", "11", "38", "45"))]
    assert sum(part["total_kwh"] for part in parts) == pytest.approx(
        summary("00", "45", busy, "2026-01-05T18")["total_kwh"], abs=1e-5
    )
    for part in parts:
        named_kwh = sum(one["kwh"] for one in part["appliances"])
        assert named_kwh + part["always_on_kwh"] + part["other_kwh"] == pytest.approx(part["total_kwh"], abs=1e-5)


def test_another_method_is_checked_and_then_applied_to_the_history(service, client):
    home = add_home(service, READINGS)
    for wrong in ({"method": "magic"}, {"timezone": "Mars"}, {"parameters": {"x": 1}}, {"name": "a\0"}, {"nmae": "a"}):
        assert client.patch(home.url, json=wrong, headers=home.headers).status_code == 422
    change = {"method": "sc-m", "devices": [{"name": "Kettle", "min_w": 2000, "max_w": 3000}]}
    assert client.patch(home.url, json=change, headers=home.headers).json().items() >= change.items()
    assert summary_of(service, home.id).pending
    catch_up(service.database)
    summary = summary_of(service, home.id)
    assert (summary.method, [appliance.name for appliance in summary.appliances]) == ("sc-m", ["Kettle"])
    assert client.patch(home.url, json={"method": "auto"}, headers=home.headers).json()["devices"] == []


def test_tokens_are_listed_and_revoked_at_once_but_never_the_last(service, client):
    home, other = add_home(service), add_home(service)
    new = client.post(f"{home.url}/tokens", json={"scope": "read", "label": "Tablet"}, headers=home.headers).json()
    assert client.get("/api/v1/me", headers=bearer(new["token"])).json()["household_id"] == home.id
    assert client.post(f"{home.url}/tokens", json={"scope": "operator"}, headers=home.headers).status_code == 422
    assert client.delete(f"{other.url}/tokens/{new['id']}", headers=other.headers).status_code == 404
    assert client.delete(f"{home.url}/tokens/{new['id']}", headers=home.headers).status_code == 204
    assert client.get(home.url, headers=bearer(new["token"])).status_code == 401

    listed = client.get(f"{home.url}/tokens", headers=home.headers).json()["items"]
    assert {token["label"]: bool(token["revoked"]) for token in listed} == {"Tablet": True, "household": False}
    own_id = client.get("/api/v1/me", headers=home.headers).json()["id"]
    assert client.delete(f"{home.url}/tokens/{own_id}", headers=home.headers).status_code == 422
    assert client.get(home.url, headers=home.headers).is_success


def test_a_code_works_once_and_expires(service, client, monkeypatch):
    home = add_home(service)
    code = client.post(f"{home.url}/enrolment-codes", headers=home.headers).json()["code"]
    config = enrol(client, code).json()
    with service.database.read() as db:
        assert agents.authenticate(db, config["agent_id"], config["password"])
    assert enrol(client, code).status_code == 403
    monkeypatch.setattr(agents, "CODE_LIFE_MS", -1)
    assert enrol(client, client.post(f"{home.url}/enrolment-codes", headers=home.headers).json()["code"]).is_error


def test_another_households_agent_cannot_be_revoked_or_replaced(service, client):
    home, agent_id = add_home(service), add_agent(service, add_home(service).id)
    assert client.delete(f"{home.url}/agents/{agent_id}", headers=home.headers).status_code == 404
    wish = {"replaces": agent_id}
    assert client.post(f"{home.url}/enrolment-codes", json=wish, headers=home.headers).status_code == 404


def test_an_operator_looks_only_with_consent_and_is_seen(service, client):
    home, operator = add_home(service), bearer(add_token(service, None, "operator"))
    for consent, status in ((True, 200), (False, 404)):
        client.patch(home.url, json={"operator_consent": consent}, headers=home.headers)
        assert client.get(f"{home.url}/summary", headers=operator).status_code == status
    (access,) = client.get(f"{home.url}/accesses", headers=home.headers).json()["items"]
    assert (access["operator"], access["action"]) == ("operator", "looked at the report")


def test_deletion_leaves_nothing_in_any_table_or_file(service, client):
    home = add_home(service, READINGS, name="Number Seventeen")
    enrol(client, client.post(f"{home.url}/enrolment-codes", headers=home.headers).json()["code"])
    assert client.delete(home.url, headers=home.headers).status_code == 204
    left = {table.name for table in schema.metadata.sorted_tables if count_rows(service, table)}
    assert left == {"properties", "deletions"}
    assert not any(b"Seventeen" in path.read_bytes() for path in service.config.data_dir.iterdir())
