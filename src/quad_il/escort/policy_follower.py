"""The thesis's two-headed policy: one network gives the velocity and the leader's phase."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field

from quad_il.control.network import Floats, Network
from quad_il.escort.classifier import PHASE_OUTPUTS, Reading, read_logits
from quad_il.escort.features import LEADER_FEATURES, leader_features
from quad_il.escort.follower import FollowerStep, FsmFollower
from quad_il.escort.machine import State
from quad_il.escort.networks import CompiledNetwork, Description, load_network
from quad_il.escort.settings import MAX_FOLLOWERS, EscortSettings
from quad_il.escort.teammates import team_feature_names, team_features
from quad_il.flight.telemetry import Measurement
from quad_il.formats.errors import InputError
from quad_il.safety.limits import GROUND_HEIGHT
from quad_il.safety.plane import Codes, Flags

POLICY_SPEED_MAX = 1.0  # m/s
_FARTHEST = 2.0  # m; a leader further off looks as if it were this far
_FLOOR_GAIN = 2.0  # 1/s

# Vectors are in the follower's polar frame: outwards from the leader, around it, and up.
_AXES = ("out", "around", "up")
ACTIONS = tuple(f"velocity_{axis}" for axis in _AXES)


def follower_features(followers: int = 1) -> tuple[str, ...]:
    return (
        *("distance", "height_above_leader", "course_out", "course_around"),
        *(f"{drone}_velocity_{axis}" for drone in ("leader", "own") for axis in _AXES),
        *team_feature_names(followers),
        *LEADER_FEATURES,
    )


FOLLOWER_FEATURES = follower_features()


class FollowerDescription(Description):
    kind: str = "follower"
    features: tuple[str, ...] = FOLLOWER_FEATURES
    outputs: tuple[str, ...] = ACTIONS + PHASE_OUTPUTS
    ring: float = EscortSettings().ring  # m; with `trail`, what it was rewarded for
    trail: float = EscortSettings().trail
    followers: int = Field(default=1, ge=1, le=MAX_FOLLOWERS)

    @classmethod
    def of(cls, settings: EscortSettings, seed: int = 0) -> "FollowerDescription":
        return cls(
            features=follower_features(settings.followers),
            ring=settings.ring,
            trail=settings.trail,
            followers=settings.followers,
            seed=seed,
        )

    def fits(self, expected: Description) -> bool:
        return super().fits(self.of(EscortSettings(followers=self.followers)))


class FollowerPolicy(NamedTuple):
    network: Network
    ring: float  # m
    trail: float  # m
    followers: int = 1

    def formation(self, settings: EscortSettings) -> EscortSettings:
        """A wider formation is the trained one moved outwards, so one policy serves any spacing."""
        if settings.followers != self.followers:
            raise InputError(
                f"the policy was trained for a team of {self.followers}, not {settings.followers}. "
                f"Fly the fsm, or run `quad-il train follower --followers {settings.followers}`."
            )
        if self.followers > 1:
            usual = EscortSettings(followers=self.followers)
            shape = self.ring, self.trail, usual.gap, usual.formation
            if (settings.ring, settings.trail, settings.gap, settings.formation) != shape:
                raise InputError(
                    "a team's policy flies only the formation that it was trained for: the "
                    "default spacing and distances, in a wedge. For any other, fly the fsm."
                )
        trail = self.trail + settings.ring - self.ring
        if settings.ring < self.ring or settings.trail_distance not in (self.trail, trail):
            raise InputError(
                f"the policy orbits at {self.ring:g} m or more, and trails "
                f"{self.trail - self.ring:g} m further out than it orbits. Leave 'trail_distance' "
                "out of the settings, or fly the fsm."
            )
        return settings.model_copy(update={"trail_distance": trail})


def load_follower(name: str | Path = "ppo") -> FollowerPolicy:
    network, description = load_network(name, FollowerDescription())
    assert isinstance(description, FollowerDescription)
    return FollowerPolicy(network, description.ring, description.trail, description.followers)


class SteeredFollower(FsmFollower):
    """A follower whose velocity is given to it: `perceive`, then `features`, then `act`.

    The table still starts and stops the motors, holds when data is missing, and sets the drone
    down for the last 15 cm, once the leader rests on the ground.
    """

    on_land = State.SINK
    acceleration = 5.0

    def features(self, inset: float = 0.0) -> Floats:
        """(followers, features). The leader is shown `inset` metres nearer than it is."""
        leader, own, offset = self._leaders, self._pilot.estimates, self._offset()
        to_polar = np.exp(-1j * np.angle(offset))
        leader_velocity = leader["velocity"] * to_polar
        own_velocity = (own["velocity"][:, 0] + 1j * own["velocity"][:, 1]) * to_polar
        blur = 0.05 + 3 * leader["velocity_noise"]
        course = leader_velocity / np.hypot(np.abs(leader_velocity), blur)
        wing = self._settings.gap * (self._settings.followers - 1) / 2
        relative = [
            np.minimum(np.abs(offset) - inset, _FARTHEST + wing),
            (own["position"][:, 2] - leader["height"]).clip(-_FARTHEST, _FARTHEST),
            *(course.real, course.imag),
            *(leader_velocity.real, leader_velocity.imag, leader["climb"]),
            *(own_velocity.real, own_velocity.imag, own["velocity"][:, 2]),
        ]
        parts = [np.array(relative, np.float32).T, leader_features(self._history)]
        if self._settings.followers > 1:
            leaders = self._history.motions[:, None]
            team = team_features(self._team.places - leaders["place"], leaders["velocity"])
            own_team = team[:, self._members].reshape(len(offset), -1)
            parts[1:] = own_team, np.repeat(parts[1], self._shape[1], axis=0)
        return np.hstack(parts)

    def act(self, action: Floats, reading: Reading) -> FollowerStep:
        """Fly (followers, 3) velocities in the polar frame, clipped to `POLICY_SPEED_MAX`."""
        velocity = self._decide(reading)
        speed = np.linalg.norm(action, axis=1, keepdims=True)
        action = action * (POLICY_SPEED_MAX / np.maximum(speed, POLICY_SPEED_MAX))
        horizontal = (action[:, 0] + 1j * action[:, 1]) * np.exp(1j * np.angle(self._offset()))
        floor = _FLOOR_GAIN * (GROUND_HEIGHT - self._pilot.estimates["stop"][:, 2])
        steered = np.column_stack([horizontal.real, horizontal.imag, np.fmax(action[:, 2], floor)])
        flies = is_steered(self._machine.state)
        return self._respond(np.where(flies[:, None], steered, velocity), reading)

    @property
    def knows_leader(self) -> Flags:
        return self._leaders["known"]


def is_steered(state: Codes) -> Flags:
    return (state == State.ORBIT) | (state == State.TRAIL) | (state == State.SINK)


class PolicyFollower:
    """Flies a trained policy, which reads the phase itself."""

    def __init__(
        self,
        policy: FollowerPolicy,
        settings: EscortSettings,
        count: int = 1,
        member: int | None = None,
    ) -> None:
        self._inset = settings.ring - policy.ring
        self._follower = SteeredFollower(policy.formation(settings), count, member=member)
        self._network = CompiledNetwork(policy.network)

    def step(self, now: float, leader: Measurement, own: Measurement) -> FollowerStep:
        self._follower.perceive(now, leader, own)
        action, reading = self._evaluate(self._follower.features(self._inset))
        return self._follower.act(action, reading)

    def read(self, now: float, leader: Measurement, own: Measurement) -> Reading:
        """The phase head alone, to drive a state machine. Call this or `step`, not both.

        The head learnt beside its own flying, which never climbs above a landing leader. So it
        is shown a follower that keeps level with the leader.
        """
        self._follower.perceive(now, leader, own)
        features, column = self._follower.features(self._inset), FOLLOWER_FEATURES.index
        features[:, column("height_above_leader")] = 0.0
        features[:, column("own_velocity_up")] = features[:, column("leader_velocity_up")]
        return self._evaluate(features)[1]

    def _evaluate(self, features: Floats) -> tuple[Floats, Reading]:
        outputs = self._network(features)
        action, logits = outputs[:, : len(ACTIONS)], outputs[:, len(ACTIONS) :]
        return action, read_logits(logits, self._follower.knows_leader)
