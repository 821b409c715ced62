"""The `supervisor` node: every request goes in, and safe commands and modes come out."""

from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from std_srvs.srv import Trigger

from quad_il.ros import messages, topics
from quad_il.ros.escort_graph import SupervisorSettings
from quad_il.ros.node import ERROR, OK
from quad_il.ros.process import run_node
from quad_il.ros.ticked import TickedNode
from quad_il.ros.topics import LEADER
from quad_il.safety.orders import Ending, Status
from quad_il.safety.stage import Authority
from quad_il.safety.supervisor import Situation, Supervisor


class SupervisorNode(TickedNode[SupervisorSettings]):
    name, settings_type = "supervisor", SupervisorSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._limits = self.settings.read()
        self._names = self._limits.names
        self._heartbeats = {f"{drone} node": (drone, topics.REQUEST) for drone in self._names}
        if self.settings.classified:
            self._heartbeats["phase classifier"] = LEADER, topics.PHASE
        self.follow(self._names)
        self.expect(DiagnosticArray, LEADER, topics.STATE)
        for drone, topic in self._heartbeats.values():
            self.expect(TwistStamped if topic == topics.REQUEST else DiagnosticArray, drone, topic)
        for drone in self._names:
            self.advertise(TwistStamped, drone, topics.VELOCITY_COMMAND)
            self.advertise(DiagnosticArray, drone, topics.MODE)
        self.create_service(Trigger, topics.START, self._on_start)
        self.create_service(Trigger, topics.LAND, self._on_land)

    def begin(self) -> None:
        marks = self.settings.mark_array
        self._supervisor = Supervisor(self._limits, self._names, marks, self.settings.autostart)

    def act(self, stamp: int) -> dict[tuple[str, str], Any]:
        was_ending = self._supervisor.ending
        decision = self._supervisor.step(stamp / messages.NANOSECONDS, self._situation())
        modes, velocity, ending = decision.orders
        if ending and not was_ending and self.status is not Status.LANDING:
            self.report(ERROR if ending.aborted else OK, f"The mission ends: {ending.reason}.")
        outputs: dict[tuple[str, str], Any] = {}
        for index, drone in enumerate(self._names):
            outputs[drone, topics.MODE] = messages.word_message(
                modes[index].value,
                stamp,
                drone,
                interventions=decision.interventions[index],
                **(ending._asdict() if ending else {}),
            )
            outputs[drone, topics.VELOCITY_COMMAND] = messages.velocity_message(
                velocity[index], decision.yaw_rate[index], stamp
            )
        return outputs

    def _situation(self) -> Situation:
        requests = [self.latest(drone, topics.REQUEST) for drone in self._names]
        twists = [request.twist if request else Twist() for request in requests]
        beats = {node: self.latest(*place) for node, place in self._heartbeats.items()}
        state = self.latest(LEADER, topics.STATE)
        words = [self.statuses.get(drone) for drone in self._names]
        is_played = [word is not None and word.values.get("played") == "True" for word in words]
        return Situation(
            status=self.status if self.statuses else Status.PREPARING,
            news=self.news_of(self._names),
            velocity=np.array([messages.read_vector(twist.linear) for twist in twists]),
            yaw_rate=np.array([twist.angular.z for twist in twists]),
            heard={
                node: beat and messages.read_time(beat.header.stamp) for node, beat in beats.items()
            },
            leader_finished=state is not None and messages.read_word(state).text == "finished",
            authority=np.where(is_played, Authority.PLAYED, Authority.COMMANDED),
        )

    def _on_start(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        obstacle = self._supervisor.start()
        reply.success, reply.message = obstacle is None, obstacle or "taking off"
        return reply

    def _on_land(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        self._supervisor.end(Ending("landed on request", aborted=False))
        reply.success, reply.message = True, "landing"
        return reply


NODE = SupervisorNode


def main() -> None:
    run_node(NODE)
