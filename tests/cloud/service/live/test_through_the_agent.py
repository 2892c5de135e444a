import json
from contextlib import ExitStack
from pathlib import Path

import httpx2

from benchmarks.latency import Household
from benchmarks.stack import Serve, wait_for
from tests.reference import program


def test_a_switch_a_name_and_a_remembered_counter_reach_the_households_broker(tmp_path):
    program("mosquitto")
    with ExitStack() as stack:
        serve = stack.enter_context(Serve(tmp_path))
        home = serve.add_household()
        spool = tmp_path / "spool" / home["agent_id"]
        # The agent has published more than the database knows of, as after a restore.
        always_on = f"wattsplit/home/{home['id']}/energy/0"
        spool.mkdir(parents=True)
        (spool / "counters.json").write_text(json.dumps({"version": 1, "counters": {always_on: 98_765}}))
        config = json.loads(Path(home["agent_config"]).read_text())
        household = Household(stack, tmp_path, serve, home, config)

        for on in (True, False):
            assert set(household.switch(on)) == {"the live stream", "Home Assistant's broker"}
        assert float(household.latest[always_on]) >= 98.765

        rename = {"kind": "rename", "appliance_id": household.kettle_id, "name": "a/#"}
        httpx2.post(
            f"{household.url}/corrections", json=rename, headers=household.headers, timeout=60
        ).raise_for_status()
        topic = f"homeassistant/device/wattsplit_{home['id']}_{household.kettle_id}/config"
        wait_for(lambda: json.loads(household.latest[topic])["device"]["name"] == "a/#", 60)
        assert household.latest[json.loads(household.latest[topic])["availability_topic"]] == "online"
