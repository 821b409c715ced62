"""An escort run in its folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from quad_il.escort.machine import State
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.escort.signals import TALLY
from quad_il.escort.simulation import EscortLog
from quad_il.evaluation.escort import escort_metrics, score_flight
from quad_il.formats.run_folder import MOTION_COLUMNS, add_metrics, write_table

DRAWN_FLIGHTS = 3  # as in the thesis's first figure


def save_escort(
    folder: Path, logs: Iterable[EscortLog], settings: EscortSettings, by_policy: bool = False
) -> tuple[dict[str, Any], list[EscortLog]]:
    """Score every flight, and keep the logs of the first and of the first that went wrong.

    Returns the metrics, and the first few flights for drawing.
    """
    scores, first_few = [], []
    has_failure = False
    for number, log in enumerate(logs, start=1):
        scores.append(score := score_flight(log, settings, by_policy))
        if number <= DRAWN_FLIGHTS:
            first_few.append(log)
        went_wrong = score.crash or score.is_left_aloft or score.separation < settings.spacing
        if number == 1:
            write_logs(folder, log)
        elif went_wrong and not has_failure:
            write_logs(folder / f"episode_{number}", log)
        has_failure = has_failure or bool(went_wrong)
    return add_metrics(folder, escort_metrics(scores, settings)), first_few


def write_logs(folder: Path, log: EscortLog) -> None:
    """A CSV file for each drone, with time counted from the first row."""
    folder.mkdir(exist_ok=True)
    for drone, name in enumerate(log.names):
        columns = {"t": log.time - log.time[0]}
        columns |= dict(zip(MOTION_COLUMNS, log.motion[:, drone].T, strict=True))
        if drone == 0:
            columns["phase_true"] = Phase.spell(log.phase_true)
        else:
            columns["phase"] = Phase.spell(log.phase[:, drone - 1])
            columns["state"] = State.spell(log.state[:, drone - 1])
        columns |= dict(zip(("cmd_vx", "cmd_vy", "cmd_vz"), log.command[:, drone].T, strict=True))
        if log.signal_true is not None and log.signal is not None:
            signals = log.signal[:, drone - 1] if drone else log.signal_true
            columns["signal" if drone else "signal_true"] = np.array(log.words)[signals]
        if log.tally is not None and drone == 0:
            columns |= dict(zip(TALLY, log.tally.T, strict=True))
        columns["interventions"] = log.interventions[:, drone]
        write_table(folder / f"{name}.csv", columns)
