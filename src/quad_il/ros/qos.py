"""Quality of service, by the kind of topic."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

RELIABLE = QoSProfile(depth=100)
"""Every publisher of a stream, since a reliable publisher serves both kinds of subscriber."""

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_FRESHEST = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)


def stream(lockstep: bool) -> QoSProfile:
    """A subscriber of a stream: in lock-step no message may be lost, and otherwise none be late."""
    return RELIABLE if lockstep else _FRESHEST
