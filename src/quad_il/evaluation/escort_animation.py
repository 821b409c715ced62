"""An escort flight as a GIF."""

from pathlib import Path

from quad_il.escort.machine import State
from quad_il.escort.settings import Phase
from quad_il.escort.simulation import EscortLog
from quad_il.evaluation.animation import animate_flight
from quad_il.safety.plane import Codes


def animate_escort(path: Path, log: EscortLog) -> None:
    def word(phase: Codes, signal: Codes | None, *place: int) -> str:
        return (
            log.words[signal[place]]
            if signal is not None and signal[place]
            else str(Phase(phase[place]))
        )

    def captions(row: int) -> list[str]:
        states = ", ".join(dict.fromkeys(State.spell(log.state[row])))
        who = "follower: reads" if len(log.names) == 2 else "followers: read"
        return [
            f"leader: {word(log.phase_true, log.signal_true, row)}",
            f"{who} {word(log.phase, log.signal, row, 0)}, state {states}",
        ]

    animate_flight(path, log.time, log.motion[..., :3], captions)
