"""The supervisor: it starts and ends the mission, and passes every request through the stage."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from quad_il.control.velocity_drones import Command
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Measurement
from quad_il.safety.landing import SETTLING_SECONDS, landing_velocities
from quad_il.safety.limits import GROUND_HEIGHT, TOUCHDOWN_SPEED, Limits
from quad_il.safety.orders import (
    COMPLETED,
    HEARTBEAT_TIMEOUT,
    Ending,
    Mode,
    Orders,
    Status,
    heartbeat_timeout,
)
from quad_il.safety.plane import Codes
from quad_il.safety.stage import Authority, Intervention, SafetyStage

LONGEST_ENDING = 20.0  # s after the leader's plan, by which its followers must have landed
_RISING = 0.02  # m/s


class Situation(NamedTuple):
    """All that the supervisor has heard by one tick."""

    status: Status
    news: Measurement
    velocity: Array  # (drones, 3) m/s, as requested
    yaw_rate: Array  # (drones,) rad/s
    heard: Mapping[str, float | None]  # by node, the time of its latest message
    leader_finished: bool = False
    authority: Any = Authority.COMMANDED


class Decision(NamedTuple):
    orders: Orders
    yaw_rate: Array
    interventions: Codes


class Supervisor:
    """A request is only a velocity: asking upwards takes off, and sinking to the ground lands."""

    def __init__(self, limits: Limits, names: Sequence[str], marks: Array, autostart: bool) -> None:
        self.ending: Ending | None = None
        self._limits, self._names, self._autostart = limits, names, autostart
        self._stage = SafetyStage(limits, marks)
        self._started = False
        self._obstacle: str | None = "the supervisor has heard nothing yet"
        self._motors_on = np.zeros(len(names), bool)
        self._seconds_low = np.zeros(len(names))
        self._seconds_absurd = np.zeros(len(names))
        self._seconds_finished = self._seconds_ending = 0.0
        self._first: float | None = None
        self._previous = 0.0

    def start(self) -> str | None:
        """Take off, or say why not."""
        if self._started or self.ending:
            return "the mission has already started"
        self._started = self._obstacle is None
        return self._obstacle

    def end(self, ending: Ending) -> None:
        """Land everyone. The first reason stands."""
        self.ending = self.ending or ending

    def step(self, now: float, heard: Situation) -> Decision:
        if self._first is None:
            self._first = self._previous = now
        elapsed, self._previous = max(now - self._previous, 0.0), now
        self._check_nodes(now, heard)
        self._check_progress(elapsed, heard)

        velocity, yaw_rate = heard.velocity.copy(), heard.yaw_rate
        played = np.broadcast_to(heard.authority, len(velocity)) == Authority.PLAYED
        if self.ending:
            self._seconds_ending += elapsed
            spacing = self._limits.spacing
            landing = landing_velocities(self._stage.estimates, self._seconds_ending, spacing)
            velocity[~played], yaw_rate = landing[~played], np.zeros(len(velocity))
        may_fly = self._started and heard.status is Status.ACTIVE and not self.ending
        self._switch_motors(velocity, elapsed, may_fly, played)

        request = Command(velocity, yaw_rate, self._motors_on | played)
        command, interventions = self._stage.step(now, heard.news, request, heard.authority)
        self._motors_on = command.motors_on & ~played
        is_absurd = may_fly & (interventions & Intervention.BAD_REQUEST > 0)
        self._seconds_absurd = (self._seconds_absurd + elapsed) * is_absurd
        if self._seconds_absurd.max() > HEARTBEAT_TIMEOUT:
            name = self._names[int(self._seconds_absurd.argmax())]
            self.end(Ending(f"{name}: its requests are NaN or absurd"))

        aloft, grounded = Mode.FLY, Mode.ARM if self._started else Mode.STOP
        if self.ending:
            aloft, grounded = Mode.LAND, Mode.STOP
        modes = [aloft if on else grounded for on in self._motors_on]
        orders = Orders(modes, command.velocity, self.ending)
        return Decision(orders, command.yaw_rate, interventions)

    def _check_nodes(self, now: float, heard: Situation) -> None:
        assert self._first is not None
        self._obstacle = None if heard.status is Status.READY else "the drones are not ready"
        for node, time in heard.heard.items():
            silence = now - (self._first if time is None else time)
            if time is None or silence > HEARTBEAT_TIMEOUT:
                self._obstacle = f"the {node} is not running"
            if silence > heartbeat_timeout(time is not None, heard.status is Status.ACTIVE):
                self.end(Ending(f"the {node} is silent"))
        if self._autostart:
            self.start()

    def _check_progress(self, elapsed: float, heard: Situation) -> None:
        if heard.status in (Status.LANDING, Status.ENDED):
            self.end(Ending("the backend has ended the mission"))
        if not heard.leader_finished:
            return
        self._seconds_finished += elapsed
        leader_is_aloft = self._stage.estimates["position"][0, 2] > GROUND_HEIGHT
        if leader_is_aloft or not self._motors_on.any():
            self.end(COMPLETED)
        elif self._seconds_finished > LONGEST_ENDING:
            self.end(Ending("a follower did not land after the leader"))

    def _switch_motors(self, velocity: Array, elapsed: float, may_fly: bool, played: Any) -> None:
        """Also makes a drone that is low, and is not asked to rise, sink the rest of the way."""
        rises = velocity[:, 2] > _RISING
        settles = ~rises & ~played & (self._stage.estimates["position"][:, 2] < GROUND_HEIGHT)
        velocity[settles, 2] = -TOUCHDOWN_SPEED
        self._seconds_low = (self._seconds_low + elapsed) * settles
        self._motors_on |= rises & may_fly & np.isfinite(velocity).all(axis=1)
        self._motors_on &= self._seconds_low < SETTLING_SECONDS
