# Built by `make test` with the ROS wheels, which lack Crazyswarm2's interface package.
cmake_minimum_required(VERSION 3.21)
project(crazyflie_interfaces)
include(generate.cmake)
