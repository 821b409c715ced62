"""The motors of one real drone. Every step is repeated until telemetry confirms it."""

import math

from quad_il.flight.geometry import Vec3
from quad_il.formats.fleet import Robot
from quad_il.safety.landing import SETTLING_SECONDS
from quad_il.safety.link import Link, SupervisorBits
from quad_il.safety.watch import Watch

_REPEAT_EVERY = 0.1  # s
_UNHEEDED_CLIMB = 0.7  # m commanded, by which a drone must have left the ground
_AIRWORTHY = SupervisorBits.ARMED | SupervisorBits.CAN_FLY


class Craft:
    def __init__(self, robot: Robot, link: Link) -> None:
        self.robot, self.link, self.watch = robot, link, Watch(link)
        self.is_streaming = False
        self._has_flown = False
        self._velocity = Vec3(0.0, 0.0, 0.0)
        self._sent_at = self._repeated_at = -math.inf
        self._seconds_low = 0.0
        self._unheeded_climb = 0.0  # m

    @property
    def bits(self) -> SupervisorBits:
        return self.watch.telemetry.supervisor if self.watch.telemetry else SupervisorBits(0)

    @property
    def can_fly(self) -> bool:
        return _AIRWORTHY in self.bits

    @property
    def ignores_take_off(self) -> bool:
        return self._unheeded_climb > _UNHEEDED_CLIMB

    @property
    def has_settled(self) -> bool:
        """It has been seen at the ground, and told to sink, for long enough to stand on it."""
        return self._seconds_low >= SETTLING_SECONDS

    @property
    def is_at_rest(self) -> bool:
        """Its link can close. While the flying bit is set, an ended stream would lock it."""
        needs_disarming = (
            SupervisorBits.ARMED in self.bits and SupervisorBits.AUTO_ARM not in self.bits
        )
        return not (self.is_streaming or SupervisorBits.FLYING in self.bits or needs_disarming)

    def arm(self, now: float) -> None:
        if SupervisorBits.ARMED not in self.bits and self._is_due(now):
            self.link.arm(True)

    def fly(self, now: float, velocity: Vec3) -> None:
        elapsed = now - self._sent_at if self.is_streaming else 0.0
        is_low, climb = self.watch.is_low(now), self._velocity.z
        self._seconds_low = (self._seconds_low + elapsed) * (is_low and climb < 0)
        self._unheeded_climb = (self._unheeded_climb + max(climb, 0.0) * elapsed) * is_low
        self.is_streaming = self._has_flown = True
        self._velocity, self._sent_at = velocity, now
        self.link.set_velocity(velocity)

    def repeat(self, now: float, after: float) -> None:
        """Send the last velocity again, in case it was lost."""
        if self.is_streaming and now - self._sent_at >= after:
            self.fly(now, self._velocity)

    def rest(self, now: float, disarm: bool) -> None:
        """Motors off. Call it only for a drone that is on the ground, or has fallen."""
        just_stopped, self.is_streaming = self.is_streaming, False
        if just_stopped or (self._has_flown and SupervisorBits.FLYING in self.bits):
            if self._is_due(now) or just_stopped:
                self.link.stop()
                self.link.notify_stop()
        elif disarm and not self.is_at_rest and self._is_due(now):
            self.link.arm(False)

    def _is_due(self, now: float) -> bool:
        if now - self._repeated_at < _REPEAT_EVERY:
            return False
        self._repeated_at = now
        return True
