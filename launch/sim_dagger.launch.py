"""A drone flies while a network learns from the expert; then the network flies alone."""

from launch import LaunchDescription

from quad_il.ros.graphs import GRAPHS
from quad_il.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description(GRAPHS["sim_dagger"])
