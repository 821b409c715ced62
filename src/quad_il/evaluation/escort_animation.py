"""An escort flight as a GIF."""

from pathlib import Path

from quad_il.escort.machine import State
from quad_il.escort.settings import Phase
from quad_il.escort.simulation import EscortLog
from quad_il.evaluation.animation import animate_flight


def animate_escort(path: Path, log: EscortLog) -> None:
    def captions(row: int) -> list[str]:
        followers = zip(log.names[1:], log.phase[row], log.state[row], strict=True)
        return [
            f"leader: {Phase(log.phase_true[row])!s}",
            *(f"{name}: reads {Phase(read)!s}, state {State(s)!s}" for name, read, s in followers),
        ]

    animate_flight(path, log.time, log.motion[..., :3], captions)
