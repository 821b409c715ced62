"""A one-cell lithium battery. The curve is a plausible one, not a measured one."""

import numpy as np

_CHARGES = np.array([-0.1, 0.0, 0.05, 0.2, 0.5, 0.9, 1.0])
_RESTING_VOLTS = np.array([2.5, 3.3, 3.55, 3.7, 3.82, 4.05, 4.2])
_HOVER_SAG = 0.4  # V
_MOTORS_STALL = 2.5  # V
_LOW_FOR = 5.0  # s
_ON_BATTERY, _LOW_POWER = 0, 3  # values of `pm.state`


class Battery:
    def __init__(self, *, endurance: float, low_volts: float) -> None:
        """`endurance` is in seconds of hovering."""
        self.charge = 1.0
        self.volts = float(_RESTING_VOLTS[-1])
        self.exhausted = False
        self._endurance = endurance
        self._low_volts = low_volts
        self._low_time = 0.0

    @property
    def power_state(self) -> int:
        return _LOW_POWER if self._low_time > _LOW_FOR else _ON_BATTERY

    def drain(self, load: float, dt: float, ceiling: float) -> None:
        """`load` is thrust over weight. A `ceiling` other than 0 caps the voltage."""
        self.charge -= load**1.5 * dt / self._endurance  # a rotor's power, by momentum theory
        volts = float(np.interp(self.charge, _CHARGES, _RESTING_VOLTS)) - _HOVER_SAG * load
        self.volts = min(volts, ceiling or volts)
        self._low_time = self._low_time + dt if self.volts < self._low_volts else 0.0
        self.exhausted |= self.volts < _MOTORS_STALL
