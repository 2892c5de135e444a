import json

from benchmarks.fleet import Fleet
from tests.e2e.mqtt import Peer
from tests.reference import program
from tests.stack import add_agent, add_home
from wattsplit.service.broker import mosquitto
from wattsplit.store import agents
from wattsplit_shared.topics import GUEST_SUFFIX


def test_a_broker_that_missed_changes_is_brought_up_to_date(tmp_path):
    program("mosquitto")
    fleet = Fleet(tmp_path, f"sqlite:///{tmp_path}/fleet.db")
    with fleet.service as service:
        revoked, earlier = fleet.add_homes(2)
        path = fleet.broker.folder / "dynamic-security.json"
        saved = json.loads(path.read_text())  # as 0.1.0 left it, without the guest
        saved["clients"] = [one for one in saved["clients"] if one["username"] != earlier["agent_id"] + GUEST_SUFFIX]
        path.write_text(json.dumps(saved))
        with service.database.write() as db:
            agents.revoke(db, revoked["id"], revoked["agent_id"])
        new_id = add_agent(service, add_home(service).id)

        def is_admitted(agent_id, user_suffix=""):
            login = {"agent_id": agent_id, "password": agents.password_for(service.mqtt_key, agent_id)}
            with Peer(
                {"host": "127.0.0.1", "port": fleet.broker.port, "tls": False, **login}, user_suffix=user_suffix
            ) as peer:
                return peer.admitted

        with fleet.broker:
            assert (is_admitted(revoked["agent_id"]), is_admitted(new_id)) == (True, False)
            mosquitto.reconcile(service)
            assert (is_admitted(revoked["agent_id"]), is_admitted(new_id)) == (False, True)
            assert [is_admitted(one["agent_id"], GUEST_SUFFIX) for one in (revoked, earlier)] == [False, True]
