"""Quadrotor controllers learned by imitation, in simulation and over ROS 2."""
