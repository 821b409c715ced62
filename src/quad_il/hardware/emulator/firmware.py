"""The firmware as a client meets it: a reply to each packet, and a demand on each tick."""

import errno
import logging
import struct
from collections.abc import Callable

from quad_il.flight.geometry import Vec3
from quad_il.flight.sensors import Observation
from quad_il.hardware.emulator import log_blocks, wire
from quad_il.hardware.emulator.battery import Battery
from quad_il.hardware.emulator.body import Demand
from quad_il.hardware.emulator.commander import Commander, decode_setpoint
from quad_il.hardware.emulator.controller import Controller
from quad_il.hardware.emulator.estimator import Estimator, Positioning
from quad_il.hardware.emulator.faults import FaultSchedule
from quad_il.hardware.emulator.parameters import Parameters
from quad_il.hardware.emulator.supervisor import Stage, Supervisor
from quad_il.safety.link import Deck

PROTOCOL, OLD_PROTOCOL = 12, 5
LOG_ERASED_AFTER = 1.0  # s without a packet
_PARAM, _ATTITUDE, _MEMORY, _LOG, _LOCALISATION, _SETPOINT, _PLANNER, _SUPERVISOR = range(2, 10)
_PLATFORM, _LINK = 13, 15
_ARM, _RECOVER, _EMERGENCY, _WATCHDOG, _STATE, _REPLY = 1, 2, 3, 4, 0x0C, 0x80
_MELLINGER_AND_LATER, _COMPLEMENTARY = 2, 1
_MAX_COMPLAINTS = 20


class Firmware:
    def __init__(
        self,
        estimator: Estimator,
        battery: Battery,
        faults: FaultSchedule,
        positioning: Positioning,
        *,
        auto_arm: bool,
    ) -> None:
        self.supervisor = Supervisor(auto_arm=auto_arm)
        self.not_modelled: set[str] = set()  # what clients asked for in vain
        decks = {
            Deck.FLOW: positioning is Positioning.FLOW,
            Deck.LIGHTHOUSE: positioning is Positioning.LIGHTHOUSE,
        }
        self.parameters = Parameters(decks, self._apply_parameters)
        self._estimator, self._battery, self._faults = estimator, battery, faults
        self._commander = Commander(estimator)
        self._controller = Controller(estimator)
        self._blocks = log_blocks.LogBlocks()
        self._now = self._last_heard = 0.0
        self._thrusting = False
        self._frozen: Observation | None = None
        self._services: dict[tuple[int, int], Callable[[bytes], bytes | None]] = {
            (_LINK, 0): lambda payload: payload,
            (_LINK, 1): lambda _: b"Bitcraze Crazyflie",
            (_LINK, 3): lambda _: b"",  # the probe of a scan
            (_PLATFORM, 0): self._on_platform_command,
            (_PLATFORM, 1): self._on_version_query,
            (_MEMORY, 0): lambda payload: payload[:1] + b"\0",  # there are none
            (_LOG, 0): lambda payload: self._log_table.answer(payload),
            (_LOG, 1): self._blocks.command,
            (_PARAM, 0): self.parameters.table.answer,
            (_PARAM, 1): self.parameters.read,
            (_PARAM, 2): self.parameters.write,
            (_PARAM, 3): self.parameters.write_by_name,
            (_ATTITUDE, 0): self._on_attitude_setpoint,
            (_SETPOINT, 0): self._on_setpoint,
            (_SETPOINT, 1): lambda _: self._commander.notify_stop(),
            (_PLANNER, 0): self._on_planner_command,
            (_SUPERVISOR, 0): self._on_state_query,
            (_SUPERVISOR, 1): self._on_supervisor_command,
            (_LOCALISATION, 1): self._on_localisation,
        }

    @property
    def bits(self) -> int:
        return self.supervisor.bits + self._commander.bits(self._now)

    def answer(self, packet: bytes) -> bytes | None:
        """Obey a packet that has got through. One that is malformed is dropped."""
        if not 0 < len(packet) <= wire.MAX_PACKET:
            return None
        self._last_heard = self._now
        port, channel = route = wire.route(packet)
        try:
            if route not in self._services:
                raise wire.NotModelledError(f"port {port}, channel {channel}")
            reply = self._services[route](packet[1:])
        except wire.NotModelledError as missing:
            self._complain(str(missing))
            return None
        except (struct.error, IndexError, ValueError):
            return None
        return None if reply is None else wire.packet(port, channel, reply)

    def control(self, now: float, upright: float) -> Demand | None:
        self._now = now
        supervisor, commander = self.supervisor, self._commander
        supervisor.emergency |= "locked" in self._faults
        if supervisor.can_fly:
            commander.update(now)
        supervisor.update(
            now, setpoint_age=now - commander.updated, thrusting=self._thrusting, upright=upright
        )
        target = commander.target if supervisor.can_fly else None
        self._thrusting = target is not None
        return self._controller.demand(target, levelling=supervisor.stage is Stage.LEVELLING)

    def log_packets(self) -> list[bytes]:
        if self._now - self._last_heard > LOG_ERASED_AFTER:
            self._blocks.erase()
        frozen = "frozen" in self._faults
        self._frozen = (self._frozen or self._estimator.estimate) if frozen else None
        payloads = self._blocks.tick(round(1000 * self._now), self._read)
        return [wire.packet(_LOG, 2, payload) for payload in payloads]

    def _read(self) -> log_blocks.Readings:
        estimator, battery = self._estimator, self._battery
        estimate = self._frozen or estimator.estimate
        return log_blocks.Readings(
            estimate, estimator.variance, self.bits, battery.volts, battery.power_state
        )

    def _complain(self, missing: str) -> None:
        if missing not in self.not_modelled and len(self.not_modelled) < _MAX_COMPLAINTS:
            self.not_modelled.add(missing)
            logging.getLogger(__name__).warning("The software Crazyflie ignores %s.", missing)

    @property
    def _is_old(self) -> bool:
        return "old_firmware" in self._faults

    @property
    def _log_table(self) -> wire.Table:
        return log_blocks.OLD_TABLE if self._is_old else log_blocks.TABLE

    @property
    def _ignores_takeoff(self) -> bool:
        return "ignore_takeoff" in self._faults and not self.supervisor.flying

    def _apply_parameters(self) -> None:
        values, estimator = self.parameters.values, self._estimator
        self._controller.is_pid = values["stabilizer.controller"] < _MELLINGER_AND_LATER
        self.supervisor.emergency |= bool(values["stabilizer.stop"])
        estimator.kalman = values["stabilizer.estimator"] != _COMPLEMENTARY
        estimator.start = Vec3(*(values[f"kalman.initial{axis}"] for axis in "XYZ"))
        estimator.start_yaw = values["kalman.initialYaw"]
        if values["kalman.resetEstimation"]:
            values["kalman.resetEstimation"] = 0
            estimator.reset()

    def _on_version_query(self, payload: bytes) -> bytes:
        if payload[0] != 0:
            raise wire.NotModelledError(f"version query {payload[0]}")
        return bytes([0, OLD_PROTOCOL if self._is_old else PROTOCOL])

    def _on_setpoint(self, payload: bytes) -> None:
        if not self._ignores_takeoff:
            self._commander.stream(decode_setpoint(payload), self._now)

    def _on_attitude_setpoint(self, payload: bytes) -> None:
        if struct.unpack_from("<3fH", payload)[-1]:
            raise wire.NotModelledError("attitude setpoints with thrust")
        self._commander.stream(None, self._now)

    def _on_planner_command(self, payload: bytes) -> bytes | None:
        if self._ignores_takeoff:
            return None
        able = self.supervisor.can_fly
        result = self._commander.command(payload, self._now) if able else errno.EBUSY
        return payload[:3].ljust(3, b"\0") + bytes([result])

    def _on_state_query(self, payload: bytes) -> bytes | None:
        if payload[0] != _STATE:
            raise wire.NotModelledError(f"supervisor query {payload[0]}")
        return None if self._is_old else struct.pack("<BH", _STATE | _REPLY, self.bits)

    def _on_supervisor_command(self, payload: bytes) -> bytes | None:
        result = None if self._is_old else self._supervise(payload)
        return result and bytes([payload[0] | _REPLY]) + result

    def _on_platform_command(self, payload: bytes) -> bytes | None:
        """Where clients asked for arming and recovery before protocol 12."""
        if payload[0] not in (_ARM, _RECOVER):
            raise wire.NotModelledError(f"platform command {payload[0]}")
        return payload[:1] + (self._supervise(payload) or b"")

    def _on_localisation(self, payload: bytes) -> None:
        """Where clients sent the emergency stop before protocol 12."""
        if payload[0] not in (_EMERGENCY, _WATCHDOG):
            raise wire.NotModelledError(f"localisation message {payload[0]}")
        self._supervise(payload)

    def _supervise(self, payload: bytes) -> bytes | None:
        supervisor = self.supervisor
        if payload[0] == _ARM:
            return bytes([supervisor.request_arming(bool(payload[1])), supervisor.armed])
        if payload[0] == _RECOVER:
            return bytes(2 * [supervisor.request_recovery()])
        if payload[0] == _EMERGENCY:
            supervisor.emergency = True
        elif payload[0] == _WATCHDOG:
            supervisor.feed_watchdog(self._now)
        return None
