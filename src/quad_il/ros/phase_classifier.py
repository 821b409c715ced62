"""The `phase_classifier` node: the leader's phase, from its positions alone."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray

from quad_il.escort.classifier import PhaseClassifier, load_classifier
from quad_il.escort.settings import Phase
from quad_il.ros import messages, topics
from quad_il.ros.escort_graph import ClassifierSettings
from quad_il.ros.process import run_node
from quad_il.ros.ticked import TickedNode
from quad_il.ros.topics import LEADER


class PhaseClassifierNode(TickedNode[ClassifierSettings]):
    name, settings_type = "phase_classifier", ClassifierSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._network, self._formation = (
            load_classifier(self.settings.classifier),
            self.settings.read(),
        )
        self.follow([LEADER])
        self.advertise(DiagnosticArray, LEADER, topics.PHASE)

    def begin(self) -> None:
        self._classifier = PhaseClassifier(self._network, self._formation)
        self._classifier.observe(0.0, self.news[LEADER])

    def act(self, stamp: int) -> dict[tuple[str, str], Any]:
        now = stamp / messages.NANOSECONDS
        for measurement in self.arrived[LEADER][:-1]:
            self._classifier.observe(now, measurement)
        phase, confidence, signal, sureness = (
            part[0] for part in self._classifier.step(now, self.news[LEADER])
        )
        values: dict[str, object] = {"confidence": float(confidence)}
        if words := self._network.words:
            values |= {"signal": words[signal], "signal_confidence": float(sureness)}
        message = messages.word_message(Phase(phase), stamp, LEADER, **values)
        return {(LEADER, topics.PHASE): message}


NODE = PhaseClassifierNode


def main() -> None:
    run_node(NODE)
