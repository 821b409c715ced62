"""Demonstrations from a live flight, whose states, references and labels arrive separately."""

import math
from itertools import pairwise

import numpy as np

from quad_il.compute.records import flatten, from_array, to_array
from quad_il.control.features import features
from quad_il.flight.geometry import norm, thrust_axis
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation
from quad_il.learning.demonstrations import Demonstrations

# The expert takes over beyond the first of each pair, and gives way again within the second.
_ERROR = (1.6, 0.6)  # m
_UPRIGHTNESS = (math.cos(math.radians(50)), math.cos(math.radians(15)))


class LiveLessons:
    """Each dictionary is keyed by the time of the step, in nanoseconds."""

    def __init__(self) -> None:
        self.sensed: dict[int, Observation] = {}
        self.targets: dict[int, Setpoint] = {}
        self.labels: dict[int, Wrench] = {}

    def has(self, stamp: int) -> bool:
        return stamp in self.sensed and stamp in self.targets and stamp in self.labels

    def needs_rescue(self, stamp: int, rescuing: bool) -> bool:
        """Whether a half-trained network has strayed so far that the expert must fly alone."""
        sensed = self.sensed[stamp]
        error = norm(self.targets[stamp].position - sensed.position)
        upright = thrust_axis(sensed.attitude).z
        return bool(error > _ERROR[rescuing] or upright < _UPRIGHTNESS[rescuing])

    def take(self, until: int) -> Demonstrations:
        """Remove the steps before `until`, and return those that are complete."""
        stamps = sorted(stamp for stamp in self.sensed if stamp <= until)
        pairs = [pair for pair in pairwise(stamps) if self.has(pair[1])]
        before, now = zip(*pairs, strict=True)
        inputs = features(
            from_array(Observation, np.array([flatten(self.sensed[stamp]) for stamp in now])),
            from_array(Observation, np.array([flatten(self.sensed[stamp]) for stamp in before])),
            from_array(Setpoint, np.array([flatten(self.targets[stamp]) for stamp in now])),
            1e-9 * np.subtract(now, before),
        )
        labels = np.array([flatten(self.labels[stamp]) for stamp in now], np.float32)
        for table in (self.sensed, self.targets, self.labels):
            for stamp in [stamp for stamp in table if stamp < until]:
                del table[stamp]
        return Demonstrations(to_array(inputs).astype(np.float32), labels)
