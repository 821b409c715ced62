"""A policy as an out-of-tree controller for the Crazyflie firmware."""

import math
from pathlib import Path

import numpy as np

from quad_il.control.layouts import LAYOUTS
from quad_il.control.policy import Policy
from quad_il.flight.airframe import Airframe, load_airframe
from quad_il.formats.errors import InputError
from quad_il.learning.export.c_source import fill, literal, write_c

# Each shipped Crazyflie, and the firmware configuration that builds for it.
PLATFORMS = {
    "crazyflie21plus": ("cf2_defconfig", "CONFIG_CRAZYFLIE_21_PLUS=y"),
    "crazyflie21": ("cf2_defconfig", "CONFIG_CRAZYFLIE_LEGACY_PROPELLERS=y"),
    "crazyflie21_brushless": ("cf21bl_defconfig", ""),
}
MAX_WEIGHTS = 25_000  # 100 kB of flash, and about a millisecond of the processor

_FIRMWARE_RATE = 1000  # Hz
_REMEDY = (
    "Export the shipped policy 'onboard_crazyflie21plus', or train one with "
    "`quad-il train controller --recipe onboard --airframe crazyflie21plus`."
)

# Training flights cover more than this. Beyond it, the stock PID takes over.
_ENVELOPE = {
    "max_position_error": 1.0,  # m
    "max_velocity_error": 3.0,  # m/s
    "max_speed": 5.0,  # m/s
    "max_acceleration": 10.0,  # m/s², of the set-point
    "max_rate": 12.0,  # rad/s
    "least_upright": math.cos(math.radians(70)),
}


def check_flies_on_board(policy: Policy) -> str:
    """The Crazyflie that the policy is for. Refuses one that the firmware cannot fly."""
    platform = next((name for name in PLATFORMS if _is_one(policy.airframe, name)), None)
    if platform is None:
        raise InputError(
            f"{policy.name} was trained for another airframe: its arm length and rotors are those "
            f"of no Crazyflie ({', '.join(PLATFORMS)}). {_REMEDY}"
        )
    if LAYOUTS[policy.layout].needs_jerk_and_snap:
        raise InputError(
            f"{policy.name} needs the reference's jerk and snap, and the firmware's set-point has "
            f"no snap, nor any jerk when it is streamed. {_REMEDY}"
        )
    if policy.layout == "paper":
        raise InputError(
            f"{policy.name} has the paper's features, whose recipes train only on gentle paths and "
            "an ideal drone, far inside the envelope that it would be given on board. "
            f"{_REMEDY}"
        )
    if (_FIRMWARE_RATE / policy.rate) % 1:
        raise InputError(
            f"{policy.name} runs at {policy.rate:g} Hz, which does not divide the firmware's "
            f"{_FIRMWARE_RATE} Hz. Train it with a 'rate' of 100, 200, 250 or 500."
        )
    if (weights := sum(layer.weight.size for layer in policy.network.layers)) > MAX_WEIGHTS:
        raise InputError(
            f"{policy.name} has {weights:,} weights, over the limit of {MAX_WEIGHTS:,} for a "
            "Crazyflie. Train it with narrower 'hidden' layers."
        )
    return platform


def _is_one(airframe: Airframe, platform: str) -> bool:
    """Whether the firmware's mixer fits. Mass, inertia and lag are the user's to measure."""
    ours, theirs = (
        (body.lever, body.rotor_thrust_max, body.torque_per_thrust)
        for body in (airframe.body, load_airframe(platform).body)
    )
    return bool(np.allclose(ours, theirs, rtol=0.02, atol=0))


def write_crazyflie_app(folder: Path, policy: Policy) -> None:
    defconfig, propellers = PLATFORMS[check_flies_on_board(policy)]
    write_c(folder, policy)
    limits = {name: literal(value) for name, value in _ENVELOPE.items()}
    ticks = round(_FIRMWARE_RATE / policy.rate)
    fill(folder / "quad_il_controller.c", policy, ticks_per_step=ticks, **limits)
    fill(folder / "Makefile", policy, defconfig=defconfig)
    fill(folder / "Kbuild", policy)
    fill(folder / "app-config", policy, propellers=propellers)
