"""Records to and from standard messages. Times are integer nanoseconds.

The writers fill a message that the node keeps, because building one costs more than a step.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Transform, Twist, TwistStamped, WrenchStamped
from nav_msgs.msg import Odometry
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

from quad_il.flight.geometry import ORIGIN, Quat, Vec3, euler_angles, to_body, to_world
from quad_il.flight.references import Setpoint, extrapolate
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation
from quad_il.flight.telemetry import Measurement

WORLD = "world"
NANOSECONDS = 1_000_000_000

_POINT_SPACING = 20_000_000  # ns


def read_stamp(stamp: Time | Duration) -> int:
    return stamp.sec * NANOSECONDS + stamp.nanosec


def read_time(stamp: Time) -> float:
    return read_stamp(stamp) / NANOSECONDS


def write_stamp(stamp: Time | Duration, time: int) -> None:
    stamp.sec, stamp.nanosec = divmod(time, NANOSECONDS)


def read_vector(field: Any) -> Vec3:
    return Vec3(field.x, field.y, field.z)


def write_vector(field: Any, vector: Vec3) -> None:
    field.x, field.y, field.z = map(float, vector)


def _read_quaternion(field: Any) -> Quat:
    return Quat(field.x, field.y, field.z, field.w)


def new_odometry(drone: str) -> Odometry:
    message = Odometry(child_frame_id=drone)
    message.header.frame_id = WORLD
    return message


def write_odometry(message: Odometry, motion: Observation, time: int) -> Odometry:
    """The twist is in the child frame, as nav_msgs prescribes."""
    write_stamp(message.header.stamp, time)
    pose, twist = message.pose.pose, message.twist.twist
    write_vector(pose.position, motion.position)
    turn = pose.orientation
    turn.x, turn.y, turn.z, turn.w = map(float, motion.attitude)
    write_vector(twist.linear, to_body(motion.attitude, motion.velocity))
    write_vector(twist.angular, motion.rates)
    return message


def read_odometry(message: Odometry) -> Observation:
    pose, twist = message.pose.pose, message.twist.twist
    attitude = _read_quaternion(pose.orientation)
    velocity = to_world(attitude, read_vector(twist.linear))
    return Observation(read_vector(pose.position), velocity, attitude, read_vector(twist.angular))


def read_measurement(message: Odometry) -> Measurement:
    pose = message.pose.pose
    yaw = euler_angles(_read_quaternion(pose.orientation))[2]
    time = read_time(message.header.stamp)
    return Measurement(time, read_vector(pose.position), math.atan2(yaw.sin, yaw.cos))


def new_reference(drone: str, jerk_and_snap: bool = False) -> MultiDOFJointTrajectory:
    """The message has no field for jerk or snap. Two more points, just ahead, carry them."""
    points = [
        MultiDOFJointTrajectoryPoint(
            transforms=[Transform()], velocities=[Twist()], accelerations=[Twist()]
        )
        for _ in range(3 if jerk_and_snap else 1)
    ]
    for index, point in enumerate(points):
        write_stamp(point.time_from_start, index * _POINT_SPACING)
    message = MultiDOFJointTrajectory(joint_names=[drone], points=points)
    message.header.frame_id = WORLD
    return message


def write_reference(
    message: MultiDOFJointTrajectory, target: Setpoint, time: int
) -> MultiDOFJointTrajectory:
    write_stamp(message.header.stamp, time)
    for index, point in enumerate(message.points):
        # In float64, or rounding would swamp the differences between the points.
        ahead = np.float64(index * _POINT_SPACING / NANOSECONDS)
        then = extrapolate(target, ahead) if index else target
        write_vector(point.transforms[0].translation, then.position)
        rotation = point.transforms[0].rotation
        rotation.z, rotation.w = math.sin(then.yaw / 2), math.cos(then.yaw / 2)
        write_vector(point.velocities[0].linear, then.velocity)
        point.velocities[0].angular.z = float(then.yaw_rate)
        write_vector(point.accelerations[0].linear, then.acceleration)
    return message


def read_reference(message: MultiDOFJointTrajectory) -> Setpoint | None:
    """The first point, if there is one. Its velocity and acceleration are optional."""
    if not message.points or not message.points[0].transforms:
        return None
    point = message.points[0]
    yaw = euler_angles(_read_quaternion(point.transforms[0].rotation))[2]
    jerk, snap = _read_jerk_and_snap(message.points[:3])
    return Setpoint(
        read_vector(point.transforms[0].translation),
        read_vector(point.velocities[0].linear) if point.velocities else ORIGIN,
        read_vector(point.accelerations[0].linear) if point.accelerations else ORIGIN,
        jerk,
        snap,
        yaw=math.atan2(yaw.sin, yaw.cos),
        yaw_rate=point.velocities[0].angular.z if point.velocities else 0.0,
    )


def _read_jerk_and_snap(points: list[MultiDOFJointTrajectoryPoint]) -> tuple[Vec3, Vec3]:
    """From the parabola through three accelerations; zero if there are not three."""
    if len(points) < 3 or not all(point.accelerations for point in points):
        return ORIGIN, ORIGIN
    t0, t1, t2 = (read_stamp(point.time_from_start) / NANOSECONDS for point in points)
    if not t0 < t1 < t2:
        return ORIGIN, ORIGIN
    a0, a1, a2 = (read_vector(point.accelerations[0].linear) for point in points)
    early, late = (a1 - a0) * (1 / (t1 - t0)), (a2 - a1) * (1 / (t2 - t1))
    snap = (late - early) * (2 / (t2 - t0))
    return early - snap * ((t1 - t0) / 2), snap


def new_wrench(drone: str) -> WrenchStamped:
    message = WrenchStamped()
    message.header.frame_id = drone
    return message


def write_wrench(message: WrenchStamped, command: Wrench, time: int) -> WrenchStamped:
    write_stamp(message.header.stamp, time)
    message.wrench.force.z = float(command.thrust)
    write_vector(message.wrench.torque, command.torque)
    return message


def read_wrench(message: WrenchStamped) -> Wrench | None:
    """None if it holds a NaN or an infinity: such a command counts as silence."""
    thrust, torque = message.wrench.force.z, read_vector(message.wrench.torque)
    return Wrench(thrust, torque) if math.isfinite(thrust + sum(torque)) else None


def velocity_message(velocity: Any, yaw_rate: float, time: int) -> TwistStamped:
    message = TwistStamped()
    message.header.frame_id = WORLD
    write_stamp(message.header.stamp, time)
    write_vector(message.twist.linear, velocity)
    message.twist.angular.z = float(yaw_rate)
    return message


class Word(NamedTuple):
    """A phase, state, mode or status. It travels as a DiagnosticArray, for that has a stamp."""

    text: str
    values: dict[str, str]


def word_message(word: object, time: int, name: str, **values: object) -> DiagnosticArray:
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    message = DiagnosticArray(status=[DiagnosticStatus(name=name, message=str(word), values=pairs)])
    write_stamp(message.header.stamp, time)
    return message


def read_word(message: DiagnosticArray) -> Word:
    if not message.status:
        return Word("", {})
    status = message.status[0]
    return Word(status.message, {pair.key: pair.value for pair in status.values})
