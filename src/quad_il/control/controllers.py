"""The controllers one step at a time, for nodes and for other simulators."""

from typing import Any

import numpy as np

from quad_il.compute.lanes import Lanes, get_single, pack, put_single, unpack
from quad_il.control.cockpit import OUTSIDER, Crew, decide, new_cockpit, no_network
from quad_il.control.experts import BUILT_IN, GEOMETRIC, PID
from quad_il.control.layouts import LAYOUTS
from quad_il.control.policy import Policy
from quad_il.flight.airframe import Airframe
from quad_il.flight.conditions import DEFAULT_RATE
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation

_LONGEST_GAP = 0.25  # s


class Controller:
    """Flies one drone with records of floats or, given a `count`, many with records of arrays."""

    models_rotors: bool
    """Whether it must be told, by `note_flown`, when another controller's command has flown."""

    def __init__(
        self, airframe: Airframe, rate: float, crew: Crew, gains: tuple[Any, ...], count: int | None
    ) -> None:
        self._airframe, self._period, self._count = airframe, 1 / rate, count
        self._crew, self._gains = crew, gains
        self.reset()

    def reset(self) -> None:
        """Forget the flight so far."""
        self._cockpit = new_cockpit(self._airframe, self._gains, self._crew, self._count or 1)
        self._started = False

    def command(self, sensed: Observation, target: Setpoint, dt: float | None = None) -> Wrench:
        """The command, one period or `dt` seconds after the previous call."""
        dt = self._period if dt is None else dt
        if not 0 < dt < _LONGEST_GAP:  # the clock has jumped, so the past says nothing
            dt = self._period
            self.reset()
        cockpit = self._cockpit
        self._write(cockpit.sensed, sensed)
        self._write(cockpit.targets, target)
        if not self._started:
            cockpit.previous[:], self._started = cockpit.sensed, True
        for block in range(len(cockpit.sensed)):
            decide(cockpit, self._crew, block, np.float32(dt), False)
        cockpit.flown[:] = (
            cockpit.neurons[:, -1] if self._crew.expert == OUTSIDER else cockpit.labels
        )
        if self._count:
            return unpack(Wrench, cockpit.flown, self._count)
        return get_single(Wrench, cockpit.flown)

    def note_flown(self, command: Wrench) -> None:
        """`command` flies in place of the latest one returned."""
        self._write(self._cockpit.flown, command)

    def _write(self, lanes: Lanes, record: tuple[Any, ...]) -> None:
        if self._count:
            lanes[:] = pack(record, self._count)
        else:
            put_single(lanes, record)


class ExpertController(Controller):
    """A built-in expert. The geometric one estimates what, as a teacher, it is told."""

    def __init__(
        self,
        airframe: Airframe,
        rate: float = DEFAULT_RATE,
        expert: str = PID,
        count: int | None = None,
    ) -> None:
        code, derive_gains = BUILT_IN[expert]
        crew = Crew(code, LAYOUTS["paper"].code, no_network(LAYOUTS["paper"]))
        super().__init__(airframe, rate, crew, derive_gains(airframe), count)
        self.models_rotors = expert == GEOMETRIC


class PolicyController(Controller):
    def __init__(self, policy: Policy, count: int | None = None) -> None:
        super().__init__(policy.airframe, policy.rate, policy_crew(policy), (), count)
        self.models_rotors = policy.layout != "paper"

    def take(self, policy: Policy) -> None:
        """Change the weights, even in flight."""
        self._crew, self.models_rotors = policy_crew(policy), policy.layout != "paper"
        neurons = self._crew.network.neurons(len(self._cockpit.neurons))
        self._cockpit = self._cockpit._replace(neurons=neurons)


def policy_crew(policy: Policy) -> Crew:
    return Crew(OUTSIDER, LAYOUTS[policy.layout].code, policy.network.tiled())
