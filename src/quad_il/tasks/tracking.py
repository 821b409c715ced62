"""Following a random path with thrust and torques, with an expert's advice at every step."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from quad_il.compute.compiling import kernel
from quad_il.compute.elementwise import Scalar
from quad_il.compute.lanes import LANES, Lanes, blank, by_field, load, pack, put, store
from quad_il.compute.records import to_array
from quad_il.control.closed_loop import follow
from quad_il.control.cockpit import Cockpit, Crew, decide, new_cockpit, no_network
from quad_il.control.experts import BUILT_IN, ExpertName, usual_layout
from quad_il.control.layouts import LAYOUTS, LayoutName
from quad_il.control.network import Floats
from quad_il.flight.airframe import load_airframe
from quad_il.flight.conditions import DEFAULT_RATE, Conditions
from quad_il.flight.crashes import crash_code
from quad_il.flight.drones import Drones, advance
from quad_il.flight.dynamics import State, hovering
from quad_il.flight.geometry import ORIGIN, norm
from quad_il.flight.references import KNOT_INTERVAL, Setpoint
from quad_il.flight.sensors import Sensors, sense
from quad_il.flight.shapes import random_smooth
from quad_il.flight.starts import perturbed_start
from quad_il.safety.plane import Codes, Flags
from quad_il.tasks.task import Outcome

REWARD_SCALE = 0.5  # m of error, over which the reward falls to 1/e
_STEPS_PER_KNOT = round(KNOT_INTERVAL * DEFAULT_RATE)


class TrackingOptions(Conditions):
    airframe: str = "paper"
    expert: ExpertName = "pid"
    features: LayoutName | None = Field(
        default=None, description="by default paper for the PID, and agile for any other expert"
    )
    acceleration: float = Field(default=1.5, ge=0, le=20, description="m/s² RMS, at most")
    seconds: float = Field(default=5.0, ge=1 / DEFAULT_RATE, le=3600, description="s an episode")


class _Verdict(NamedTuple):
    error: Scalar  # m
    crash: Scalar  # a `Crash`, as a number


class _Scene(NamedTuple):
    """Arrays have blocks as their first axis."""

    states: Lanes
    impacts: Lanes
    knots: Lanes
    noise: Lanes
    in_transit: Lanes
    verdicts: Lanes


@kernel
def _look(
    scene: _Scene, cockpit: Cockpit, crew: Crew, step: int, since_knot: np.float32, dt: np.float32
) -> None:
    for block in range(len(scene.states)):
        one = slice(block, block + 1)
        states, targets = scene.states[one], cockpit.targets[one]
        follow(targets, scene.knots, block, since_knot)
        sense(cockpit.sensed[one], scene.in_transit[block], states, scene.noise[block], step)
        decide(cockpit, crew, block, dt, True)
        for lane in range(LANES):
            state, target = load(State, states, 0, lane), load(Setpoint, targets, 0, lane).position
            crash = crash_code(state, target, scene.impacts[block, 0, lane])
            store(scene.verdicts, block, lane, _Verdict(norm(target - state.position), crash))


class Tracking:
    """An action of zero holds the weight, and ±1 reaches the limits of the rotors."""

    action_size = 4

    def __init__(self, options: TrackingOptions, flights: int) -> None:
        self.flights, self.episode_steps = flights, round(options.seconds * DEFAULT_RATE)
        self.agents: tuple[str, ...] = ("quad",)
        airframe = load_airframe(options.airframe)
        layout = LAYOUTS[options.features or usual_layout(options.expert)]
        self.observation_size = len(layout.names)
        reach = max(airframe.thrust_max - airframe.weight, airframe.weight - airframe.thrust_min)
        self.hover = np.array([airframe.weight, 0, 0, 0], np.float32)  # N and N·m
        self.authority = np.array([reach, *airframe.torque_max], np.float32)

        self._options, self._body = options, options.body(airframe)
        code, derive_gains = BUILT_IN[options.expert]
        self._crew = Crew(code, layout.code, no_network(layout))
        self._cockpit = new_cockpit(airframe, derive_gains(airframe), self._crew, flights)
        self._unused_cockpit = new_cockpit(airframe, derive_gains(airframe), self._crew, 1)
        # Room for the paths, which `_begin` fills.
        self._paths = random_smooth(flights, np.random.default_rng(0))
        self._knots = pack(Setpoint(ORIGIN, ORIGIN), flights)

    def reset(self, rng: np.random.Generator) -> Outcome:
        options, start = self._options, hovering(self._body, ORIGIN)
        drones = self._drones = Drones(
            self._body, start, count=self.flights, dt=1 / DEFAULT_RATE, wind=options.wind_velocity
        )
        self._rng, self._sensors = rng, Sensors(len(drones.states), options, DEFAULT_RATE, rng)
        self._step = 0  # all flights share this clock, wherever they are in their episodes
        self._begin(np.arange(self.flights))
        return self._outcome()

    def step(self, actions: Floats, restart: Flags) -> Outcome:
        drones, flown = self._drones, self._cockpit.flown
        commands = np.zeros((len(flown) * LANES, self.action_size), np.float32)
        commands[: self.flights] = actions[:, 0]
        by_lane = commands.reshape(len(flown), LANES, -1).swapaxes(1, 2)
        flown[:] = by_lane * self.authority[:, None] + self.hover[:, None]
        advance(drones.states, drones.impacts, flown, drones.winds, drones.bodies, drones.dt, 1)
        self._step += 1
        if self._step % _STEPS_PER_KNOT == 0:
            knot = self._paths.sample(np.array([self._step / DEFAULT_RATE]))
            self._knots = pack(knot, self.flights, 1)[:, 0]
        if restart.any():
            self._begin(np.flatnonzero(restart))
        return self._outcome()

    @property
    def _since_knot(self) -> float:
        return self._step % _STEPS_PER_KNOT / DEFAULT_RATE

    def _begin(self, flights: Codes) -> None:
        """Give `flights` new paths that begin now, perturbed starts, and no memories."""
        paths = random_smooth(len(flights), self._rng, self._options.acceleration)
        start = to_array(perturbed_start(self._body, paths, len(flights), self._rng))
        later = np.exp(-1j * paths.frequencies[:, None] * self._step / DEFAULT_RATE)
        self._paths.centre[:, flights] = paths.centre
        self._paths.amplitudes[..., flights] = paths.amplitudes * later
        put(self._knots, flights, to_array(paths.sample(np.array([-self._since_knot])))[0])

        put(self._drones.states, flights, start)
        put(self._drones.impacts, flights, 0.0)
        for lanes, unused in zip(self._cockpit, self._unused_cockpit, strict=True):
            put(lanes, flights, unused[0, ..., 0])
        motion = start[:, :13]  # a `State` begins with an `Observation`
        put(self._cockpit.previous, flights, motion)
        put(self._sensors.in_transit, flights, motion[:, None])

    def _outcome(self) -> Outcome:
        drones, sensors, cockpit = self._drones, self._sensors, self._cockpit
        noise, verdicts = sensors.draw_noise(1, self.flights), blank(len(drones.states), 2)
        scene = _Scene(
            drones.states, drones.impacts, self._knots, noise, sensors.in_transit, verdicts
        )
        step = self._step + sensors.in_transit.shape[1]  # `_begin` has filled that ring
        _look(scene, cockpit, self._crew, step, np.float32(self._since_knot), drones.dt)

        error, crash = by_field(verdicts, self.flights)[..., None]
        advice = (by_field(cockpit.labels, self.flights).T - self.hover) / self.authority
        features = cockpit.neurons.reshape(len(verdicts), -1, LANES)[:, : self.observation_size]
        observations = features.swapaxes(1, 2).copy().reshape(-1, 1, self.observation_size)
        return Outcome(
            observations[: self.flights],
            np.exp(-error / REWARD_SCALE),
            crash[:, 0] > 0,
            {"error": error, "expert_action": advice.clip(-1, 1)[:, None]},
        )
