"""The log of a live escort flight, written a tick at a time."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quad_il.escort.machine import State
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.escort.signals import UNKNOWN, Vocabulary
from quad_il.escort.simulation import EscortLog
from quad_il.evaluation.escort import separation, touchdown_speeds
from quad_il.evaluation.escort_report import save_escort, write_logs
from quad_il.flight.references import Array
from quad_il.formats.spool import Spool
from quad_il.safety.orders import Ending

_IN_MEMORY = 8_000_000  # bytes; more than any real flight's log, so no disk can delay one


class Remarks(NamedTuple):
    phase_true: Phase
    phase: list[Phase]  # as each follower read it
    state: list[State]
    interventions: list[int]
    confidence: list[float]
    signals: list[str]  # the leader's true one, and then those that were read
    tally: list[int]


class EscortDiary:
    def __init__(
        self, settings: EscortSettings, by_policy: bool, vocabulary: Vocabulary | None = None
    ) -> None:
        self._settings, self._by_policy = settings, by_policy
        self._words = vocabulary.words if vocabulary else ()
        self._rows: Spool | None = None
        self._count = self._scored = 0

    def add(self, time: float, motion: Array, command: Array, said: Remarks, scored: bool) -> None:
        """A landing that the supervisor or the backend flies is logged, and is not `scored`."""
        motion, command = motion.astype(np.float32), command.astype(np.float32)
        row: tuple[Any, ...] = (float(time), motion, *said[:3], command, *said[3:5])
        if words := self._words:
            true, *read = (words.index(word) if word in words else UNKNOWN for word in said.signals)
            row += true, read, said.tally
        if self._rows is None:
            fields = [("", part.dtype, part.shape) for part in map(np.asarray, row)]
            self._rows = Spool(fields, _IN_MEMORY)
        self._rows.append(np.array(row, self._rows.row))
        self._count += 1
        self._scored = self._count if scored else self._scored

    def save(
        self, folder: Path, ending: Ending | None, impact: Array | None = None
    ) -> dict[str, Any]:
        """Write the logs, scores and figures. Returns the metrics that the caller must add."""
        outcome: dict[str, Any] = {"ending": ending.reason if ending else None}
        if ending and ending.aborted:
            outcome["aborted"] = ending.reason
        if self._rows is None or self._count < 2:
            return outcome
        from quad_il.evaluation.escort_figures import draw_escort  # matplotlib is slow to import

        rows = self._rows.read()
        columns: Any = (rows[name].copy() for name in rows.dtype.names or ())
        whole = replace(EscortLog(*columns), words=self._words)
        impact = touchdown_speeds(whole) if impact is None else impact
        scored = replace(whole.first(max(self._scored, 2)), impact=impact)
        metrics, _ = save_escort(folder, [scored], self._settings, self._by_policy)
        write_logs(folder, whole)
        draw_escort(folder, [whole])
        least = float(separation(whole).min())
        return {"aborted": metrics["aborted"], "min_separation_m": least, **outcome}
