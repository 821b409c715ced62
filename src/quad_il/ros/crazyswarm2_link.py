"""The `Link` to one Crazyflie through a Crazyswarm2 server, the C++ one or the cflib one.

It keeps to what the two agree on: a custom log topic in place of `odom`, world velocities with no
yaw rate, and each drone's own services. A reply from those proves nothing; telemetry does.
"""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from crazyflie_interfaces.msg import LogDataGeneric, VelocityWorld
from crazyflie_interfaces.srv import AddLogging, Arm, Land, NotifySetpointsStop
from rcl_interfaces.srv import SetParameters
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import Empty

from quad_il.flight.geometry import Vec3, from_euler
from quad_il.hardware.outbox import Command, Commands, Order, Outbox
from quad_il.ros import messages
from quad_il.safety.link import TELEMETRY_RATE, LinkError, LinkState, SupervisorBits, Telemetry

SERVER = "crazyflie_server"
LOG_TOPIC = "quad_il_state"
# 26 bytes, which fill one packet. The packed quaternion would not survive the topic's float32.
LOG_VARIABLES = (
    *(f"stateEstimate.{axis}" for axis in "xyz"),
    *(f"stateEstimateZ.v{axis}" for axis in "xyz"),
    "stabilizer.yaw",
    "supervisor.info",
    "pm.vbatMV",
)
_SET_UP_TIME = 0.5  # s; the cflib server starts to log before it takes parameters
_WRITE_PATIENCE = 5.0  # s
_OUTSTANDING_CALLS = 5  # to one service; a stalled server must not work off a backlog later


class Crazyswarm2Link(Commands):
    """Call `poll` often, from the node's own thread. Only the parameters in `ours` are written:
    the server has set the others from the fleet file."""

    decks = None  # the servers read no parameter values
    blocked_for = 0.0

    def __init__(
        self, node: Node, name: str, clock: Callable[[], float], ours: Mapping[str, float]
    ) -> None:
        self.name = name
        self.state, self.problem = LinkState.CONNECTING, ""
        self.telemetry: Telemetry | None = None
        self._clock, self._ours = clock, ours
        self._outbox = Outbox(name)
        self._first_heard = math.inf
        self._is_closing = False
        self._write: tuple[Future[None], Any, float] | None = None
        self._calls: dict[str, list[Any]] = {}
        self._velocity = node.create_publisher(VelocityWorld, f"/{name}/cmd_velocity_world", 1)
        services = {
            "arm": Arm,
            "land": Land,
            "notify_setpoints_stop": NotifySetpointsStop,
            "emergency": Empty,
        }
        self._clients = {
            service: node.create_client(kind, f"/{name}/{service}")
            for service, kind in services.items()
        }
        self._parameters = node.create_client(SetParameters, f"/{SERVER}/set_parameters")
        self._logging = node.create_client(AddLogging, f"/{name}/add_logging")
        self._has_asked_to_log = False
        node.create_subscription(LogDataGeneric, f"/{name}/{LOG_TOPIC}", self._on_log, 10)

    @property
    def is_served(self) -> bool:
        """Whether the server is connected to this drone."""
        return all(client.service_is_ready() for client in self._clients.values())

    def ask_to_log(self) -> None:
        """For a server that was started without our topic. Only the cflib one offers this."""
        if (
            self.telemetry is None
            and not self._has_asked_to_log
            and self._logging.service_is_ready()
        ):
            self._has_asked_to_log = True
            request = AddLogging.Request(
                topic_name=LOG_TOPIC, frequency=TELEMETRY_RATE, vars=LOG_VARIABLES
            )
            self._logging.call_async(request)

    def fail(self, problem: str) -> None:
        if self.state in (LinkState.CONNECTING, LinkState.UP):
            self.state, self.problem = LinkState.FAILED, f"{self.name}: {problem}"

    def write_parameters(self, values: Mapping[str, float]) -> Future[None]:
        parameters = [
            Parameter(f"{self.name}.params.{name}", value=value).to_parameter_msg()
            for name, value in values.items()
            if name in self._ours
        ]
        call = self._parameters.call_async(SetParameters.Request(parameters=parameters))
        self._write = Future(), call, self._clock() + _WRITE_PATIENCE
        return self._write[0]

    def close(self) -> None:
        self._is_closing = True
        self._outbox.part(self.telemetry, self._clock())
        self.poll()

    def poll(self) -> None:
        now = self._clock()
        is_heard = self.state is LinkState.CONNECTING and now > self._first_heard + _SET_UP_TIME
        if (
            is_heard
            and self.is_served
            and self._velocity.get_subscription_count()
            and self._parameters.service_is_ready()
        ):
            self.state = LinkState.UP
        while self.state is LinkState.UP and (command := self._outbox.take(self.telemetry, now)):
            self._send(command)
        if self._is_closing and (self._outbox.idle or self.state is not LinkState.UP):
            self.state = LinkState.CLOSED
        if self._write:
            self._check_write(*self._write)

    def _put(self, command: Command) -> None:
        if self.state is LinkState.UP:
            self._outbox.put(command, self._clock())
            self.poll()

    def _send(self, command: Command) -> None:
        order, arguments = command
        if order is Order.VELOCITY:
            message = VelocityWorld()
            messages.write_vector(message.vel, Vec3(*arguments))
            self._velocity.publish(message)
        elif order is Order.ARM:
            self._call("arm", Arm.Request(arm=arguments[0]))
        elif order is Order.EMERGENCY_STOP:
            self._call("emergency", Empty.Request())
        elif order is Order.NOTIFY_STOP:
            # There is no stop setpoint here. After the notice, the idle planner stops the motors.
            self._call("notify_setpoints_stop", NotifySetpointsStop.Request())
        elif order is Order.LAND:
            # The plan goes first and waits for the notice, so that the motors never pause.
            height, duration = float(arguments[0]), Duration(seconds=arguments[1]).to_msg()
            self._call("land", Land.Request(height=height, duration=duration))
            self._call("notify_setpoints_stop", NotifySetpointsStop.Request())

    def _call(self, service: str, request: Any) -> None:
        calls = self._calls[service] = [
            call for call in self._calls.get(service, []) if not call.done()
        ]
        if len(calls) < _OUTSTANDING_CALLS:
            calls.append(self._clients[service].call_async(request))

    def _check_write(self, result: Future[None], call: Any, deadline: float) -> None:
        if call.done() and all(reply.successful for reply in call.result().results):
            result.set_result(None)
        elif call.done() or self._clock() > deadline:
            result.set_exception(
                LinkError(
                    f"{self.name}: the server did not set its parameters. Update its firmware, "
                    "and see the server's output."
                )
            )
        if result.done():
            self._write = None

    def _on_log(self, message: LogDataGeneric) -> None:
        if len(message.values) != len(LOG_VARIABLES) or not math.isfinite(sum(message.values)):
            return
        x, y, z, vx, vy, vz, yaw, bits, millivolts = message.values
        now = self._clock()
        self._first_heard = min(self._first_heard, now)
        self.telemetry = Telemetry(
            received=now,
            onboard=message.timestamp / 1000,
            position=Vec3(x, y, z),
            velocity=Vec3(vx, vy, vz) * 0.001,
            attitude=from_euler(0.0, 0.0, math.radians(yaw)),
            supervisor=SupervisorBits(int(bits)),
            battery=millivolts / 1000,
        )
