"""The embedded broker: amqtt, behind a gate.

On its own, amqtt ends a client's session before it checks the newcomer's password, never checks a will's topic, hands
retained messages to whoever connects, reads packets of any size and ignores the keep-alive. The gate closes those gaps.
"""

import asyncio
import hmac
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from amqtt.adapters import BufferReader, ReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.mqtt.connack import NOT_AUTHORIZED, SERVER_UNAVAILABLE, UNACCEPTABLE_PROTOCOL_VERSION, ConnackPacket
from amqtt.mqtt.connect import ConnectPacket
from amqtt.session import Session
from sqlalchemy.exc import SQLAlchemyError

from wattsplit.service.context import Service
from wattsplit.service.link import SERVICE_USER
from wattsplit.service.listeners import Listener
from wattsplit.service.rates import RateLimit
from wattsplit.store import agents
from wattsplit_shared import topics

log = logging.getLogger(__name__)

MAX_PACKET_BYTES = 262_144
_MAX_CONNECT_BYTES = 2048
_CONNECT_WAIT_S = 20
_MAX_CONNECTIONS_PER_AGENT = 8
_REVOCATION_CHECK_S = 0.5
_LAST_MESSAGES_S = 0.1
_LOGGED_REFUSALS_PER_MINUTE = 10
_DISCONNECT = b"\xe0\x00"
_MQTT_311 = 4


def _account(user_name: str | None) -> str:
    """The service's name or an agent's id. An agent's guest counts as the agent."""
    return (user_name or "").removesuffix(topics.GUEST_SUFFIX)


def is_allowed(user: str, topic: str, *, publishing: bool) -> bool:
    return user == SERVICE_USER or topic.startswith(topics.topic(user, "up/" if publishing else "down/"))


class _Broker(Broker):
    def __init__(self) -> None:
        super().__init__({"listeners": {"default": {"type": "external"}}, "plugins": {}, "session_expiry_interval": 60})
        self.refusals = RateLimit(_LOGGED_REFUSALS_PER_MINUTE)

    async def _authenticate(self, session: Session, _: object) -> bool:
        return True  # the gate has

    async def _topic_filtering(self, session: Session, topic: str, action: Action) -> bool:
        user = _account(session.username)
        allowed = is_allowed(user, topic, publishing=action == Action.PUBLISH)
        if not allowed and self.refusals.allows(user):
            log.warning("agent %s: the topic %r is not its own, and was refused", user, topic[:100])
        return allowed

    async def add_subscription(self, subscription: tuple[str, int], session: Session) -> int:
        return await super().add_subscription((subscription[0], 0), session)  # nothing queues for an absent client

    async def retain_message(self, *_: Any, **__: Any) -> None:
        pass


async def _read_packet(stream: asyncio.StreamReader, max_bytes: int, timeout_s: float | None) -> bytes:
    async with asyncio.timeout(timeout_s):
        head = await stream.readexactly(2)
        while head[-1] & 0x80 and len(head) < 5:
            head += await stream.readexactly(1)
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(head[1:]))
        if length > max_bytes:
            raise ValueError(f"a packet of {length} bytes is over the limit of {max_bytes}")
        return head + await stream.readexactly(length)


@dataclass
class _Client(ReaderAdapter):
    """Gives amqtt whole packets, starting with the CONNECT that the gate has read."""

    user: str
    stream: asyncio.StreamReader
    writer: asyncio.StreamWriter
    unread: bytes
    timeout_s: float | None
    gone: asyncio.Event = field(default_factory=asyncio.Event)

    async def read(self, n: int = -1) -> bytes:
        if n and not self.unread:
            try:
                self.unread = await _read_packet(self.stream, MAX_PACKET_BYTES, self.timeout_s)
            except (OSError, EOFError, ValueError) as error:
                if isinstance(error, ValueError):
                    log.warning("disconnected agent %s: %s", self.user, error)
                raise ConnectionAbortedError from None
            if self.unread == _DISCONNECT:
                await asyncio.sleep(_LAST_MESSAGES_S)  # amqtt drops whatever it has not yet passed on
        data, self.unread = self.unread[:n], self.unread[n:]
        return data

    def feed_eof(self) -> None:
        self.writer.transport.abort()


class _Gate:
    def __init__(self, service: Service, broker: _Broker, open_to_agents: threading.Event) -> None:
        self._service, self._broker, self._open_to_agents = service, broker, open_to_agents
        self._service_password = service.broker_login[1].encode()
        self.clients: dict[str, _Client] = {}

    async def admit(self, stream: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            packet = await _read_packet(stream, _MAX_CONNECT_BYTES, _CONNECT_WAIT_S)
            connect = await ConnectPacket.from_stream(BufferReader(packet))
            if refusal := await self._refusal(connect):
                self._log_refusal(writer, refusal[1])
                writer.write(ConnackPacket.build(0, refusal[0]).to_bytes())
            else:
                user = _account(connect.username)
                client = _Client(user, stream, writer, packet, 1.5 * connect.keep_alive or None)
                await self._serve(connect.client_id, client)
        except (OSError, EOFError, asyncio.CancelledError):
            pass
        except SQLAlchemyError:
            self._log_refusal(writer, "the database cannot be read, so it cannot be checked")
        except Exception as error:  # amqtt's parser raises many kinds
            self._log_refusal(writer, f"it does not speak MQTT ({type(error).__name__})")
        finally:
            writer.close()

    async def expel_revoked(self) -> None:
        users = {client.user for client in self.clients.values()} - {SERVICE_USER}
        with suppress(SQLAlchemyError):  # ingest reports it, and refuses their messages meanwhile
            revoked = users - (await self._ask(agents.owners, users)).keys() if users else ()
            for client in self.clients.values():
                if client.user in revoked:
                    client.feed_eof()

    async def _refusal(self, connect: ConnectPacket) -> tuple[int, str] | None:
        user, password = _account(connect.username), connect.password or ""
        if connect.proto_level != _MQTT_311:
            return UNACCEPTABLE_PROTOCOL_VERSION, "this broker speaks only MQTT 3.1.1"
        if user == SERVICE_USER and hmac.compare_digest(password.encode(), self._service_password):
            return None
        if not await self._ask(agents.authenticate, user, password):
            return NOT_AUTHORIZED, "its password is wrong, or it is not an enrolled agent"
        if not (connect.client_id.startswith(user) or connect.payload.client_id_is_random):
            return NOT_AUTHORIZED, f"the client id of agent {user} does not begin with its id"
        if connect.will_flag and not is_allowed(user, connect.will_topic or "", publishing=True):
            return NOT_AUTHORIZED, f"the will of agent {user} is not on one of its topics"
        if sum(client.user == user for client in self.clients.values()) >= _MAX_CONNECTIONS_PER_AGENT:
            return SERVER_UNAVAILABLE, f"agent {user} has too many connections"
        # Batches sent before ingest listens would have to wait for the agent to resend them.
        await asyncio.to_thread(self._open_to_agents.wait, _CONNECT_WAIT_S)
        return None

    async def _serve(self, client_id: str, client: _Client) -> None:
        while earlier := self.clients.get(client_id):
            earlier.feed_eof()
            await earlier.gone.wait()
        self.clients[client_id] = client
        try:
            await self._broker.external_connected(client, StreamWriterAdapter(client.writer), "default")
        finally:
            del self.clients[client_id]
            client.gone.set()

    async def _ask(self, query: Any, *arguments: object) -> Any:
        def ask() -> Any:
            with self._service.database.read() as db:
                return query(db, *arguments)

        return await asyncio.to_thread(ask)

    def _log_refusal(self, writer: asyncio.StreamWriter, reason: str) -> None:
        address = (writer.get_extra_info("peername") or ["an unknown address"])[0]
        if self._broker.refusals.allows(address):
            log.warning("refused an MQTT connection from %s: %s", address, reason)


@contextmanager
def running(service: Service, listeners: Sequence[Listener], open_to_agents: threading.Event) -> Iterator[None]:
    """Run the broker in a thread, on sockets that already listen."""
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    stop = threading.Event()

    async def run() -> None:
        broker = _Broker()
        await broker.start()
        gate = _Gate(service, broker, open_to_agents)
        servers = [await asyncio.start_server(gate.admit, sock=sock, ssl=context) for sock, context in listeners]
        while not await asyncio.to_thread(stop.wait, _REVOCATION_CHECK_S):
            await gate.expel_revoked()
        for server in servers:
            server.close()
        for client in list(gate.clients.values()):
            client.feed_eof()
            await client.gone.wait()
        await broker.shutdown()

    thread = threading.Thread(target=lambda: asyncio.run(run()), name="broker", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(5)
