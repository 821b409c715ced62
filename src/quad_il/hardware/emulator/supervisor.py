"""The firmware's supervisor: arming, the setpoint timeouts, tumbling and the lock."""

import math
from enum import Enum, auto

from quad_il.safety.link import SupervisorBits

LEVEL_OUT_AFTER = 0.5  # s without a setpoint
LOCK_AFTER = 2.0  # s without a setpoint
FLYING_FOR = 2.0  # s after the last thrust
UNFLOWN_DISARM_AFTER = 30.0  # s
LANDED_DISARM_AFTER = 3.0  # s
WATCHDOG_TIMEOUT = 1.0  # s
# Body z's vertical part, and the seconds below it that count as a tumble.
_TILTED, _TILTED_FOR = 0.5, 1.0
_INVERTED, _INVERTED_FOR = -0.2, 0.1


class Stage(Enum):
    DISARMED = auto()
    READY = auto()
    FLYING = auto()
    LEVELLING = auto()
    LANDED = auto()
    CRASHED = auto()
    LOCKED = auto()


_IN_FLIGHT = (Stage.FLYING, Stage.LEVELLING)
_CAN_FLY = (Stage.READY, Stage.LANDED, *_IN_FLIGHT)


class Supervisor:
    def __init__(self, *, auto_arm: bool) -> None:
        self.stage = Stage.READY if auto_arm else Stage.DISARMED
        self.armed = auto_arm
        self.tumbled = False
        self.emergency = False  # nothing clears it
        self._auto_arm = auto_arm
        self._recovering = False
        self._entered = 0.0
        self._last_upright = 0.0
        self._last_thrust = -math.inf
        self._watchdog_due = math.inf

    @property
    def can_fly(self) -> bool:
        return self.stage in _CAN_FLY

    @property
    def flying(self) -> bool:
        return self.stage in _IN_FLIGHT

    @property
    def bits(self) -> int:
        flags = (
            (SupervisorBits.CAN_ARM, self._can_arm),
            (SupervisorBits.ARMED, self.armed),
            (SupervisorBits.AUTO_ARM, self._auto_arm),
            (SupervisorBits.CAN_FLY, self.can_fly),
            (SupervisorBits.FLYING, self.flying),
            (SupervisorBits.TUMBLED, self.tumbled),
            (SupervisorBits.LOCKED, self.stage is Stage.LOCKED),
            (SupervisorBits.CRASHED, self.stage is Stage.CRASHED),
        )
        return sum(bit for bit, is_set in flags if is_set)

    @property
    def _can_arm(self) -> bool:
        return self.stage is Stage.DISARMED and not self.tumbled

    def request_arming(self, armed: bool) -> bool:
        if not armed or self._can_arm:
            self.armed = armed
        return self.armed == armed

    def request_recovery(self) -> bool:
        self._recovering = self.stage is Stage.CRASHED and not self.tumbled
        return self._recovering or self.stage is not Stage.CRASHED

    def feed_watchdog(self, now: float) -> None:
        self._watchdog_due = now + WATCHDOG_TIMEOUT

    def update(self, now: float, *, setpoint_age: float, thrusting: bool, upright: float) -> None:
        if thrusting:
            self._last_thrust = now
        if upright >= _TILTED:
            self._last_upright = now
        allowed = _INVERTED_FOR if upright < _INVERTED else _TILTED_FOR
        self.tumbled = now - self._last_upright > allowed
        self.emergency |= now >= self._watchdog_due

        stage = self._next(now - self._entered, setpoint_age, now - self._last_thrust < FLYING_FOR)
        if stage is not self.stage:
            self.stage, self._entered, self._recovering = stage, now, False
            self.armed = self.can_fly

    def _next(self, elapsed: float, setpoint_age: float, thrust_lately: bool) -> Stage:
        stage = self.stage
        if stage is Stage.LANDED:  # the one stage that puts off an emergency stop
            if elapsed > LANDED_DISARM_AFTER or not self.armed:
                return Stage.DISARMED
            return Stage.FLYING if thrust_lately else stage
        if self.emergency or stage is Stage.LOCKED or (self.flying and setpoint_age > LOCK_AFTER):
            return Stage.LOCKED
        if stage is Stage.CRASHED:
            return Stage.DISARMED if self._recovering else stage
        if stage is Stage.DISARMED:
            return Stage.READY if (self.armed or self._auto_arm) and not self.tumbled else stage
        if stage is Stage.READY:
            if self.tumbled or elapsed > UNFLOWN_DISARM_AFTER or not self.armed:
                return Stage.DISARMED
            return Stage.FLYING if thrust_lately else stage
        if stage is Stage.LEVELLING:  # it never leads to LANDED, hence the lock on the ground
            if self.tumbled:
                return Stage.LOCKED
            return stage if setpoint_age > LEVEL_OUT_AFTER else Stage.FLYING
        if self.tumbled:
            return Stage.CRASHED
        if not self.armed:
            return Stage.DISARMED
        if setpoint_age > LEVEL_OUT_AFTER:
            return Stage.LEVELLING
        return stage if thrust_lately else Stage.LANDED
