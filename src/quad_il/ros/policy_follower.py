"""The `policy_follower` node: the two-headed PPO policy, which reads the phase by itself."""

from typing import Any

from quad_il.escort.follower import FollowerStep
from quad_il.escort.policy_follower import PolicyFollower, load_follower
from quad_il.flight.telemetry import Measurement
from quad_il.ros.escort_graph import PolicyFollowerSettings
from quad_il.ros.follower_node import FollowerNode
from quad_il.ros.process import run_node


class PolicyFollowerNode(FollowerNode[PolicyFollowerSettings]):
    name, settings_type = "policy_follower", PolicyFollowerSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._policy = load_follower(self.settings.policy)
        self._formation = self._policy.formation(self.settings.read())
        self.connect(self._formation.names, self.settings.drone)

    def begin(self) -> None:
        member = self._team.index(self._drone)
        self._follower = PolicyFollower(self._policy, self._formation, member=member)

    def decide(self, now: float, leader: Measurement, team: Measurement) -> FollowerStep:
        return self._follower.step(now, leader, team)


NODE = PolicyFollowerNode


def main() -> None:
    run_node(NODE)
