"""One simulated drone whose reference and commands arrive from outside, a step at a time."""

import numpy as np

from quad_il.compute.lanes import blank, get_single, put_single
from quad_il.compute.records import field_names, flatten, from_array
from quad_il.control.closed_loop import Sample
from quad_il.control.rollout import Flights
from quad_il.flight.airframe import Body
from quad_il.flight.conditions import Conditions
from quad_il.flight.crashes import Crash, crash_code
from quad_il.flight.drones import Drones, advance
from quad_il.flight.dynamics import State, hovering
from quad_il.flight.geometry import Vec3
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation, Sensors, sense
from quad_il.formats.spool import Spool

_OPEN_STEPS = 4096  # for which a target or a label can still be noted, at least
_NAMES = field_names(Sample)
_COLUMNS = {
    part: [index for index, name in enumerate(_NAMES) if name.startswith(f"{part}.")]
    for part in Sample._fields
}


class LiveFlight:
    """Starts in hover at `first`. Targets and labels may be noted late, or never."""

    def __init__(
        self, body: Body, first: Setpoint, conditions: Conditions, rate: float, seed: int
    ) -> None:
        self.step = 0
        self.crash = Crash.NONE
        self._rate = rate
        start = hovering(body, first.position, first.yaw)
        self._drones = Drones(body, start, dt=1 / rate, wind=conditions.wind_velocity)
        self._sensors = Sensors(1, conditions, rate, np.random.default_rng(seed))
        self._command = blank(1, len(_COLUMNS["command"]))
        self._closed = Spool((np.float32, len(_NAMES)), in_memory=2_000_000)
        self._open = np.full((2 * _OPEN_STEPS, len(_NAMES)), np.nan, np.float32)
        self._first_open = 0  # the step in the first row
        self._logged = 0
        self._target = first.position
        self._look()

    def note_target(self, step: int, position: Vec3) -> None:
        self._target = position
        self._note(step, "target", position)

    def note_label(self, step: int, label: Wrench) -> None:
        self._note(step, "label", label)

    def fly(self, command: Wrench) -> None:
        """Log this step and, unless the drone has crashed, advance to the next."""
        self._note(self.step, "state", self.state)
        self._note(self.step, "target", self._target)
        self._note(self.step, "command", command)
        self._logged = self.step + 1
        drones = self._drones
        self.crash = Crash(int(crash_code(self.state, self._target, drones.impacts[0, 0, 0])))
        if self.crash:
            return
        put_single(self._command, command)
        advance(
            drones.states, drones.impacts, self._command, drones.winds, drones.bodies, drones.dt, 1
        )
        self.step += 1
        if self.step - self._first_open == len(self._open):
            older, newer = np.split(self._open, 2)
            self._closed.append(older)
            older[:], newer[:] = newer, np.nan
            self._first_open += _OPEN_STEPS
        self._look()

    def flown(self, first_step: int = 0) -> Flights:
        time = np.arange(first_step, self._logged) / self._rate
        log = np.concatenate([self._closed.read(), self._open])
        samples = from_array(Sample, log[first_step : self._logged, None])
        return Flights(time, samples, np.array([self.crash]), time[-1:])

    def _look(self) -> None:
        sensors, states = self._sensors, self._drones.states
        noise = sensors.draw_noise(steps=1, count=1)[0]
        sense(sensors.observations, sensors.in_transit[0], states, noise, self.step)
        self.state = get_single(State, states)
        self.sensed = get_single(Observation, sensors.observations)

    def _note(self, step: int, part: str, record: tuple[object, ...]) -> None:
        if self._first_open <= step <= self.step:
            self._open[step - self._first_open, _COLUMNS[part]] = flatten(record)
