"""Our declarations of Crazyswarm2's types must be the same on the wire as its own."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

# Of Crazyswarm2 f6154e2, just after release 1.0.5.
HASHES = {
    "msg/VelocityWorld": "ebebec5ff9c1ef4fb392cb9fbce07379caa34dc6b4644a5b89e20af156eb0211",
    "msg/Status": "ff5d15767a9840ce663a6d80e7e9eb187929cb7e0ce597f9eaead0402c3f44b9",
    "msg/LogDataGeneric": "c384b5eed47a721c171818ebf0619ac2681eb5949b020a344247a16ab02a63e7",
    "srv/AddLogging": "69b5283fff55eb07d186ed646f23e022df1a3785ea29923962e170a5da5415db",
    "srv/Arm": "febf413d9815e02c35f3bf5d5348e79139731cac23475c26c911ef22e768d88a",
    "srv/Land": "4e9791ea19b8d15570029738e86cccc3825f87b6e60854be62d8d38a9875b208",
    "srv/NotifySetpointsStop": "3bc115f23a897d7733ea1f5a99ffb482466dacb693835f854d51ded802503e83",
}


@pytest.mark.parametrize("name", HASHES)
def test_the_type_hash_is_crazyswarm2s(wire_types, name):
    prefix = Path(importlib.import_module("crazyflie_interfaces").__file__).parents[4]
    described = json.loads((prefix / f"share/crazyflie_interfaces/{name}.json").read_text())
    assert described["type_hashes"][0]["hash_string"] == f"RIHS01_{HASHES[name]}"


def test_a_message_crosses_from_a_subprocess_to_this_one(wire_types, ros_domain):
    from crazyflie_interfaces.msg import VelocityWorld

    from ros_tools import probe

    program = """
import rclpy
from crazyflie_interfaces.msg import VelocityWorld
rclpy.init()
node = rclpy.create_node("talker")
publisher = node.create_publisher(VelocityWorld, "/velocity", 1)
node.create_timer(0.05, lambda: publisher.publish(VelocityWorld(yaw_rate=2.5)))
rclpy.spin(node)
"""
    with probe() as watcher, subprocess.Popen([sys.executable, "-c", program]) as talker:
        try:
            heard = watcher.listen(VelocityWorld, "/velocity")
            watcher.until(lambda: heard)
        finally:
            talker.kill()
    assert heard[0].yaw_rate == 2.5
