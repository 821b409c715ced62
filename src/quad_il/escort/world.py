"""A batch of simulated escort flights, complete but for the followers' decisions."""

import math
from collections.abc import Sequence

import numpy as np

from quad_il.control.velocity_drones import Command, VelocityDrones, heading
from quad_il.escort.classifier import Classifier
from quad_il.escort.leader import Leader
from quad_il.escort.plans import Plan
from quad_il.escort.settings import TICK, EscortSettings, Phase
from quad_il.escort.signals import NO_SIGNAL
from quad_il.escort.tiers import DRAG, Tier
from quad_il.flight.airframe import Airframe, load_airframe
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Measurement, Telemetry
from quad_il.formats.errors import InputError
from quad_il.safety.limits import FENCE_MARGIN
from quad_il.safety.plane import Codes
from quad_il.safety.stage import Authority, SafetyStage

DEFAULT_AIRFRAME = "crazyflie21plus"
_GUST_SECONDS = 2.0  # their correlation time
_GUST_AXES = (1.0, 1.0, 0.3)
_BEARINGS = np.pi * np.array([1, 0.75, -0.75, 0.5, -0.5, 0.25, -0.25, 0])  # behind comes first
_SPARE_RINGS = 3


def starting_marks(plan: Plan, settings: EscortSettings) -> Array:
    """(drones, 3) m: the leader's start, and spots on the floor at the trail distance around it.

    Where a wall is in the way, followers stand further out on the other side.
    """
    count = settings.followers
    bearings = _BEARINGS if count == 1 else np.pi * (1 + 2 * np.arange(count) / count)
    ring = np.column_stack([np.cos(bearings), np.sin(bearings), 0 * bearings])
    radii = settings.trail + settings.gap * np.arange(1 + _SPARE_RINGS)
    spots = plan.position[0] * [1, 1, 0] + np.outer(radii, ring).reshape(-1, 3).round(9)
    spots = spots[settings.geofence.holds(spots, FENCE_MARGIN)]
    if len(spots) < count:
        raise InputError(
            f"the geofence ({settings.geofence}) has no room for {count} to stand around the "
            "leader's start. Widen 'geofence' in the settings."
        )
    if plan.played:  # it cannot wait for a follower that still stands in its way
        early = plan.position[: np.argmax(plan.position[:, 2] > 0.5) + round(2 / TICK), :2]
        clearance = np.linalg.norm(spots[:, None, :2] - early, axis=2).min(axis=1)
        spots = spots[np.argsort(-np.minimum(clearance, settings.trail).round(1), kind="stable")]
    return np.vstack([plan.position[0], spots[:count]])


class Gusts:
    """Wind that wanders about calm, `strength` m/s RMS, the same for all drones of a flight."""

    def __init__(self, strength: float, flights: int, rng: np.random.Generator) -> None:
        self._deviation, self._rng = strength * np.array(_GUST_AXES), rng
        self._wind = np.zeros((flights, 1, 3))

    def blow(self, seconds: float) -> Array:
        """(flights, 1, 3) m/s, after `seconds` more."""
        kept = math.exp(-seconds / _GUST_SECONDS)
        fresh = self._deviation * self._rng.standard_normal(self._wind.shape)
        self._wind = kept * self._wind + math.sqrt(1 - kept * kept) * fresh
        return self._wind


class World:
    """Arrays are (flights, drones, ...), with the leader as drone 0.

    Flights marked `exact` are sensed without the tier's faults. The leaders read
    acknowledgements with `classifier`, and fly `alone` when only their motion is wanted.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        tier: Tier,
        settings: EscortSettings,
        rng: np.random.Generator,
        *,
        alone: bool = False,
        classifier: Classifier | None = None,
        airframe: Airframe | None = None,
        exact: Sequence[bool] = (False,),
    ) -> None:
        marks = np.array([starting_marks(plan, settings)[: 1 if alone else None] for plan in plans])
        self._shape = marks.shape[:2]
        self._played = np.array([plan.played for plan in plans])
        self._leader = Leader(plans, settings, classifier)
        self._drones = VelocityDrones(airframe or load_airframe(DEFAULT_AIRFRAME), marks, DRAG)
        self._telemetry = Telemetry(tier.sensing, self._shape, rng, np.array(exact)[:, None])
        self._gusts = Gusts(tier.gusts, len(plans), rng)
        self._safety = SafetyStage(settings, marks)
        self._authority = np.full(self._shape, Authority.COMMANDED)
        self._authority[self._played, 0] = Authority.PLAYED

        self.ticks = 0
        self.phase = np.full(len(plans), Phase.LAND)  # over the step that led to now
        self.signal = np.full(len(plans), NO_SIGNAL)  # likewise
        self.leader_finished = np.zeros(len(plans), bool)
        self.motion, self.sensed = self._sense()

    @property
    def now(self) -> float:
        return self.ticks * TICK

    @property
    def impact(self) -> Array:
        """m/s, each flown drone's hardest touchdown."""
        return self._drones.impact * (self._authority != Authority.PLAYED)

    @property
    def team(self) -> Measurement:
        """The news of the followers."""
        return Measurement(*(part[:, 1:] for part in self.sensed))

    @property
    def tally(self) -> Codes:
        return self._leader.tally

    def step(self, *followers: Command) -> tuple[Command, Codes]:
        """Fly one tick on the followers' requests. Returns what the safety stage made of them.

        A request has a row for each flight, or a row for each follower of each flight.
        """
        lead = self._leader.step(self.now, self.sensed.of(0), self.team)
        request = Command(
            *(
                np.hstack([part.reshape(self._shape[0], -1, *part.shape[1:]) for part in parts])
                for parts in zip(lead.request, *followers, strict=True)
            )
        )
        command, interventions = self._safety.step(self.now, self.sensed, request, self._authority)
        self._drones.step(command, TICK, self._gusts.blow(TICK))
        self.ticks += 1
        self.phase, self.signal, self.leader_finished = lead.phase, lead.signal, lead.finished
        self.motion, self.sensed = self._sense()
        return command, interventions

    def _sense(self) -> tuple[Array, Measurement]:
        motion = self._drones.motion
        if self._played.any():
            motion[self._played, 0] = played_motion(self._leader, self.now)[self._played]
        sensed = self._telemetry.measure(
            self.now, motion[..., :3], motion[..., 3:6], heading(motion)
        )
        return motion, sensed


def played_motion(leader: Leader, elapsed: float) -> Array:
    """(flights, 13): level, on the plan, with the velocity that brought it there."""
    position = leader.planned(elapsed)[0]
    motion = np.zeros((len(position), 13))
    motion[:, :3], motion[:, 9] = position, 1.0
    motion[:, 3:6] = (position - leader.planned(max(elapsed - TICK, 0.0))[0]) / TICK
    return motion
