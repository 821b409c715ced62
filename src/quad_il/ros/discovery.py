"""What a node finds in its ROS domain: the graph's topics, and others that claim its drones."""

from collections.abc import Iterable
from typing import NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.topic_endpoint_info import TopicEndpointInfo

from quad_il.ros import topics

DISCOVERY_TIME = 1.0  # s for DDS to show who else is there


class Found(NamedTuple):
    name: str  # before the node's remappings
    type: str  # such as nav_msgs/msg/Odometry
    publishers: list[TopicEndpointInfo]

    @property
    def is_latched(self) -> bool:
        latched = DurabilityPolicy.TRANSIENT_LOCAL
        return all(each.qos_profile.durability == latched for each in self.publishers)

    def profile(self, depth: int) -> QoSProfile:
        """The strictest that every publisher serves."""
        profile = QoSProfile(depth=depth)
        if self.is_latched:
            profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
        if any(p.qos_profile.reliability != ReliabilityPolicy.RELIABLE for p in self.publishers):
            profile.reliability = ReliabilityPolicy.BEST_EFFORT
        return profile


def find_topics(node: Node, known: set[str]) -> list[Found]:
    """The graph's topics that are not `known`, with or without a publisher so far.

    A topic that the graph has made private is found under its public name, and another graph's
    topic of that name is not.
    """
    found = []
    for actual, (kind, *_) in node.get_topic_names_and_types():
        name = topics.public(actual)
        is_ours = name.startswith(f"{topics.NAMESPACE}/") or name == topics.DIAGNOSTICS
        if is_ours and name not in known and node.resolve_topic_name(name) == actual:
            found.append(Found(name, kind, node.get_publishers_info_by_topic(actual)))
    return found


def find_rival(node: Node, drones: Iterable[str], is_publishing: bool = True) -> str | None:
    """Why `node` must not speak for these drones, if something else publishes their state."""
    for topic in (topics.of(drone, topics.ODOM) for drone in drones):
        if node.count_publishers(topic) > is_publishing:
            return f"something else publishes {topic}. Stop it, or change ROS_DOMAIN_ID"
    return None
