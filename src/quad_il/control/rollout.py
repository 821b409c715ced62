"""Tracking flights of one drone or of thousands, under the expert, a policy or a mixture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quad_il.compute.lanes import LANES, Lanes, blank, by_field, pack, spread, unpack
from quad_il.compute.records import field_names, map_fields, unflatten
from quad_il.control.closed_loop import Batch, Outcome, Sample, Stretch, fly_stretch
from quad_il.control.cockpit import ORACLE, OUTSIDER, Cockpit, Crew, new_cockpit, no_network
from quad_il.control.experts import BUILT_IN, GEOMETRIC, PID, Expert, Outsider
from quad_il.control.layouts import LAYOUTS, LayoutName
from quad_il.control.network import Floats
from quad_il.control.policy import Policy
from quad_il.flight.airframe import Airframe, load_airframe
from quad_il.flight.conditions import DEFAULT_RATE, Conditions
from quad_il.flight.drones import Drones
from quad_il.flight.dynamics import State
from quad_il.flight.references import Reference
from quad_il.flight.sensors import Sensors
from quad_il.flight.shapes import square
from quad_il.flight.starts import hover_start
from quad_il.flight.variation import Circumstances, alike

_BLOCK_STEPS_PER_STRETCH = 16_384  # bounds the memory for noise and for the log in lanes
_MAX_STEPS_PER_STRETCH = 1000


@dataclass(frozen=True)
class Flights:
    """The log of a batch. It ends early if every drone has crashed."""

    time: NDArray[np.float64]  # (rows,) s
    samples: Sample  # scalars of shape (rows, drones)
    crash: NDArray[np.int64]  # (drones,) a `Crash`
    end_time: NDArray[np.float64]  # (drones,) s: the crash, or the last step
    features: Floats | None = None  # (features, rows, drones)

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
    expert: Expert | None = None,
    privileged: bool = False,
    policy: Policy | None = None,
    beta: float = 0.0,
    count: int = 1,
    start: State | None = None,
    conditions: Conditions | Circumstances | None = None,
    rate: float | None = None,
    gains: tuple[Any, ...] | None = None,
    rng: np.random.Generator | None = None,
    log_every: int = 1,
    log_features: bool = False,
    layout: LayoutName = "paper",
    threads: int | None = None,
) -> Flights:
    """Fly `count` drones under `expert` or, if there is one, under `policy`.

    With a policy, the expert still labels every state, and flies each step with probability
    `beta`. The geometric expert is told the truth if it is `privileged` or teaches a policy.
    `gains` are a built-in expert's, and `layout` is that of the features logged without a policy.

    By default the expert is the policy's teacher or else the PID, and the drones start in hover
    at the reference's first point, run at the policy's rate, and draw their noise from seed 0.
    """
    rate = rate or (policy.rate if policy else DEFAULT_RATE)
    if policy:
        policy.check_fits(airframe, rate)
        layout, privileged = policy.layout, True
    expert = expert or (policy.labeller if policy else PID)
    truth = conditions or Conditions()
    truth = alike(airframe, truth) if isinstance(truth, Conditions) else truth
    noise_rng, mixture_rng = (rng or np.random.default_rng(0)).spawn(2)
    start = start or hover_start(truth.body, reference)
    drones = Drones(truth.body, start, count=count, dt=1 / rate, wind=truth.wind)
    blocks = len(drones.states)
    worst = Conditions(noise=np.max(truth.noise), delay=np.max(truth.delay))
    sensors = Sensors(blocks, worst, rate, noise_rng)
    batch = _assemble(drones, sensors, truth, rate)

    network = policy.network.tiled() if policy else no_network(LAYOUTS[layout])
    crew = Crew(_expert_code(expert, privileged), LAYOUTS[layout].code, network)
    cockpit = new_cockpit(airframe, _gains(expert, airframe, gains), crew, count)
    outsider = None if isinstance(expert, str) else Outsider(expert, airframe, count, 1 / rate)

    total = max(round(seconds * rate), 1)
    steps_per_knot = _steps_per_knot(reference, rate)
    longest = min(_BLOCK_STEPS_PER_STRETCH // blocks, _MAX_STEPS_PER_STRETCH)
    stride = max(longest // steps_per_knot, 1) * steps_per_knot
    time = np.arange(0, total, log_every) / rate
    samples = np.empty((len(field_names(Sample)), len(time), count), np.float32)
    features = np.empty((len(LAYOUTS[layout].names) * log_features, len(time), count), np.float32)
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
            noise=_draw_noise(sensors, truth, len(steps), count),
            expert_flies=_draw_pilots(beta, blocks, len(steps), mixture_rng),
            rows=np.where(wanted, wanted.cumsum() - 1, -1),
            samples=blank(blocks, rows.stop - rows.start, len(samples)),
            features=blank(blocks, rows.stop - rows.start, len(features)),
        )
        fly_halves = partial(fly_stretch, batch, cockpit, crew, stretch, drones.dt)
        if outsider:
            _fly_with(outsider, fly_halves, batch, cockpit, steps, count)
        else:
            spread(partial(fly_halves, (0, 2 * len(steps))), blocks, threads)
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


def _expert_code(expert: Expert, privileged: bool) -> int:
    if not isinstance(expert, str):
        return OUTSIDER
    return ORACLE if expert == GEOMETRIC and privileged else BUILT_IN[expert].code


def _gains(expert: Expert, airframe: Airframe, given: tuple[Any, ...] | None) -> tuple[Any, ...]:
    derived = BUILT_IN[expert].derive_gains(airframe) if isinstance(expert, str) else ()
    if given is not None and type(given) is not type(derived):  # kernels check no bounds
        raise TypeError(f"expert {expert} takes no {type(given).__name__}")
    return given or derived


def _assemble(drones: Drones, sensors: Sensors, truth: Circumstances, rate: float) -> Batch:
    blocks = len(drones.states)
    delays = pack((np.rint(np.multiply(truth.delay, rate)),), drones.count)[:, 0].astype(np.int64)
    return Batch(
        states=drones.states,
        impacts=drones.impacts,
        winds=drones.winds,
        bodies=drones.bodies,
        trims=pack(truth.trim, drones.count),
        in_transit=sensors.in_transit,
        delays=delays if np.ptp(delays) else np.empty((blocks, 0), np.int64),
        applied=blank(blocks, 4),
        outcomes=blank(blocks, 2),
    )


def _draw_noise(sensors: Sensors, truth: Circumstances, steps: int, count: int) -> Lanes:
    """`sensors` are those of the noisiest drone."""
    noise = sensors.draw_noise(steps, count)
    if np.ptp(truth.noise):
        noise *= pack((truth.noise / np.max(truth.noise),), count)[:, None]
    return noise


def _fly_with(
    outsider: Outsider,
    fly_halves: Callable[[tuple[int, int], int, int], None],
    batch: Batch,
    cockpit: Cockpit,
    steps: NDArray[np.int64],
    count: int,
) -> None:
    blocks, end = len(batch.states), 2 * len(steps)
    fly_halves((0, 1), 0, blocks)
    for acting, step in zip(range(1, end, 2), steps.tolist(), strict=True):
        outsider.label(cockpit, step, flying=batch.outcomes[:, 0].ravel()[:count] == 0)
        fly_halves((acting, min(acting + 2, end)), 0, blocks)


def _steps_per_knot(reference: Reference, rate: float) -> int:
    """A whole fraction of the knot interval, so that a corner on a knot stays on one."""
    steps = reference.knot_interval * rate
    return round(steps) if steps >= 1 and abs(steps - round(steps)) < 1e-6 else 1


def _draw_pilots(beta: float, blocks: int, steps: int, rng: np.random.Generator) -> Lanes:
    rows = steps if 0 < beta < 1 else 1
    return (rng.random((blocks, rows, 1, LANES), np.float32) < beta).astype(np.float32)
