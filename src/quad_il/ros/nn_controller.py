"""The `nn_controller` node: flies a policy, and takes new checkpoints in flight."""

from typing import Any

from std_msgs.msg import String

from quad_il.control.controllers import PolicyController
from quad_il.control.policy import load_policy
from quad_il.flight.airframe import load_airframe
from quad_il.formats.errors import InputError
from quad_il.ros import qos, topics
from quad_il.ros.controller_node import ControllerNode
from quad_il.ros.node import ERROR
from quad_il.ros.process import run_node
from quad_il.ros.tracking_graphs import PolicySettings


class NnControllerNode(ControllerNode[PolicySettings]):
    name, settings_type, output = "nn_controller", PolicySettings, topics.POLICY_COMMAND

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._airframe = load_airframe(self.settings.airframe) if self.settings.airframe else None
        self._rate = self.settings.rate
        self._loaded = self.create_publisher(
            String, topics.quad(topics.CHECKPOINT_LOADED), qos.LATCHED
        )
        self.create_subscription(
            String, topics.quad(topics.CHECKPOINT), self._on_checkpoint, qos.LATCHED
        )
        if self.settings.policy:
            self._load(self.settings.policy)

    def _on_checkpoint(self, path: String) -> None:
        try:
            self._load(path.data)
        except InputError as error:
            self.report(ERROR, f"Keeping the present policy: {error}")

    def _load(self, name: str) -> None:
        policy = load_policy(name)
        # Unless parameters said so, the first policy tells which vehicle this is.
        self._airframe, self._rate = self._airframe or policy.airframe, self._rate or policy.rate
        policy.check_fits(self._airframe, self._rate)
        if isinstance(self.controller, PolicyController):
            self.controller.take(policy)
            self.fly_with(self.controller)
        else:
            self.fly_with(PolicyController(policy))
            self.answer()
        self._loaded.publish(String(data=name))


NODE = NnControllerNode


def main() -> None:
    run_node(NODE)
