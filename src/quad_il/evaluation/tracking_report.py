"""What a tracking flight leaves in its run folder."""

from pathlib import Path
from typing import Any

import numpy as np

from quad_il.compute.records import flatten
from quad_il.control.rollout import Flights
from quad_il.evaluation.tracking import tracking_metrics
from quad_il.flight.airframe import Airframe
from quad_il.formats.run_folder import MOTION_COLUMNS, WRENCH_COLUMNS, add_metrics, write_table

FLIGHT_FILE = "quad.csv"


def save_flight(
    folder: Path, flight: Flights, airframe: Airframe, scored: Flights | None = None
) -> dict[str, Any]:
    """Write one drone's flight, add the scores of its `scored` part, and return all metrics."""
    state, target, command, label = flight.samples
    groups = [
        (MOTION_COLUMNS, state[:4]),
        (("ref_x", "ref_y", "ref_z"), target),
        (WRENCH_COLUMNS, command),
        ([f"expert_{name}" for name in WRENCH_COLUMNS], label),
        ([f"rotor_{number}" for number in (1, 2, 3, 4)], state.rotors),
    ]
    columns = {"t": flight.time}
    for names, record in groups:
        columns.update(zip(names, map(np.ravel, flatten(record)), strict=True))
    write_table(folder / FLIGHT_FILE, columns)
    return add_metrics(folder, tracking_metrics(scored or flight, airframe))
