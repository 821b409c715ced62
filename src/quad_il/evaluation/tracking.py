"""The metrics of a tracking flight."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quad_il.compute.records import to_array
from quad_il.control.rollout import Flights
from quad_il.flight.airframe import Airframe
from quad_il.flight.crashes import Crash

SETTLING_SHARE = 0.25  # the paper scores its 50 s flight from 12.5 s


def position_error(flights: Flights) -> NDArray[np.float64]:
    """(rows, drones) m."""
    error = to_array(flights.samples.target - flights.samples.state.position)
    return np.linalg.norm(error.astype(np.float64), axis=-1)


def rms(values: NDArray[Any]) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64)))) if values.size else math.nan


def imitation_error(commands: NDArray[Any], labels: NDArray[Any]) -> float:
    """The paper's F: the mean of the RMSEs of thrust (N) and the three torques (N·m)."""
    return float(np.mean([rms(channel) for channel in np.moveaxis(commands - labels, -1, 0)]))


def tracking_metrics(flights: Flights, airframe: Airframe | None) -> dict[str, Any]:
    """Scores over all drones, each up to its crash. Settled ones leave out the first quarter."""
    flown = flights.in_flight
    start, end = flights.time[0], flights.time[-1]
    step = (end - start) / max(len(flights.time) - 1, 1)
    settling = min(SETTLING_SHARE * (end + step - start), end - start)
    settled = flown & (flights.time[:, None] >= start + settling - step / 2)
    if not settled.any():
        settled = flown
    error = position_error(flights)
    commands, labels = to_array(flights.samples.command), to_array(flights.samples.label)
    labelled = settled & np.isfinite(labels).all(axis=-1)  # a live expert can fall silent
    hover = np.array([airframe.weight if airframe else math.nan, 0, 0, 0])
    crashes = flights.crash[flights.crash != Crash.NONE]
    return {
        "duration_s": round(float(end + step - start), 6),
        "crashed": len(crashes) > 0,
        "crash": str(Crash(crashes[0])) if len(crashes) else None,
        "rmse_m": rms(error[flown]),
        "max_error_m": float(error[flown].max()),
        "settled_from_s": round(float(start + settling), 6),
        "settled_rmse_m": rms(error[settled]),
        "f": imitation_error(commands[labelled], labels[labelled]),
        "f_constant_hover": imitation_error(hover, labels[labelled]),
    }
