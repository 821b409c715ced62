"""One simulated drone follows a reference under the expert or a policy."""

from launch import LaunchDescription

from quad_il.ros.graphs import GRAPHS
from quad_il.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description(GRAPHS["sim_track"])
