# Built by `make test` with the ROS wheels, which lack tf2_msgs.
cmake_minimum_required(VERSION 3.21)
project(tf2_msgs)
include(../generate.cmake)
