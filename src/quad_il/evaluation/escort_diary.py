"""The log of a live escort flight, written a tick at a time."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quad_il.escort.machine import State
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.escort.simulation import EscortLog
from quad_il.evaluation.escort_report import save_escort, write_logs
from quad_il.flight.references import Array
from quad_il.safety.orders import Ending


class Remarks(NamedTuple):
    phase_true: Phase
    phase: Phase  # as the follower read it
    state: State
    confidence: float
    interventions: list[int]


class EscortDiary:
    def __init__(self, settings: EscortSettings, by_policy: bool) -> None:
        self._settings, self._by_policy = settings, by_policy
        self._rows: list[tuple[Any, ...]] = []
        self._scored = 0

    def add(self, time: float, motion: Array, command: Array, said: Remarks, scored: bool) -> None:
        """A landing that the supervisor or the backend flies is logged, and is not `scored`."""
        phase, state, confidence = [said.phase], [said.state], [said.confidence]
        motion, command = motion.astype(np.float32), command.astype(np.float32)
        row = time, motion, said.phase_true, phase, state, command, said.interventions, confidence
        self._rows.append(row)
        self._scored = len(self._rows) if scored else self._scored

    def save(
        self, folder: Path, ending: Ending | None, impact: Array | None = None
    ) -> dict[str, Any]:
        """Write the logs, scores and figures. Returns the metrics that the caller must add."""
        outcome: dict[str, Any] = {"ending": ending.reason if ending else None}
        if ending and ending.aborted:
            outcome["aborted"] = ending.reason
        if len(self._rows) < 2:
            return outcome
        from quad_il.evaluation.escort_figures import draw_escort  # matplotlib is slow to import

        whole = EscortLog(*map(np.array, zip(*self._rows, strict=True)))
        part = {field.name: getattr(whole, field.name) for field in fields(whole)[:-1]}
        scored = replace(
            whole, impact=impact, **{k: v[: max(self._scored, 2)] for k, v in part.items()}
        )
        metrics, _ = save_escort(folder, [scored], self._settings, self._by_policy)
        write_logs(folder, whole)
        draw_escort(folder, [whole])
        apart = np.linalg.norm(whole.motion[:, 0, :2] - whole.motion[:, 1, :2], axis=1)
        return {"aborted": metrics["aborted"], "min_separation_m": float(apart.min()), **outcome}
