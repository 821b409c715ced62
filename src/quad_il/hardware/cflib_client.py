"""cflib's `Crazyflie`, made fit for a lossy link, and our commands and telemetry in its terms."""

import functools
import logging
import struct
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from quad_il.flight.geometry import Quat, Vec3
from quad_il.formats.errors import InputError
from quad_il.hardware.outbox import Command, Order
from quad_il.safety.link import TELEMETRY_RATE, LinkError, SupervisorBits, Telemetry

try:
    with warnings.catch_warnings():  # cflib would turn on every library's deprecation warnings
        import cflib.crtp
    from cflib.crazyflie import Crazyflie
    from cflib.crazyflie.log import LogConfig
    from cflib.crazyflie.supervisor import Supervisor  # noqa: F401 (older releases lack it)
    from cflib.crtp.crtpstack import CRTPPacket, CRTPPort
    from cflib.utils.encoding import decompress_quaternion
except ImportError as missing:
    raise InputError(
        f"cflib cannot be imported ({missing}). Install it: pip install 'cflib>=0.1.34'."
    ) from None

# 26 bytes fill one block, and nine variables are the most that one packet can ask for.
TELEMETRY_VARIABLES = (
    *(f"stateEstimate.{axis}" for axis in "xyz"),
    *(f"stateEstimateZ.v{axis}" for axis in "xyz"),
    "stateEstimateZ.quat",
    "supervisor.info",
    "pm.vbatMV",
)
_READ_AHEAD = 16  # table entries
_LANDINGS_PER_NOTICE = 3  # if the notice alone got through, the motors would stop
_TABLES = ((CRTPPort.LOGGING, 0), (CRTPPort.PARAM, 0))
_TABLE_ENTRY, _TABLE_SIZE = 2, 3
# cflib names no expected reply for its first two requests, so it would never repeat them.
_GREETINGS = {(CRTPPort.LINKCTRL, 1): tuple(b"Bitcraze"), (CRTPPort.PLATFORM, 1): (0,)}

# A `LinkError` says in one line what cflib would print as a traceback.
logging.getLogger("cflib").addHandler(logging.NullHandler())


@functools.cache
def load_drivers() -> None:
    if not cflib.crtp.CLASSES:
        cflib.crtp.init_drivers()


class Client(Crazyflie):
    """A radio link repeats what is lost, within milliseconds. UDP does neither.

    So over UDP this turns on cflib's own repeats, and asks for table entries ahead of need
    instead of spending a round trip on each.
    """

    def __init__(self, cache: Path | None = None) -> None:
        super().__init__(rw_cache=cache and str(cache))
        self._greeted = False
        self._table_sizes: dict[int, int] = {}
        self._entries: dict[tuple[int, int], Any] = {}  # by port and index; None once asked for
        self.packet_received.add_callback(self._keep_table_entry)

    def send_packet(
        self, pk: Any, expected_reply: Any = (), resend: bool = False, timeout: float = 0.2
    ) -> None:
        if pk.port == CRTPPort.COMMANDER:
            return  # only `close_link` sends here: zero thrust, which would drop a flying drone
        if (link := self.link) and self.link_uri.startswith("udp://") and not resend:
            link.needs_resending = True
            expected_reply = _GREETINGS.get((pk.port, pk.channel), expected_reply)
            if (pk.port, pk.channel) in _TABLES and pk.data[0] == _TABLE_ENTRY:
                (index,) = struct.unpack_from("<H", pk.data, 1)
                self._read_ahead(pk, index)
                if entry := self._entries.get((pk.port, index)):
                    link.in_queue.put(entry)
                    return
        self._send(pk, expected_reply, resend, timeout)

    def _send(self, *arguments: Any) -> None:
        try:
            super().send_packet(*arguments)
        except AttributeError:
            if self.link is not None:
                raise
            self._send_lock.release()  # the link closed during the send, and cflib kept its lock

    def _read_ahead(self, request: Any, index: int) -> None:
        for ahead in range(index + 1, min(index + _READ_AHEAD, self._table_sizes[request.port])):
            if (request.port, ahead) not in self._entries:
                self._entries[request.port, ahead] = None
                self._send(CRTPPacket(request.header, struct.pack("<BH", _TABLE_ENTRY, ahead)))

    def _keep_table_entry(self, pk: Any) -> None:
        if (pk.port, pk.channel) in _TABLES and len(pk.data) >= 3:
            kind, number = struct.unpack_from("<BH", pk.data)
            if kind == _TABLE_SIZE:
                self._table_sizes[pk.port] = number
            else:
                self._entries[pk.port, number] = pk

    def _platform_info_fetched(self) -> None:
        """A repeated greeting can be answered twice, and the second would restart the set-up."""
        if not self._greeted:
            self._greeted = True
            super()._platform_info_fetched()


def send(client: Crazyflie, command: Command) -> None:
    order, arguments = command
    if order is Order.VELOCITY:
        client.commander.send_velocity_world_setpoint(*arguments, 0.0)
    elif order is Order.STOP:
        client.commander.send_stop_setpoint()
    elif order is Order.EMERGENCY_STOP:
        client.supervisor.send_emergency_stop()
    elif order is Order.ARM:
        client.supervisor.send_arming_request(*arguments)
    else:
        client.commander.send_notify_setpoint_stop()
        for _ in range(_LANDINGS_PER_NOTICE if order is Order.LAND else 0):
            client.high_level_commander.land(*arguments, yaw=None)


def telemetry_block(
    client: Crazyflie, name: str, clock: Callable[[], float], deliver: Callable[[Telemetry], None]
) -> LogConfig:
    """The block that carries a `Telemetry`, ready for `request_telemetry`."""
    for variable in TELEMETRY_VARIABLES:
        if client.log.toc.get_element(*variable.split(".")) is None:
            raise LinkError(
                f"{name}: its firmware is too old: it has no log variable {variable}. "
                "Update the firmware (in cfclient: Connect, Bootloader)."
            )

    def convert(milliseconds: int, values: dict[str, Any], _: LogConfig) -> None:
        x, y, z, vx, vy, vz, attitude, bits, millivolts = (values[v] for v in TELEMETRY_VARIABLES)
        deliver(
            Telemetry(
                received=clock(),
                onboard=milliseconds / 1000,
                position=Vec3(x, y, z),
                velocity=Vec3(vx, vy, vz) * 0.001,
                attitude=Quat(*decompress_quaternion(attitude).tolist()),
                supervisor=SupervisorBits(bits),
                battery=millivolts / 1000,
            )
        )

    block = LogConfig("telemetry", period_in_ms=1000 // TELEMETRY_RATE)
    for variable in TELEMETRY_VARIABLES:
        block.add_variable(variable)
    block.data_received_cb.add_callback(convert)
    client.log.add_config(block)
    return block


def request_telemetry(block: LogConfig) -> None:
    """Create and start the block, also when the firmware has erased it after a silent second."""
    block.added = False
    block.start()
