"""A stand-in for Crazyswarm2's server: its topics and services, over real cflib.

Usage: python bridge_server.py FLEET cpp|cflib

As `cpp`, it logs the custom topics of the fleet file and nothing else. As `cflib`, it also offers
`add_logging`. Like the real ones, it replies to a service at once and confirms nothing.
"""

import sys
from functools import partial
from pathlib import Path

import cflib.crtp
import rclpy
from cflib.crazyflie import Crazyflie
from cflib.crazyflie.log import LogConfig
from cflib.crazyflie.syncCrazyflie import SyncCrazyflie
from crazyflie_interfaces.msg import LogDataGeneric, VelocityWorld
from crazyflie_interfaces.srv import AddLogging, Arm, Land, NotifySetpointsStop
from rcl_interfaces.msg import SetParametersResult
from rclpy.duration import Duration
from std_srvs.srv import Empty

from quad_il.formats.fleet import load_fleet
from quad_il.ros.process import start_ros


def serve(node, robot, cf, kind):
    def log(topic, frequency, variables):
        publisher = node.create_publisher(LogDataGeneric, f"/{robot.name}/{topic}", 10)
        block = LogConfig(topic, 1000 / frequency)
        for variable in variables:
            block.add_variable(variable)
        block.data_received_cb.add_callback(
            lambda time, values, _: publisher.publish(
                LogDataGeneric(timestamp=time, values=map(float, values.values()))
            )
        )
        cf.log.add_config(block)
        block.start()

    def land(request):
        seconds = Duration.from_msg(request.duration).nanoseconds / 1e9
        cf.high_level_commander.land(request.height, seconds)

    def answer(action, request, reply):
        action(request)
        return reply

    def fly(command):
        velocity = command.vel.x, command.vel.y, command.vel.z
        assert command.yaw_rate == 0, "the real servers disagree on its sign"
        cf.commander.send_velocity_world_setpoint(*velocity, 0)

    services = {
        "arm": (Arm, lambda request: cf.supervisor.send_arming_request(request.arm)),
        "land": (Land, land),
        "notify_setpoints_stop": (
            NotifySetpointsStop,
            lambda _: cf.commander.send_notify_setpoint_stop(),
        ),
        "emergency": (Empty, lambda _: cf.supervisor.send_emergency_stop()),
    }
    if kind == "cflib":
        services["add_logging"] = AddLogging, lambda r: log(r.topic_name, r.frequency, r.vars)
    for name, (interface, action) in services.items():
        node.create_service(interface, f"/{robot.name}/{name}", partial(answer, action))
    node.create_subscription(VelocityWorld, f"/{robot.name}/cmd_velocity_world", fly, 10)
    for topic, wanted in robot.settings["firmware_logging"].get("custom_topics", {}).items():
        log(topic, wanted["frequency"], wanted["vars"])


def main(fleet, kind):
    cflib.crtp.init_drivers()
    start_ros([])
    node = rclpy.create_node("crazyflie_server", allow_undeclared_parameters=True)
    drones = {}
    for robot in load_fleet(Path(fleet)).robots.values():
        link = SyncCrazyflie(robot.uri, Crazyflie(rw_cache=f"{fleet}.cache"))
        link.open_link()
        link.wait_for_params()
        drones[robot.name] = link.cf
        serve(node, robot, link.cf, kind)

    def set_parameters(parameters):
        for parameter in parameters:
            drone, _, name = parameter.name.partition(".params.")
            drones[drone].param.set_value(name, parameter.value)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(set_parameters)
    print("serving", flush=True)
    rclpy.spin(node)


if __name__ == "__main__":
    main(*sys.argv[1:])
