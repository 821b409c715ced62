"""One software Crazyflie. It has no socket and no clock: packets in, packets out, and ticks."""

import math
from array import array
from typing import Any

import numpy as np
from pydantic import Field

from quad_il.flight.airframe import load_airframe
from quad_il.flight.crashes import MAX_IMPACT
from quad_il.flight.sensors import Observation
from quad_il.formats.run_folder import MOTION_COLUMNS
from quad_il.formats.settings import Settings
from quad_il.hardware.emulator.battery import Battery
from quad_il.hardware.emulator.body import TICK, ControlledBody
from quad_il.hardware.emulator.estimator import Estimator, Positioning
from quad_il.hardware.emulator.faults import Fault, FaultSchedule
from quad_il.hardware.emulator.firmware import Firmware
from quad_il.hardware.emulator.radio import Airwaves
from quad_il.hardware.emulator.supervisor import Stage
from quad_il.safety.link import SupervisorBits

AIRBORNE_ABOVE = 0.02  # m; a lower hop is neither a lift-off nor a touchdown


class Build(Settings):
    """What kind of Crazyflie it is."""

    deck: Positioning = Positioning.FLOW
    brushless: bool = False
    drift: float = Field(default=1.0, ge=0, le=10, description="times a Flow deck's usual errors")


class SoftwareCrazyflie:
    def __init__(
        self, build: Build, x: float, y: float, yaw: float = 0.0, *, rng: np.random.Generator
    ) -> None:
        """A drone that has just been switched on at `x`, `y` (m), facing `yaw` (rad)."""
        sensors, uplink, downlink = rng.spawn(3)
        if build.brushless:
            airframe, self.battery = "crazyflie21_brushless", Battery(endurance=600, low_volts=3.35)
        else:
            airframe, self.battery = "crazyflie21plus", Battery(endurance=420, low_volts=3.2)
        self._body = ControlledBody(load_airframe(airframe), x, y, yaw)
        self.faults = FaultSchedule()
        self.estimator = Estimator(build.deck, self.truth, build.drift, sensors)
        self.firmware = Firmware(
            self.estimator, self.battery, self.faults, build.deck, auto_arm=not build.brushless
        )
        self.airborne = False
        self.motors_ran = False
        self.touchdown_speeds: list[float] = []  # m/s
        self._idles_when_armed = build.brushless
        self._uplink, self._downlink = (
            Airwaves(self.faults, uplink),
            Airwaves(self.faults, downlink),
        )
        self._ticks = 0
        self._lift_off = math.inf
        self._ever_tumbled = False
        self._track = array("f")
        self._record()

    @property
    def time(self) -> float:
        return self._ticks * TICK

    @property
    def truth(self) -> Observation:
        return self._body.motion

    @property
    def supervisor(self) -> SupervisorBits:
        return SupervisorBits(self.firmware.bits)

    def inject(self, fault: Fault) -> None:
        """Safe from any thread. It takes effect on the next tick at the earliest."""
        self.faults.add(fault)

    def receive(self, packet: bytes) -> None:
        """Send the drone a CRTP packet over the air."""
        self._uplink.send(packet, self.time)
        self._answer_arrivals()

    def transmitted(self) -> list[bytes]:
        """The packets that have reached the ground since the last call."""
        return self._downlink.arrivals(self.time)

    def tick(self, ground: float = 0.0) -> None:
        """Live for one TICK, above something that is `ground` metres high."""
        faults = self.faults
        faults.update(self.time, self._lift_off)
        self._ticks += 1
        x, y, _, _ = self.truth.attitude
        upright = -1.0 if "tumble" in faults else 1 - 2 * (x * x + y * y)
        demand = self.firmware.control(self.time, upright)
        if self.battery.exhausted:
            demand = None
        impact = self._body.tick(demand, faults.vector("wind"))
        self.battery.drain(self._body.load, TICK, faults.size("low_battery"))
        self.estimator.update(self.truth, ground, faults)

        idling = self._idles_when_armed and self.firmware.supervisor.armed
        self.motors_ran |= idling or demand is not None
        self._ever_tumbled |= self.firmware.supervisor.stage is Stage.CRASHED
        if impact and self.airborne:
            self.touchdown_speeds.append(impact)
            self.airborne = False
        if self.truth.position.z > AIRBORNE_ABOVE:
            self.airborne, self._lift_off = True, min(self._lift_off, self.time)
        self._record()

        self._answer_arrivals()
        for packet in self.firmware.log_packets():
            self._downlink.send(packet, self.time)

    def track(self) -> dict[str, np.ndarray]:
        """The true flight so far, as the columns of a flight log."""
        motion = np.array(self._track).reshape(-1, len(MOTION_COLUMNS))
        times = np.arange(len(motion)) * TICK
        return {"t": times, **dict(zip(MOTION_COLUMNS, motion.T, strict=True))}

    def metrics(self) -> dict[str, Any]:
        hit_the_ground = max(self.touchdown_speeds, default=0.0) > float(MAX_IMPACT)
        return {
            "motors_ran": self.motors_ran,
            "took_off": math.isfinite(self._lift_off),
            "airborne": self.airborne,
            "touchdown_speeds_m_s": list(self.touchdown_speeds),
            "locked": SupervisorBits.LOCKED in self.supervisor,
            "crashed": hit_the_ground or self._ever_tumbled,
            "battery_v": self.battery.volts,
            "not_modelled": sorted(self.firmware.not_modelled),
        }

    def _answer_arrivals(self) -> None:
        for packet in self._uplink.arrivals(self.time):
            if reply := self.firmware.answer(packet):
                self._downlink.send(reply, self.time)

    def _record(self) -> None:
        position, velocity, attitude, rates = self.truth
        self._track.fromlist([*position, *velocity, *attitude, *rates])
