"""A recorded flight is played through live classifier, follower or controller nodes."""

from launch import LaunchDescription

from quad_il.ros.graphs import GRAPHS
from quad_il.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description(GRAPHS["replay"])
