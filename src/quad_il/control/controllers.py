"""The controllers one drone and one step at a time, for nodes and for other simulators."""

from abc import ABC, abstractmethod

import numpy as np

from quad_il.compute.lanes import Lanes, blank, get_single, pack, put_single
from quad_il.compute.records import zeros
from quad_il.control.features import extract_features
from quad_il.control.network import forward
from quad_il.control.pid import derive_gains, run_pid
from quad_il.control.policy import Policy
from quad_il.flight.airframe import Airframe
from quad_il.flight.conditions import DEFAULT_RATE
from quad_il.flight.dynamics import hovering
from quad_il.flight.geometry import ORIGIN
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation

_LONGEST_GAP = 0.25  # s


class Controller(ABC):
    """Remembers the previous observation, from which both controllers take differences."""

    def __init__(self, airframe: Airframe, rate: float) -> None:
        self._period = 1 / rate
        at_rest = Observation(*hovering(airframe.body, ORIGIN)[:4])
        self._sensed, self._previous = pack(at_rest, 1), pack(at_rest, 1)
        self._target = pack(zeros(Setpoint), 1)
        self._started = False

    def command(self, sensed: Observation, target: Setpoint, dt: float | None = None) -> Wrench:
        """The command for records of floats, one period or `dt` seconds after the previous call."""
        dt = self._period if dt is None else dt
        if not 0 < dt < _LONGEST_GAP:  # the clock has jumped, so the last observation says nothing
            dt, self._started = self._period, False
        self._sensed, self._previous = self._previous, self._sensed
        put_single(self._sensed, sensed)
        put_single(self._target, target)
        if not self._started:
            self._previous[:], self._started = self._sensed, True
        return get_single(Wrench, self._evaluate(np.float32(dt)))

    @abstractmethod
    def _evaluate(self, dt: np.float32) -> Lanes: ...


class PidController(Controller):
    def __init__(self, airframe: Airframe, rate: float = DEFAULT_RATE) -> None:
        super().__init__(airframe, rate)
        self._gains = pack(derive_gains(airframe), 1)
        self._integral, self._command = blank(1, 3), blank(1, 4)

    def _evaluate(self, dt: np.float32) -> Lanes:
        inputs = self._sensed, self._previous, self._target
        run_pid(self._command, self._integral, *inputs, self._gains, dt)
        return self._command


class PolicyController(Controller):
    def __init__(self, policy: Policy) -> None:
        super().__init__(policy.airframe, policy.rate)
        self.take(policy)

    def take(self, policy: Policy) -> None:
        """Change the weights, even in flight."""
        self._network = policy.network.tiled()
        self._neurons = self._network.neurons(1)[0]

    def _evaluate(self, dt: np.float32) -> Lanes:
        extract_features(self._neurons, self._sensed, self._previous, self._target, dt)
        forward(self._neurons, *self._network)
        return self._neurons[-1:]
