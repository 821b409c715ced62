"""The follower that flies by a state machine."""

from typing import Any, NamedTuple

import numpy as np

from quad_il.control.velocity_drones import Command
from quad_il.escort.classifier import Reading
from quad_il.escort.guidance import LOWEST_SLOT, Formation, guide
from quad_il.escort.history import History
from quad_il.escort.machine import Belief, Event, Machine, State, transitions
from quad_il.escort.pilot import Pilot
from quad_il.escort.settings import SIGNALS, EscortSettings, Phase
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Measurement
from quad_il.safety.limits import FENCE_MARGIN, GROUND_HEIGHT
from quad_il.safety.plane import Flags

LEADER_REST = 0.5  # s that the leader must have been read as landed, and seen on the ground
_LONGEST_WAIT = 3.0  # s after that, for a follower that the geofence keeps from its place
_PLAINLY_LANDED = 2.0  # s on the ground, after which the leader has landed whatever is read
_IN_PLACE = 0.1  # m
_YAW_GAIN = 3.0  # 1/s


class FollowerStep(NamedTuple):
    request: Command
    state: Any  # (followers,) a `State`
    reading: Reading  # the one that it acted on


class FsmFollower:
    """`count` followers, each of its own leader. They start on the ground."""

    on_land = State.CLIMB
    acceleration = 3.0  # m/s²

    def __init__(self, settings: EscortSettings, count: int = 1) -> None:
        self._settings = settings
        self._formation = Formation(settings.ring, settings.orbit_speed, settings.trail)
        self._history = History(settings.stale_after, count)
        self._pilot = Pilot(settings, self.acceleration, count)
        self._belief = Belief(count)
        self._machine = Machine(transitions(self.on_land), count)
        self._anchors = np.zeros((count, 3))  # m, where each state began; for a climb, its top
        self._leader_low, self._leader_rest = np.zeros((2, count))  # s

    def step(
        self, now: float, leader: Measurement, own: Measurement, reading: Reading
    ) -> FollowerStep:
        self.perceive(now, leader, own)
        return self._respond(self._decide(reading), own, reading)

    def perceive(self, now: float, leader: Measurement, own: Measurement) -> None:
        self._history.update(now, leader)
        self._pilot.locate(now, own)

    def _decide(self, reading: Reading) -> Array:
        """Take this tick's transition, and return the velocities of the states that follow."""
        before = self._machine.state
        self._machine.step(self._events(reading))
        state = self._machine.state
        if (entered := state != before).any():
            self._anchors[entered] = self._pilot.estimates["stop"][entered]
            climbs = entered & (state == State.CLIMB)
            self._anchors[climbs, 2] = np.minimum(
                self._anchors[climbs, 2] + self._settings.landing_climb,
                self._settings.geofence.ceiling - 1.5 * FENCE_MARGIN,
            )
        velocity = np.empty((len(state), 3))
        motions, estimates = self._history.motions, self._pilot.estimates
        guide(velocity, state, motions, estimates, self._anchors, self._formation)
        # While a landing is read but not yet believed, do not go down with the leader.
        suspects = (reading.phase == Phase.LAND) & ((state == State.ORBIT) | (state == State.TRAIL))
        velocity[suspects, 2] = np.maximum(velocity[suspects, 2], 0.0)
        return velocity

    def _events(self, reading: Reading) -> dict[Event, Flags]:
        pilot, leader = self._pilot, self._history.motions
        height = pilot.estimates["position"][:, 2]
        has_data = leader["known"] & pilot.is_located & (reading.phase != Phase.NO_DATA)
        is_low = has_data & (leader["height"] < GROUND_HEIGHT)
        self._leader_low = (self._leader_low + pilot.elapsed) * is_low
        is_down = self._leader_low > _PLAINLY_LANDED
        phase = np.where(is_down, Phase.LAND, reading.phase)
        confidence = np.where(is_down, 1.0, reading.confidence) * has_data
        believed = self._belief.update(Reading(phase, confidence), pilot.elapsed)
        hovers, moves, lands = (believed == signal.value for signal in SIGNALS)

        # A descent cannot be undone, so the classifier's word alone does not start one.
        reads_land = has_data & (phase == Phase.LAND)
        rests = reads_land & is_low
        self._leader_rest = (self._leader_rest + pilot.elapsed * rests) * reads_land
        in_place = (height > self._anchors[:, 2] - _IN_PLACE) | (self.on_land != State.CLIMB)
        in_place &= np.abs(self._offset()) > self._formation.trail - 2 * _IN_PLACE
        wait = np.where(in_place, LEADER_REST, LEADER_REST + _LONGEST_WAIT)
        return {
            Event.NO_DATA: ~has_data,
            Event.HOVER: hovers,
            Event.MOVE: moves,
            Event.LAND: lands,
            Event.LEADER_UP: (hovers | moves) & (leader["height"] > GROUND_HEIGHT),
            Event.AIRBORNE: height > LOWEST_SLOT - _IN_PLACE,
            Event.CLEAR_TO_LAND: rests & (self._leader_rest >= wait),
            Event.TOUCHDOWN: pilot.has_touched_down,
        }

    def _offset(self) -> Array:
        """m, from the leader to the follower, as x + iy."""
        position = self._pilot.estimates["position"]
        return position[:, 0] + 1j * position[:, 1] - self._history.motions["place"]

    def _respond(self, velocity: Array, own: Measurement, reading: Reading) -> FollowerStep:
        state, yaw_rate = self._machine.state, None
        if self._settings.face_leader:
            error = np.angle(-self._offset() * np.exp(-1j * np.nan_to_num(own.yaw)))
            orbit_rate = self._formation.orbit_speed / self._formation.ring
            yaw_rate = _YAW_GAIN * error + orbit_rate * (state == State.ORBIT)
            yaw_rate = yaw_rate.clip(-self._settings.yaw_rate_max, self._settings.yaw_rate_max)
            yaw_rate *= self._pilot.is_located
        motors_on = (state != State.WAIT) & (state != State.LANDED)
        return FollowerStep(self._pilot.request(velocity, motors_on, yaw_rate), state, reading)
