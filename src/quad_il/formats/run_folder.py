"""The folder that a run leaves behind: its settings, metrics and flight logs."""

import json
import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quad_il.formats.errors import InputError
from quad_il.formats.settings import write_yaml

FORMAT_VERSION = 1
CONFIG = "config.yaml"
METRICS = "metrics.json"
BAG = "bag"

MOTION_COLUMNS = ("x", "y", "z", "vx", "vy", "vz", "qx", "qy", "qz", "qw", "wx", "wy", "wz")
WRENCH_COLUMNS = ("thrust", "tau_x", "tau_y", "tau_z")
_ROWS_PER_WRITE = 10_000


def in_order(drones: Iterable[str]) -> list[str]:
    """The leader first, and the others by name."""
    return sorted(drones, key=lambda name: (name != "leader", name))


def create_run_folder(out: str | Path | None, label: str, config: Mapping[str, Any]) -> Path:
    """Make `out`, or a new folder under runs/, and write the resolved settings into it."""
    try:
        folder = _claim(Path(out).expanduser()) if out else _new_folder(label)
        write_yaml(folder / CONFIG, {"format_version": FORMAT_VERSION, "run": label, **config})
    except OSError as error:
        raise InputError(
            f"{error.filename}: results cannot be written there ({error.strerror}). "
            "Choose another output folder."
        ) from None
    return folder.resolve()


def join_run_folder(folder: str, product: str, label: str, config: Mapping[str, Any]) -> Path:
    """The folder that a graph made, if `product` is yet to be written there; else a new one."""
    if (Path(folder) / CONFIG).exists() and not (Path(folder) / product).exists() and folder:
        return Path(folder).resolve()
    return create_run_folder(folder, label, config)


def _claim(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(
            f"{folder}: this folder is not empty, and earlier results are never overwritten. "
            "Choose a new output folder."
        )
    (folder / CONFIG).touch(exist_ok=False)  # of two runs that start together, one fails here
    return folder


def _new_folder(label: str) -> Path:
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{label}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in count(1):
        folder = Path("runs", name if attempt == 1 else f"{name}_{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def write_atomically(path: Path, content: bytes) -> None:
    """An interruption leaves the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def to_json(values: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""

    def finite(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(values), indent=2)


def read_metrics(folder: Path) -> dict[str, Any]:
    path = folder / METRICS
    return json.loads(path.read_bytes()) if path.exists() else {}


def read_outcome(folder: Path) -> dict[str, Any]:
    """What only the run itself knew: why it ended, and a touchdown between two logged rows."""
    metrics = read_metrics(folder)
    keys = ("ending", "aborted", "crash", "max_touchdown_speed")
    return {key: metrics[key] for key in keys if key in metrics}


def add_metrics(folder: Path, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `metrics` into the run's metrics.json, and return all of it."""
    merged = {"format_version": FORMAT_VERSION, **read_metrics(folder), **metrics}
    write_atomically(folder / METRICS, f"{to_json(merged)}\n".encode())
    return merged


def write_table(path: Path, columns: Mapping[str, NDArray[Any]]) -> None:
    """Write equally long columns of numbers or fixed words as CSV; float32 values survive it."""
    row_format = ",".join("%s" if c.dtype.kind == "U" else "%.9g" for c in columns.values())
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(columns) + "\n")
        for start in range(0, len(next(iter(columns.values()))), _ROWS_PER_WRITE):
            part = [
                np.asarray(c[start : start + _ROWS_PER_WRITE]).tolist() for c in columns.values()
            ]
            file.writelines(f"{row_format % row}\n" for row in zip(*part, strict=True))
