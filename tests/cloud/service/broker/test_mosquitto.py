from benchmarks.fleet import Fleet
from tests.e2e.mqtt import Peer
from tests.reference import program
from tests.stack import add_agent, add_home
from wattsplit.service.broker import mosquitto
from wattsplit.store import agents


def test_a_broker_that_missed_changes_is_brought_up_to_date(tmp_path):
    program("mosquitto")
    fleet = Fleet(tmp_path, f"sqlite:///{tmp_path}/fleet.db")
    with fleet.service as service:
        (revoked,) = fleet.add_homes(1)
        with service.database.write() as db:
            agents.revoke(db, revoked["id"], revoked["agent_id"])
        new_id = add_agent(service, add_home(service).id)

        def is_admitted(agent_id):
            login = {"agent_id": agent_id, "password": agents.password_for(service.mqtt_key, agent_id)}
            with Peer({"host": "127.0.0.1", "port": fleet.broker.port, "tls": False, **login}) as peer:
                return peer.admitted

        with fleet.broker:
            assert (is_admitted(revoked["agent_id"]), is_admitted(new_id)) == (True, False)
            mosquitto.reconcile(service)
            assert (is_admitted(revoked["agent_id"]), is_admitted(new_id)) == (False, True)
