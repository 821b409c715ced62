"""Four rotors in X layout: the wrench they make, and the speeds that make a wanted wrench.

Seen from above, numbered as on a Crazyflie:

    4 (clockwise)      1 (anticlockwise)        x
                   X                            ↑
    3 (anticlockwise)  2 (clockwise)        y ← ·
"""

from __future__ import annotations

from typing import NamedTuple

from quad_il.compute.compiling import algebra, law
from quad_il.compute.elementwise import FOUR, HALF, ONE, TINY, Scalar, clip, maximum, minimum, sqrt
from quad_il.flight.airframe import Body
from quad_il.flight.geometry import Vec3


@algebra
class Rotors(NamedTuple):
    """One value per rotor."""

    front_right: Scalar
    back_right: Scalar
    back_left: Scalar
    front_left: Scalar

    def __add__(self, other: Rotors) -> Rotors:  # type: ignore[override]
        return Rotors(
            self[0] + other[0], self[1] + other[1], self[2] + other[2], self[3] + other[3]
        )

    def __sub__(self, other: Rotors) -> Rotors:
        return Rotors(
            self[0] - other[0], self[1] - other[1], self[2] - other[2], self[3] - other[3]
        )

    def __mul__(self, factor: Scalar) -> Rotors:
        return Rotors(self[0] * factor, self[1] * factor, self[2] * factor, self[3] * factor)


class Wrench(NamedTuple):
    thrust: Scalar  # N, along body z
    torque: Vec3  # N·m, body frame


@law
def rotor_wrench(speeds: Rotors, body: Body) -> Wrench:
    """Thrust grows with speed squared, and each rotor twists the body against its own spin."""
    s1, s2, s3, s4 = speeds
    f1, f2, f3, f4 = Rotors(s1 * s1, s2 * s2, s3 * s3, s4 * s4) * body.thrust_coefficient
    return Wrench(
        (f1 + f2) + (f3 + f4),
        Vec3(
            body.lever * ((f3 + f4) - (f1 + f2)),
            body.lever * ((f2 - f1) + (f3 - f4)),
            body.torque_per_thrust * ((f2 - f1) - (f3 - f4)),
        ),
    )


@law
def rotor_momentum(speeds: Rotors, body: Body) -> Scalar:
    """The angular momentum of the rotors along body z, in N·m·s."""
    s1, s2, s3, s4 = speeds
    return body.rotor_inertia * (s1 - s2 + s3 - s4)


@law
def allocate(wrench: Wrench, body: Body) -> Rotors:
    """The rotor speeds, in rad/s, that come closest to `wrench`.

    Where the rotors cannot give all of it, roll and pitch come first, because they keep the drone
    upright; then thrust; then yaw.
    """
    lowest, highest = body.rotor_thrust_min, body.rotor_thrust_max
    roll = wrench.torque.x / (FOUR * body.lever)
    pitch = wrench.torque.y / (FOUR * body.lever)
    shrink = minimum(HALF * (highest - lowest) / (abs(roll) + abs(pitch) + TINY), ONE)

    # Roll and pitch move thrust across each diagonal; yaw moves it from one diagonal to the other.
    to_rotor_3, to_rotor_4 = (roll + pitch) * shrink, (roll - pitch) * shrink
    swing_13, swing_24 = abs(to_rotor_3), abs(to_rotor_4)
    swing = maximum(swing_13, swing_24)
    share = clip(wrench.thrust / FOUR, lowest + swing, highest - swing)
    room_above, room_below = highest - share, share - lowest
    yaw = clip(
        wrench.torque.z / (FOUR * body.torque_per_thrust),
        -minimum(room_above - swing_13, room_below - swing_24),
        minimum(room_below - swing_13, room_above - swing_24),
    )
    return Rotors(
        rotor_speed(share - to_rotor_3 - yaw, body),
        rotor_speed(share - to_rotor_4 + yaw, body),
        rotor_speed(share + to_rotor_3 - yaw, body),
        rotor_speed(share + to_rotor_4 + yaw, body),
    )


@law
def rotor_speed(thrust: Scalar, body: Body) -> Scalar:
    return sqrt(maximum(thrust, TINY) / body.thrust_coefficient)
