"""cflib and a `Link` on the simulated clock of a `Room`: no socket, no thread, no waiting."""

from concurrent.futures import Future
from contextlib import contextmanager

from cflib.crazyflie.toccache import TocCache
from cflib.crtp.crtpdriver import CRTPDriver
from cflib.crtp.crtpstack import CRTPPacket

from quad_il.hardware import cflib_client
from quad_il.hardware.cflib_link import PATIENCE, PING_AFTER, REQUEST_AGAIN_AFTER
from quad_il.hardware.emulator.body import TICK
from quad_il.hardware.outbox import Commands, Outbox
from quad_il.safety.link import Deck, LinkError, LinkState, SupervisorBits

BYTE, FLOAT = 0x08, 0x06  # cflib's codes for the types of parameters


class Wire(CRTPDriver):
    """A cflib driver that hands packets straight to a software Crazyflie."""

    def __init__(self, drone, client):
        self.needs_resending = False
        self.drone, self.client = drone, client
        self._direct_replies = None
        client.link = self

    @contextmanager
    def direct(self):
        """Spare these packets the radio's faults."""
        self._direct_replies = replies = []
        yield
        while replies:
            self._dispatch(replies.pop(0))
        self._direct_replies = None

    def set_up(self):
        with self.direct():
            self.client.platform.fetch_platform_informations(
                lambda: self.client.log.refresh_toc(lambda: None, TocCache())
            )

    def send_packet(self, pk):
        packet = bytes([pk.header]) + pk.data
        if self._direct_replies is None:
            self.drone.receive(packet)
        elif reply := self.drone.firmware.answer(packet):
            self._direct_replies.append(reply)

    def pump(self):
        """Do the work of cflib's receiving thread."""
        while packets := self.drone.transmitted():
            for packet in packets:
                self._dispatch(packet)

    def _dispatch(self, packet):
        pk = CRTPPacket(packet[0], packet[1:])
        self.client.packet_received.call(pk)
        for port, port_mask, channel, channel_mask, callback in list(self.client.incoming.cb):
            if (port, channel) == (pk.port & port_mask, pk.channel & channel_mask):
                callback(pk)

    def write_parameter(self, name, value):
        stored = self.drone.firmware.parameters.values[name]
        code, number = (BYTE, int(value)) if isinstance(stored, int) else (FLOAT, value)
        self.client.param.set_value_raw(name, code, number)


class SimulatedLink(Commands):
    """`CflibLink`'s outbox, packets and telemetry, without its threads and its handshake."""

    def __init__(self, name, drone, epoch):
        self.name, self.drone, self._epoch = name, drone, epoch
        self.state, self.problem = LinkState.CONNECTING, ""
        self.telemetry = self.decks = None
        self.blocked = False  # while set, nothing is sent, as when cflib's send hangs
        self.sent = []  # (time, Command)
        self._wire = Wire(drone, cflib_client.Client())
        self._outbox = Outbox(name)
        self._block = None
        self._writes = []
        self._closing = False
        self._began = self._last_sent = self._last_request = drone.time

    @property
    def blocked_for(self):
        return self.drone.time - self._last_sent if self.blocked else 0.0

    def write_parameters(self, values):
        future, known = Future(), self.drone.firmware.parameters.values
        if self.state is not LinkState.UP or SupervisorBits.FLYING in self.telemetry.supervisor:
            future.set_exception(LinkError(f"{self.name}: it is not connected and on the ground."))
        elif unknown := set(values) - set(known):
            future.set_exception(LinkError(f"{self.name}: it has no parameter {min(unknown)}."))
        else:
            self._writes.append((dict(values), future, self.drone.time + PATIENCE))
        return future

    def close(self):
        self._closing = True
        self._outbox.part(self.telemetry, self.drone.time)
        self._send()

    def poll(self):
        """Call it after each advance of the room."""
        self._wire.pump()
        if self.state is LinkState.CONNECTING:
            self._connect()
        self._send()
        self._write_parameters()

    def _put(self, command):
        if self.state is LinkState.UP:
            self._outbox.put(command, self.drone.time)
            self._send()

    def _connect(self):
        now = self.drone.time
        try:
            if self.telemetry:
                self.state = LinkState.UP
            elif now > self._began + PATIENCE:
                raise LinkError(f"{self.name}: no answer. Switch it on.")
            elif not self._block and "silence" not in self.drone.faults:
                self._wire.set_up()
                values = self.drone.firmware.parameters.values
                self.decks = frozenset(deck for deck in Deck if values[deck.value])
                self._block = cflib_client.telemetry_block(
                    self._wire.client,
                    self.name,
                    lambda: self._epoch + self.drone.time,
                    self._deliver,
                )
            elif self._block and now > self._last_request + PING_AFTER:
                self._request_telemetry()
        except LinkError as error:
            self.state, self.problem = LinkState.FAILED, str(error)

    def _request_telemetry(self):
        self._last_request = self.drone.time
        cflib_client.request_telemetry(self._block)

    def _deliver(self, telemetry):
        if self.state is not LinkState.CLOSED:
            self.telemetry = telemetry

    def _send(self):
        now, client = self.drone.time, self._wire.client
        if self.state is LinkState.UP and not self.blocked:
            while command := self._outbox.take(self.telemetry, now):
                cflib_client.send(client, command)
                self.sent.append((now, command))
                self._last_sent = now
            if now > self._last_sent + PING_AFTER:
                client.link_statistics.latency.ping()
                self._last_sent = now
            if (
                now
                > max(self.telemetry.received - self._epoch, self._last_request)
                + REQUEST_AGAIN_AFTER
            ):
                self._request_telemetry()
        if self._closing and (self._outbox.idle or self.state is not LinkState.UP):
            self.state = LinkState.CLOSED

    def _write_parameters(self):
        """A write succeeds at once, unless the link stays silent or blocked until its deadline."""
        if not self._writes:
            return
        values, future, deadline = self._writes[0]
        if not self.blocked and "silence" not in self.drone.faults:
            with self._wire.direct():
                for name, value in values.items():
                    self._wire.write_parameter(name, value)
            future.set_result(None)
        elif self.drone.time > deadline:
            future.set_exception(LinkError(f"{self.name}: it did not confirm a parameter."))
        if future.done():
            del self._writes[0]


class SimulatedLinks(dict):
    """A `SimulatedLink` to each drone in `room`, by name. Stamps count from `epoch`."""

    def __init__(self, room, epoch=0.0):
        super().__init__(
            {name: SimulatedLink(name, drone, epoch) for name, drone in room.drones.items()}
        )
        self.room = room

    def advance(self, seconds):
        for _ in range(round(seconds / TICK)):
            self.room.advance(TICK)
            for link in self.values():
                link.poll()
