"""A client of a running escort's services, for people who have no `ros2` command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rclpy
from std_srvs.srv import Trigger

from quad_il.formats.errors import InputError
from quad_il.ros import topics
from quad_il.ros.process import start_ros

_PATIENCE = 10.0  # s
_REPEAT_AFTER = 0.5  # s; a first reply is lost if the server has yet to discover this client


@contextmanager
def connected(service: str) -> Iterator[Callable[[], Trigger.Response]]:
    """Find a service, and give a function that calls it."""
    name = f"{topics.NAMESPACE}/{service}"
    absent = InputError(
        f"nothing answers at {name}. Check that the graph runs, with the same ROS_DOMAIN_ID."
    )
    start_ros([])
    node = rclpy.create_node(f"call_{service}", namespace=topics.NAMESPACE)
    client = node.create_client(Trigger, name)

    def trigger() -> Trigger.Response:
        calls = []
        for _ in range(round(_PATIENCE / _REPEAT_AFTER)):
            calls.append(client.call_async(Trigger.Request()))
            rclpy.spin_until_future_complete(node, calls[-1], timeout_sec=_REPEAT_AFTER)
            if answered := [call for call in calls if call.done()]:
                return answered[0].result()
        raise absent

    try:
        if not client.wait_for_service(_PATIENCE):
            raise absent
        yield trigger
    finally:
        node.destroy_node()
        rclpy.shutdown()
