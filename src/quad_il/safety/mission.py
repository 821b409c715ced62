"""A mission on real drones, over any `Link`. It depends on nothing upstream to land them."""

import math
from collections.abc import Sequence

import numpy as np

from quad_il.control.velocity_drones import Command
from quad_il.flight.geometry import Vec3
from quad_il.flight.references import Array
from quad_il.flight.telemetry import NO_NEWS, Measurement
from quad_il.safety.craft import Craft
from quad_il.safety.landing import COASTING_SECONDS, Drift, landing_velocities
from quad_il.safety.limits import TOUCHDOWN_SPEED, Limits
from quad_il.safety.link import LinkError, LinkState
from quad_il.safety.orders import EMERGENCY, Ending, Mode, Orders, Status, heartbeat_timeout
from quad_il.safety.preflight import Positioning
from quad_il.safety.preparation import Preparation
from quad_il.safety.stage import Authority, SafetyStage

_STREAM_PERIOD = 0.02  # s; `order` and `step` together send no faster than the radio budget
_STEER_WITHOUT_ORDERS_AFTER = 0.075  # s
_ABSURD_SPEED = 5.0  # m/s
_DISOBEDIENCE = 0.6  # m/s that the commands do not explain
_DISOBEDIENT_FOR = 0.5  # s
_LANDING_ALLOWANCE = 5.0  # s on top of the slowest descent, for detours and the flying bit
_CLOSING_TIME = 3.0  # s


class Mission:
    """Call `look` and `step` at 50 Hz or more, and `order` when the supervisor speaks.

    Its own safety stage flies the orders, so that it is up to date when it must land alone.
    """

    def __init__(self, crafts: Sequence[Craft], positioning: Positioning, limits: Limits) -> None:
        self.crafts = crafts
        self.status = Status.PREPARING
        self.ending: Ending | None = None
        self.command = np.zeros((len(crafts), 3))  # m/s, as last sent
        self._positioning, self._limits = positioning, limits
        self._preparation = Preparation(crafts, positioning)
        self._stage = SafetyStage(limits, [craft.robot.mark for craft in crafts])
        self._orders = Orders([Mode.STOP] * len(crafts), self.command)
        self._ordered_at: float | None = None
        self._since: float | None = None  # when the present status began
        self._steered_at = -math.inf
        self._obeyed_at = np.zeros(len(crafts))
        self._drifts: dict[int, tuple[float, Drift]] = {}  # of lost drones, with the time
        self._allowed = math.inf  # s from `_since`, for the landing or the closing
        self._is_closing = False
        self._stage.step(0.0, NO_NEWS, Command(self.command, 0.0, False))  # loads its kernels

    def look(self) -> list[int]:
        """Take in telemetry, and return the drones that have a new position."""
        return [i for i, craft in enumerate(self.crafts) if craft.watch.update(craft.is_streaming)]

    def order(self, now: float, orders: Orders) -> None:
        """An order that cannot be flown counts as silence."""
        if orders.ending:
            self.end(now, orders.ending)
        elif np.abs(orders.velocity).max() <= _ABSURD_SPEED:
            self._orders, self._ordered_at = orders, now
            if self.status is Status.ACTIVE:
                self._follow_orders(now)

    def end(self, now: float, ending: Ending) -> None:
        """Land everyone, and then close the links. The first reason stands."""
        if self.ending is None:
            self.ending, self.status, self._since = ending, Status.LANDING, now
            heights = [c.watch.position.z for c in self.crafts if c.is_streaming]
            self._allowed = max([0.0, *heights]) / TOUCHDOWN_SPEED + _LANDING_ALLOWANCE
            self._land(now)

    def emergency(self, now: float) -> list[str]:
        """Cut every motor. Returns the flying drones that this may not reach."""
        cut_off = [c.robot.name for c in self.crafts if c.is_streaming and c.watch.is_cut_off(now)]
        for craft in self.crafts:
            craft.link.emergency_stop()
            craft.is_streaming = False
        self.ending, self.status = EMERGENCY, Status.LANDING
        self._close(now)
        return cut_off

    def step(self, now: float) -> None:
        if self._since is None:
            self._since = now
        if self.status in (Status.PREPARING, Status.READY):
            self._prepare(now)
        elif self.status is Status.ACTIVE:
            self._fly(now)
        elif self._is_closing:
            is_closed = all(craft.link.state is LinkState.CLOSED for craft in self.crafts)
            if is_closed or now - self._since > self._allowed:
                self.status = Status.ENDED
        elif now - self._steered_at >= _STREAM_PERIOD - 1e-4:
            self._land(now)

    def _prepare(self, now: float) -> None:
        self._preparation.now = now
        self._preparation.start_is_ordered = Mode.ARM in self._orders.modes
        try:
            self.status = next(self._preparation.steps, Status.ACTIVE)
        except LinkError as error:
            self.end(now, Ending(str(error)))
        if silent := self._supervisor_silence(now, is_flying=False):
            self.end(now, Ending(silent))
        if self.status is Status.ACTIVE:
            self._since, self._obeyed_at[:] = now, now

    def _fly(self, now: float) -> None:
        if fault := self._supervisor_silence(now, is_flying=True) or self._fault(now):
            self.end(now, Ending(fault))
        elif now - self._steered_at >= _STEER_WITHOUT_ORDERS_AFTER:
            self._follow_orders(now)
        else:
            for craft in self.crafts:
                craft.repeat(now, after=1.5 * _STREAM_PERIOD)

    def _supervisor_silence(self, now: float, is_flying: bool) -> str | None:
        assert self._since is not None
        was_heard = self._ordered_at is not None
        silence = now - (self._since if self._ordered_at is None else self._ordered_at)
        if silence > heartbeat_timeout(was_heard, is_flying):
            return "the supervisor is silent, or its commands are NaN or absurd"
        return None

    def _fault(self, now: float) -> str | None:
        assert self._since is not None
        if now - self._since > self._positioning.flight_time:
            return f"the flight time of {self._positioning.flight_time:g} s is up"
        fence = self._limits.geofence
        for index, craft in enumerate(self.crafts):
            x, y, z = craft.watch.position
            is_inside = fence.x[0] <= x <= fence.x[1] and fence.y[0] <= y <= fence.y[1]
            if (
                craft.watch.is_low(now)
                or math.hypot(*self._stage.estimates["slip"][index]) < _DISOBEDIENCE
            ):
                self._obeyed_at[index] = now
            faults = {
                "it has left the geofence": not is_inside or z > fence.ceiling,
                "it ignores take-off": craft.ignores_take_off,
                "it does not follow its commands": now - self._obeyed_at[index] > _DISOBEDIENT_FOR,
            }
            if fault := craft.watch.fault(now) or next(filter(faults.get, faults), None):
                return f"{craft.robot.name}: {fault}"
        return None

    def _follow_orders(self, now: float) -> None:
        velocity, motors_on = self._orders.velocity.copy(), []
        for index, (craft, mode) in enumerate(zip(self.crafts, self._orders.modes, strict=True)):
            if mode.has_thrust and not craft.is_streaming:
                craft.arm(now)  # a brushless drone disarms itself after each landing
            elif craft.is_streaming and not mode.has_thrust:
                velocity[index] = 0.0, 0.0, -TOUCHDOWN_SPEED
            motors_on.append(mode.has_thrust or (craft.is_streaming and not craft.has_settled))
        self._steer(now, velocity, motors_on, [Authority.COMMANDED] * len(self.crafts))

    def _land(self, now: float) -> None:
        assert self._since is not None
        authority = [self._authority(now, index) for index in range(len(self.crafts))]
        drifts = [drift for _, drift in self._drifts.values()]
        elapsed, spacing = now - self._since, self._limits.spacing
        velocity = landing_velocities(self._stage.estimates, elapsed, spacing, drifts)
        for index, craft in enumerate(self.crafts):
            if craft.watch.is_low(now) and craft.is_streaming and index not in self._drifts:
                authority[index] = Authority.PLAYED  # giving way here, it would skid and tip over
            if index in self._drifts or authority[index] is Authority.PLAYED:
                velocity[index] = 0.0, 0.0, -TOUCHDOWN_SPEED
        motors_on = [
            c.is_streaming and not (c.has_settled or c.watch.is_downed) for c in self.crafts
        ]
        self._steer(now, velocity, motors_on, authority)

        # A drone that is still streamed to at the deadline was never seen on the ground. Closing
        # its link hands it to its own planner, which is safer than stopping its motors unseen.
        can_close = [
            c.is_at_rest or (c.watch.is_out_of_hand(now) and not c.is_streaming)
            for c in self.crafts
        ]
        if all(can_close) or elapsed > self._allowed:
            self._close(now)

    def _authority(self, now: float, index: int) -> Authority:
        """Also notes where a drone may go once it is lost."""
        craft, watch = self.crafts[index], self.crafts[index].watch
        is_lost = watch.is_out_of_hand(now)
        if not (is_lost or watch.is_blind(now)) or watch.telemetry is None:
            self._drifts.pop(index, None)
        elif craft.is_streaming and index not in self._drifts:
            self._drifts[index] = now, Drift.of(watch.position, watch.telemetry.velocity)
        coasts = is_lost and now < self._drifts.get(index, (-math.inf,))[0] + COASTING_SECONDS
        return Authority.LOST if coasts else Authority.COMMANDED

    def _steer(
        self, now: float, velocity: Array, motors_on: list[bool], authority: list[Authority]
    ) -> None:
        watches = [craft.watch for craft in self.crafts]
        news = Measurement(
            np.array([w.stamp for w in watches]), np.array([w.position for w in watches])
        )
        safe, _ = self._stage.step(now, news, Command(velocity, 0.0, motors_on), authority)
        self._steered_at, self.command = now, safe.velocity
        for index, craft in enumerate(self.crafts):
            if authority[index] is Authority.LOST:  # in case it still hears
                self.command[index] = velocity[index]
            if motors_on[index]:
                craft.fly(now, Vec3(*self.command[index].tolist()))
            else:
                craft.rest(now, disarm=self.ending is not None)

    def _close(self, now: float) -> None:
        self._is_closing, self._since, self._allowed = True, now, _CLOSING_TIME
        for craft in self.crafts:
            craft.link.close()
