"""Tracking flights of one drone or of thousands, under the expert, a policy or a mixture."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from quad_il.compute.lanes import LANES, Lanes, blank, by_field, pack, spread, unpack
from quad_il.compute.records import field_names, map_fields, unflatten
from quad_il.control.closed_loop import Batch, Outcome, Sample, Stretch, fly_stretch
from quad_il.control.features import FEATURE_NAMES
from quad_il.control.network import Floats, TiledNetwork
from quad_il.control.pid import Gains, derive_gains
from quad_il.control.policy import Policy
from quad_il.flight.airframe import Airframe, load_airframe
from quad_il.flight.conditions import DEFAULT_RATE, Conditions
from quad_il.flight.drones import Drones
from quad_il.flight.dynamics import State
from quad_il.flight.references import Reference, Setpoint
from quad_il.flight.sensors import Sensors
from quad_il.flight.shapes import square
from quad_il.flight.starts import hover_start

_BLOCK_STEPS_PER_STRETCH = 16_384  # bounds the memory for noise and for the log in lanes
_MAX_STEPS_PER_STRETCH = 1000
_NO_NETWORK = TiledNetwork(
    np.zeros((0, 4, 4), np.float32),
    np.zeros((0, 4), np.float32),
    np.array([0, -(-len(FEATURE_NAMES) // 4)]),
)


@dataclass(frozen=True)
class Flights:
    """The log of a batch. It ends early if every drone has crashed."""

    time: NDArray[np.float64]  # (rows,) s
    samples: Sample  # scalars of shape (rows, drones)
    crash: NDArray[np.int64]  # (drones,) a `Crash`
    end_time: NDArray[np.float64]  # (drones,) s: the crash, or the last step
    features: Floats | None = None  # (42, rows, drones)

    @property
    def in_flight(self) -> NDArray[np.bool_]:
        """(rows, drones). What is logged after a drone's crash means nothing."""
        return self.time[:, None] <= self.end_time

    def drone(self, index: int) -> "Flights":
        """One drone's flight, up to its crash."""
        rows, column = self.in_flight[:, index], slice(index, index + 1)
        samples = map_fields(lambda field: field[rows, column], self.samples)
        return Flights(self.time[rows], samples, self.crash[column], self.end_time[column])


def fly(
    airframe: Airframe,
    reference: Reference,
    seconds: float,
    *,
    policy: Policy | None = None,
    beta: float = 0.0,
    count: int = 1,
    start: State | None = None,
    conditions: Conditions | None = None,
    rate: float | None = None,
    gains: Gains | None = None,
    rng: np.random.Generator | None = None,
    log_every: int = 1,
    log_features: bool = False,
    threads: int | None = None,
) -> Flights:
    """Fly `count` drones under the expert or, if there is one, under `policy`.

    With a policy, the expert still labels every state, and flies each step with probability
    `beta`. By default the drones start in hover at the reference's first point, run at the
    policy's rate, and draw their noise from seed 0.
    """
    rate = rate or (policy.rate if policy else DEFAULT_RATE)
    if policy:
        policy.check_fits(airframe, rate)
    conditions, rng = conditions or Conditions(), rng or np.random.default_rng(0)
    noise_rng, mixture_rng = rng.spawn(2)
    body = conditions.body(airframe)
    start = start or hover_start(body, reference)
    drones = Drones(body, start, count=count, dt=1 / rate, wind=conditions.wind_velocity)
    blocks = len(drones.states)
    sensors = Sensors(blocks, conditions, rate, noise_rng)
    network = policy.network.tiled() if policy else _NO_NETWORK
    batch = _assemble(drones, sensors, gains or derive_gains(airframe), network)

    total = max(round(seconds * rate), 1)
    steps_per_knot = _steps_per_knot(reference, rate)
    longest = min(_BLOCK_STEPS_PER_STRETCH // blocks, _MAX_STEPS_PER_STRETCH)
    stride = max(longest // steps_per_knot, 1) * steps_per_knot
    time = np.arange(0, total, log_every) / rate
    samples = np.empty((len(field_names(Sample)), len(time), count), np.float32)
    features = np.empty((len(FEATURE_NAMES) * log_features, len(time), count), np.float32)
    logged = 0
    for first_step in range(0, total, stride):
        steps = np.arange(first_step, min(first_step + stride, total))
        knot_times = steps[::steps_per_knot] / rate
        wanted = steps % log_every == 0
        rows = slice(logged, logged + int(wanted.sum()))
        stretch = Stretch(
            first_step=first_step,
            steps=len(steps),
            steps_per_knot=steps_per_knot,
            knots=pack(reference.sample(knot_times), count, len(knot_times)),
            noise=sensors.draw_noise(len(steps), count),
            expert_flies=_draw_pilots(beta, blocks, len(steps), mixture_rng),
            rows=np.where(wanted, wanted.cumsum() - 1, -1),
            samples=blank(blocks, rows.stop - rows.start, len(samples)),
            features=blank(blocks, rows.stop - rows.start, len(features)),
        )
        spread(partial(fly_stretch, batch, stretch, network, drones.dt), blocks, threads)
        samples[:, rows] = by_field(stretch.samples, count)
        features[:, rows] = by_field(stretch.features, count)
        logged = rows.stop
        outcome = unpack(Outcome, batch.outcomes, count)
        if outcome.crash.all():
            break

    return Flights(
        time[:logged],
        unflatten(Sample, samples[:, :logged]),
        outcome.crash.astype(np.int64),
        outcome.step.astype(np.float64) / rate,
        features[:, :logged] if log_features else None,
    )


def compile_kernels() -> None:
    """Fill the cache, so that processes neither all compile at once nor stall in flight."""
    fly(load_airframe("paper"), square(), seconds=0)


def _assemble(drones: Drones, sensors: Sensors, gains: Gains, network: TiledNetwork) -> Batch:
    blocks = len(drones.states)
    return Batch(
        states=drones.states,
        impacts=drones.impacts,
        winds=drones.winds,
        bodies=drones.bodies,
        in_transit=sensors.in_transit,
        sensed=sensors.observations,
        previous=blank(*sensors.observations.shape[:2]),
        targets=blank(blocks, len(field_names(Setpoint))),
        gains=pack(gains, drones.count),
        integrals=blank(blocks, 3),
        labels=blank(blocks, 4),
        commands=blank(blocks, 4),
        neurons=network.neurons(blocks),
        outcomes=blank(blocks, 2),
    )


def _steps_per_knot(reference: Reference, rate: float) -> int:
    """A whole fraction of the knot interval, so that a corner on a knot stays on one."""
    steps = reference.knot_interval * rate
    return round(steps) if steps >= 1 and abs(steps - round(steps)) < 1e-6 else 1


def _draw_pilots(beta: float, blocks: int, steps: int, rng: np.random.Generator) -> Lanes:
    rows = steps if 0 < beta < 1 else 1
    return (rng.random((blocks, rows, 1, LANES), np.float32) < beta).astype(np.float32)
