"""Vectors and rotations. Frames follow REP-103: world z is up, body x forward and y left."""

from __future__ import annotations

from typing import NamedTuple

from quad_il.compute.compiling import algebra, law
from quad_il.compute.elementwise import (
    HALF,
    ONE,
    TINY,
    TWO,
    ZERO,
    Scalar,
    clip,
    minimum,
    sin_cos,
    sqrt,
)


@algebra
class Vec3(NamedTuple):
    """Supports `a + b`, `a - b` and `a * scalar`, with the vector on the left."""

    x: Scalar
    y: Scalar
    z: Scalar

    def __add__(self, other: Vec3) -> Vec3:  # type: ignore[override]
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Vec3) -> Vec3:
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: Scalar) -> Vec3:
        return Vec3(self.x * factor, self.y * factor, self.z * factor)


@algebra
class Quat(NamedTuple):
    """The rotation from the body frame to the world frame, scalar last."""

    x: Scalar
    y: Scalar
    z: Scalar
    w: Scalar

    def __add__(self, other: Quat) -> Quat:  # type: ignore[override]
        return Quat(self.x + other.x, self.y + other.y, self.z + other.z, self.w + other.w)

    def __mul__(self, factor: Scalar) -> Quat:
        return Quat(self.x * factor, self.y * factor, self.z * factor, self.w * factor)


class Angle(NamedTuple):
    """An angle as its sine and cosine, which do not jump at ±180°."""

    sin: Scalar
    cos: Scalar


ORIGIN = Vec3(ZERO, ZERO, ZERO)


@law
def dot(a: Vec3, b: Vec3) -> Scalar:
    return a.x * b.x + a.y * b.y + a.z * b.z


@law
def cross(a: Vec3, b: Vec3) -> Vec3:
    return Vec3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@law
def times(a: Vec3, b: Vec3) -> Vec3:
    """The product axis by axis, as with a diagonal matrix."""
    return Vec3(a.x * b.x, a.y * b.y, a.z * b.z)


@law
def over(a: Vec3, b: Vec3) -> Vec3:
    """The quotient axis by axis."""
    return Vec3(a.x / b.x, a.y / b.y, a.z / b.z)


@law
def norm(vector: Vec3) -> Scalar:
    """The length, never quite zero, so that it can divide and has a gradient."""
    return sqrt(dot(vector, vector) + TINY)


@law
def clip_axes(vector: Vec3, limit: Vec3) -> Vec3:
    return Vec3(
        clip(vector.x, -limit.x, limit.x),
        clip(vector.y, -limit.y, limit.y),
        clip(vector.z, -limit.z, limit.z),
    )


@law
def clip_cylinder(vector: Vec3, horizontal: Scalar, vertical: Scalar) -> Vec3:
    """Limit the horizontal part, keeping its direction, and the vertical part on its own."""
    shrink = minimum(horizontal / sqrt(vector.x * vector.x + vector.y * vector.y + TINY), ONE)
    return Vec3(vector.x * shrink, vector.y * shrink, clip(vector.z, -vertical, vertical))


@law
def normalised(q: Quat) -> Quat:
    return q * (ONE / sqrt(q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w + TINY))


@law
def to_world(attitude: Quat, vector: Vec3) -> Vec3:
    axis = Vec3(attitude.x, attitude.y, attitude.z)
    swing = cross(axis, vector) * TWO
    return vector + swing * attitude.w + cross(axis, swing)


@law
def to_body(attitude: Quat, vector: Vec3) -> Vec3:
    return to_world(Quat(attitude.x, attitude.y, attitude.z, -attitude.w), vector)


@law
def thrust_axis(q: Quat) -> Vec3:
    """Body z in the world frame: R e₃."""
    return Vec3(
        TWO * (q.x * q.z + q.w * q.y),
        TWO * (q.y * q.z - q.w * q.x),
        ONE - TWO * (q.x * q.x + q.y * q.y),
    )


@law
def attitude_rate(q: Quat, rates: Vec3) -> Quat:
    """dq/dt = ½ q ⊗ ω, for body rates ω."""
    half = rates * HALF
    return Quat(
        q.w * half.x + q.y * half.z - q.z * half.y,
        q.w * half.y + q.z * half.x - q.x * half.z,
        q.w * half.z + q.x * half.y - q.y * half.x,
        -(q.x * half.x + q.y * half.y + q.z * half.z),
    )


@law
def angle(radians: Scalar) -> Angle:
    sin, cos = sin_cos(radians)
    return Angle(sin, cos)


@law
def angle_between(start: Angle, end: Angle) -> Angle:
    return Angle(
        end.sin * start.cos - end.cos * start.sin, end.cos * start.cos + end.sin * start.sin
    )


@law
def euler_angles(q: Quat) -> tuple[Angle, Angle, Angle]:
    """Roll, pitch and yaw, with R = Rz(yaw) Ry(pitch) Rx(roll)."""
    # Body x in the world frame gives yaw and pitch; world z in the body frame gives roll.
    nose_x, nose_y = ONE - TWO * (q.y * q.y + q.z * q.z), TWO * (q.x * q.y + q.w * q.z)
    up_y, up_z = TWO * (q.y * q.z + q.w * q.x), ONE - TWO * (q.x * q.x + q.y * q.y)
    cos_pitch = sqrt(nose_x * nose_x + nose_y * nose_y + TINY)
    return (
        Angle(up_y / cos_pitch, up_z / cos_pitch),
        Angle(TWO * (q.w * q.y - q.x * q.z), cos_pitch),
        Angle(nose_y / cos_pitch, nose_x / cos_pitch),
    )


@law
def from_euler(roll: Scalar, pitch: Scalar, yaw: Scalar) -> Quat:
    """The inverse of `euler_angles`, from radians."""
    r, p, y = angle(HALF * roll), angle(HALF * pitch), angle(HALF * yaw)
    return Quat(
        r.sin * p.cos * y.cos - r.cos * p.sin * y.sin,
        r.cos * p.sin * y.cos + r.sin * p.cos * y.sin,
        r.cos * p.cos * y.sin - r.sin * p.sin * y.cos,
        r.cos * p.cos * y.cos + r.sin * p.sin * y.sin,
    )


@law
def to_heading(yaw: Angle, vector: Vec3) -> Vec3:
    """A world vector in the heading frame: level, with x where the nose points."""
    return Vec3(
        yaw.cos * vector.x + yaw.sin * vector.y, yaw.cos * vector.y - yaw.sin * vector.x, vector.z
    )
