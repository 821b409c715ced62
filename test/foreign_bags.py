"""Bags as other people's tools write them. rosbags serialises, so no code of ours is involved."""

import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)
EPOCH = 1_750_000_000 * 10**9  # ns


def make(kind, *fields):
    package, name = kind.split("/")
    return STORE.types[f"{package}/msg/{name}"](*fields)


def header(time, frame="world"):
    stamp = make("builtin_interfaces/Time", *divmod(EPOCH + round(time * 1e9), 10**9))
    return make("std_msgs/Header", stamp, frame)


def _pose(position, attitude=(0, 0, 0, 1)):
    turn = make("geometry_msgs/Quaternion", *attitude)
    return make("geometry_msgs/Pose", make("geometry_msgs/Point", *position), turn)


def pose(time, position, frame="world"):
    return make("geometry_msgs/PoseStamped", header(time, frame), _pose(position))


def odometry(time, position):
    still = make("geometry_msgs/Twist", *[make("geometry_msgs/Vector3", 0, 0, 0)] * 2)
    place = make("geometry_msgs/PoseWithCovariance", _pose(position), np.zeros(36))
    twist = make("geometry_msgs/TwistWithCovariance", still, np.zeros(36))
    return make("nav_msgs/Odometry", header(time), "base_link", place, twist)


def transforms(time, *links):
    """Each link is a parent, a child, a position and an attitude."""
    stamped = []
    for parent, child, position, attitude in links:
        shift, turn = (
            make("geometry_msgs/Vector3", *position),
            _pose(position, attitude).orientation,
        )
        link = make("geometry_msgs/Transform", shift, turn)
        stamped.append(make("geometry_msgs/TransformStamped", header(time, parent), child, link))
    return make("tf2_msgs/TFMessage", stamped)


def circle(time, radius=1.0):
    """At `radius` m/s, one metre up."""
    return radius * np.cos(time), radius * np.sin(time), 1.0


def write_bag(folder, messages, compression=None, **options):
    """`messages` are each a topic, a time in s and a message."""
    writer, connections = Writer(folder, version=9, **options), {}
    if compression:
        writer.set_compression(*compression)
    with writer:
        for topic, time, message in messages:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            data = STORE.serialize_cdr(message, kind)
            writer.write(connections[topic], EPOCH + round(time * 1e9), data)
    return folder
