"""The escort on real Crazyflies, through Crazyswarm2 or cflib."""

from launch import LaunchDescription

from quad_il.ros.graphs import GRAPHS
from quad_il.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description(GRAPHS["escort_real"])
