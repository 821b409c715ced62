"""Tasks by name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from quad_il.formats.errors import InputError
from quad_il.formats.settings import Settings, parse
from quad_il.tasks.escort import Escort, EscortOptions
from quad_il.tasks.swarm import (
    Circle,
    CircleOptions,
    MovingSurroundOptions,
    Surround,
    SurroundOptions,
)
from quad_il.tasks.task import Task
from quad_il.tasks.tracking import Tracking, TrackingOptions

MAX_FLIGHTS = 65_536

TASKS: dict[str, tuple[Callable[[Any, int], Task], type[Settings]]] = {
    "Tracking": (Tracking, TrackingOptions),
    "Escort": (Escort, EscortOptions),
    "Circle": (Circle, CircleOptions),
    "Surround": (Surround, SurroundOptions),
    "MovingSurround": (Surround, MovingSurroundOptions),
}


def make_task(name: str, flights: int, options: Mapping[str, Any]) -> Task:
    if name not in TASKS:
        raise InputError(f"there is no task '{name}'. Choose one of {', '.join(TASKS)}.")
    if not 1 <= flights <= MAX_FLIGHTS:
        raise InputError(f"{name}: 'num_envs' is {flights}. Give 1 to {MAX_FLIGHTS:,}.")
    make, model = TASKS[name]
    return make(parse(model, {key: _plain(value) for key, value in options.items()}, name), flights)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value
