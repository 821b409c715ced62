"""The follower that flies by a state machine."""

from typing import Any, NamedTuple

import numpy as np

from quad_il.control.velocity_drones import Command
from quad_il.escort.classifier import Reading
from quad_il.escort.formation import PLACE, Formation, Team
from quad_il.escort.guidance import LOWEST_SLOT, guide
from quad_il.escort.history import History
from quad_il.escort.machine import Event, Machine, State, phase_belief, transitions
from quad_il.escort.obedience import Obedience
from quad_il.escort.pilot import Pilot
from quad_il.escort.settings import SIGNALS, EscortSettings, Phase
from quad_il.escort.signals import NO_SIGNAL, Vocabulary
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Measurement
from quad_il.safety.limits import FENCE_MARGIN, GROUND_HEIGHT
from quad_il.safety.plane import Codes, Flags

LEADER_REST = 0.5  # s that the leader must have been read as landed, and seen on the ground
_LONGEST_WAIT = 3.0  # s after that, for a follower that the geofence keeps from its place
_PLAINLY_LANDED = 2.0  # s on the ground, after which the leader has landed whatever is read
_IN_PLACE = 0.1  # m
_LEAST_ROOM = 0.35  # m; a vertical gesture needs no room in the orbit, and is not to be copied
_YAW_GAIN = 3.0  # 1/s


class FollowerStep(NamedTuple):
    request: Command
    state: Any  # (followers,) a `State`
    reading: Reading  # the one that it acted on


class FsmFollower:
    """The followers of `count` leaders: all of each, or only number `member`, from 0.

    They start on the ground. Results have a row for each follower, leader by leader.
    """

    on_land = State.CLIMB
    acceleration = 3.0  # m/s²

    def __init__(
        self,
        settings: EscortSettings,
        count: int = 1,
        vocabulary: Vocabulary | None = None,
        member: int | None = None,
    ) -> None:
        self._settings, self._formation = settings, Formation(settings)
        self._members = (
            slice(0, settings.followers) if member is None else slice(member, member + 1)
        )
        self._shape = count, self._members.stop - self._members.start
        rows = count * self._shape[1]
        self._history = History(settings.stale_after, count)
        self._pilot = Pilot(settings, self.acceleration, rows)
        self._belief = phase_belief(rows)
        self._machine = Machine(transitions(self.on_land), rows)
        self._places = np.zeros(rows, PLACE)
        self._places["spread"], self._places["orbit_speed"] = 1.0, settings.orbit_speed
        self._obedience = Obedience(vocabulary, self._places) if vocabulary else None
        unknown = np.full((2, count, settings.followers), complex(np.nan))
        self._team = Team(unknown[0], np.zeros(unknown[0].shape, bool), unknown[1])
        self._leader_low, self._leader_rest = np.zeros((2, rows))  # s
        self._is_dismissed = np.zeros(self._shape, bool)

    def dismiss(self, followers: Any = True) -> None:
        """These land where they are, and the formation closes up."""
        self._is_dismissed |= followers

    def step(
        self, now: float, leader: Measurement, team: Measurement, reading: Reading
    ) -> FollowerStep:
        """`team` is the news of all the followers, whichever of them are flown here."""
        self.perceive(now, leader, team)
        reading = Reading(*(np.repeat(part, self._shape[1]) for part in reading))
        return self._respond(self._decide(reading), reading)

    def perceive(self, now: float, leader: Measurement, team: Measurement) -> None:
        self._history.update(now, leader)
        self._leaders = self._history.motions
        if self._shape[1] > 1:
            self._leaders = np.repeat(self._leaders, self._shape[1])
        places, is_flying, homes = self._team
        stamp = np.reshape(team.stamp, places.shape)
        position = np.reshape(team.position, (*places.shape, 3))
        self._yaw = team.yaw
        own = stamp[:, self._members].ravel(), position[:, self._members].reshape(-1, 3)
        self._pilot.locate(now, Measurement(*own))

        is_sound = np.isfinite(position).all(axis=2)
        np.copyto(places, position[..., 0] + 1j * position[..., 1], where=is_sound)
        is_heard = is_sound & (now - stamp <= self._settings.stale_after)
        is_flying[:] = is_heard & (position[..., 2] > GROUND_HEIGHT)
        np.copyto(homes, places, where=np.isnan(homes))

    def _decide(self, reading: Reading) -> Array:
        """Take this tick's transition, and return the velocities of the states that follow."""
        places, estimates = self._places, self._pilot.estimates
        before = self._machine.state
        self._machine.step(self._events(reading))
        places["state"] = state = self._machine.state
        if (entered := state != before).any():
            self._enter(entered, state)
        leaders = self._calmed_leaders(state == State.WATCH)
        self._formation.assign(
            places.reshape(self._shape),
            leaders.reshape(self._shape),
            self._team,
            self._members.start,
        )
        velocity = np.empty((len(state), 3))
        guide(velocity, places, leaders, estimates)
        if self._obedience:
            self._obedience.acknowledge(velocity, estimates)
        # While a landing is read but not yet believed, do not go down with the leader.
        suspects = (reading.phase == Phase.LAND) & ((state == State.ORBIT) | (state == State.TRAIL))
        velocity[suspects, 2] = np.maximum(velocity[suspects, 2], 0.0)
        return velocity

    def _enter(self, entered: Flags, state: Codes) -> None:
        """An anchor is where a state began; for a climb its top, and for a watch the leader."""
        anchors = self._places["anchor"]
        anchors[entered] = self._pilot.estimates["stop"][entered]
        climbs, watches = entered & (state == State.CLIMB), entered & (state == State.WATCH)
        anchors[climbs, 2] = np.minimum(
            anchors[climbs, 2] + self._settings.landing_climb,
            self._settings.geofence.ceiling - 1.5 * FENCE_MARGIN,
        )
        anchors[watches] = _positions(self._leaders[watches])
        if self._obedience:
            self._obedience.accept(entered & (state == State.ACKNOWLEDGE))

    def _calmed_leaders(self, watches: Flags) -> Any:
        """A watched leader seems to rest at the anchor, which it drags only beyond its room."""
        if not watches.any():
            return self._leaders
        leaders, anchors = self._leaders.copy(), self._places["anchor"]
        away = _positions(leaders[watches]) - anchors[watches]
        distance = np.linalg.norm(away, axis=1, keepdims=True)
        room = max(self._settings.gesture_room, _LEAST_ROOM)
        anchors[watches] += away * (1 - room / np.maximum(distance, room))
        leaders["place"][watches] = anchors[watches] @ [1, 1j, 0]
        leaders["height"][watches] = anchors[watches, 2]
        leaders["velocity"][watches] = leaders["climb"][watches] = 0
        return leaders

    def _events(self, reading: Reading) -> dict[Event, Flags]:
        pilot, leader, places = self._pilot, self._leaders, self._places
        height = pilot.estimates["position"][:, 2]
        has_data = leader["known"] & pilot.is_located & (reading.phase != Phase.NO_DATA)
        is_low = has_data & (leader["height"] < GROUND_HEIGHT)
        self._leader_low = (self._leader_low + pilot.elapsed) * is_low
        is_down = self._leader_low > _PLAINLY_LANDED
        phase = np.where(is_down, Phase.LAND, reading.phase)
        confidence = np.where(is_down, 1.0, reading.confidence) * has_data
        events = {}
        if self._obedience:
            may_read = has_data & ~is_low
            events = self._obedience.events(reading, may_read, pilot.estimates, pilot.elapsed)
            confidence *= (reading.signal == NO_SIGNAL) | ~may_read
        believed = self._belief.update(phase, confidence, pilot.elapsed)
        hovers, moves, lands = (believed == signal.value for signal in SIGNALS)

        # A descent cannot be undone, so the classifier's word alone does not start one.
        reads_land = has_data & (phase == Phase.LAND)
        rests = reads_land & is_low
        self._leader_rest = (self._leader_rest + pilot.elapsed * rests) * reads_land
        in_place = (height > places["anchor"][:, 2] - _IN_PLACE) | (self.on_land != State.CLIMB)
        in_place &= np.abs(self._offset()) > np.abs(places["goal"]) - 2 * _IN_PLACE
        in_place &= places["disorder"] < 2 * _IN_PLACE
        wait = np.where(in_place, LEADER_REST, LEADER_REST + _LONGEST_WAIT)
        return events | {
            Event.NO_DATA: ~has_data,
            Event.HOVER: hovers,
            Event.MOVE: moves,
            Event.LAND: lands,
            Event.LEADER_UP: (hovers | moves) & (leader["height"] > GROUND_HEIGHT),
            Event.AIRBORNE: height > LOWEST_SLOT - _IN_PLACE,
            Event.LEADER_DOWN: rests & (self._leader_rest >= LEADER_REST),
            Event.CLEAR_TO_LAND: rests & (self._leader_rest >= wait),
            Event.TOUCHDOWN: pilot.has_touched_down,
            Event.DISMISSED: self._is_dismissed.ravel(),
        }

    def _offset(self) -> Array:
        """m, from the leader to the follower, as x + iy."""
        position = self._pilot.estimates["position"]
        return position[:, 0] + 1j * position[:, 1] - self._leaders["place"]

    def _respond(self, velocity: Array, reading: Reading) -> FollowerStep:
        state, yaw_rate = self._machine.state, None
        if self._settings.face_leader:
            yaw = np.resize(self._yaw, self._team.places.shape)[:, self._members].ravel()
            error = np.angle(-self._offset() * np.exp(-1j * np.nan_to_num(yaw)))
            orbit_rate = self._places["orbit_speed"] / (
                self._settings.ring * self._places["spread"]
            )
            yaw_rate = _YAW_GAIN * error + orbit_rate * (state == State.ORBIT)
            yaw_rate = yaw_rate.clip(-self._settings.yaw_rate_max, self._settings.yaw_rate_max)
            yaw_rate *= self._pilot.is_located
        motors_on = (state != State.WAIT) & (state != State.LANDED)
        return FollowerStep(self._pilot.request(velocity, motors_on, yaw_rate), state, reading)


def _positions(motions: Any) -> Array:
    return np.column_stack([motions["place"].real, motions["place"].imag, motions["height"]])
