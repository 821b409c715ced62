"""How a simulation keeps from outrunning its recorder, without ever depending on it."""

import time
from collections.abc import Callable

from std_msgs.msg import Header

from quad_il.ros import messages, qos, topics
from quad_il.ros.node import WARN, Node

_LEAD = 20  # steps, well within what DDS keeps for a slow subscriber
_PATIENCE = 5.0  # s
_FIRST_PATIENCE = 30.0  # s


class Receipts:
    """The recorder tells how far it has heard the clock. One that stays behind is left behind."""

    def __init__(self, node: Node, rate: float, on_receipt: Callable[[], None]) -> None:
        self._node, self._on_receipt = node, on_receipt
        self._lead = _LEAD * messages.NANOSECONDS / rate
        self._heard: int | None = None
        self._waiting_since: float | None = None
        self._has_given_up = False
        node.create_subscription(Header, topics.RECEIPT, self._on_message, qos.RELIABLE)

    def are_behind(self, stamp: int) -> bool:
        """Whether to wait before flying the step of `stamp`."""
        if self._has_given_up or (self._heard is not None and stamp - self._heard < self._lead):
            self._waiting_since = None
            return False
        self._waiting_since = self._waiting_since or time.monotonic()
        patience = _FIRST_PATIENCE if self._heard is None else _PATIENCE
        if time.monotonic() - self._waiting_since > patience:
            self._has_given_up = True
            self._node.report(WARN, "The recorder does not keep up. The run goes on without it.")
        return not self._has_given_up

    def _on_message(self, receipt: Header) -> None:
        self._heard = messages.read_stamp(receipt.stamp)
        if self._waiting_since:
            self._on_receipt()
