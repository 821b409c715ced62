"""Users' paths: timed CSV, TUM text, untimed waypoints and Crazyswarm's polynomials."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from quad_il.formats.errors import InputError
from quad_il.formats.table_headers import Layout, Quantity, split_label
from quad_il.formats.tables import Table, read_table

Floats = NDArray[np.float64]

MAX_DISTANCE = 1000.0  # m from the origin; float32 resolves 0.06 mm there
MAX_WAYPOINTS = 100_000

SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001}
_RADIANS = {"rad": 1.0, "radians": 1.0, **dict.fromkeys(("deg", "degrees", "°"), math.pi / 180)}

TIME = Quantity(("t", "time", "timestamp", "stamp", "seconds", "elapsed", "elapsedtime"), SECONDS)
_POSITION_NAMES = (
    *("{}", "p{}", "pos{}", "position{}", "{}pos", "{}position", "t{}"),
    *("poseposition{}", "poseposeposition{}", "fieldposeposition{}"),
)
POSITION = {
    axis: Quantity(tuple(n.format(axis) for n in _POSITION_NAMES), METRES) for axis in "xyz"
}
_ATTITUDE_NAMES = ("q{}", "quat{}", "orientation{}", "poseorientation{}", "poseposeorientation{}")
ATTITUDE = {
    f"q{a}": Quantity(tuple(n.format(a) for n in _ATTITUDE_NAMES), {}, True) for a in "xyzw"
}
_YAW = {"yaw": Quantity(("yaw", "psi", "heading"), _RADIANS)}
_TERMS = [f"{axis}{power}" for axis in ("x", "y", "z", "yaw") for power in range(8)]

TUM_COLUMNS = ("t", *POSITION, *ATTITUDE)
_TIMED = Layout({"t": TIME, **POSITION}, _YAW | ATTITUDE, TUM_COLUMNS)
_UNTIMED = Layout(POSITION, _YAW, tuple(POSITION))
_PIECES = Layout(
    {"duration": Quantity(("duration",), SECONDS)} | {t: Quantity((t,), {}) for t in _TERMS},
    bare=("duration", *_TERMS),
)

_UNIX_SECONDS = (1e9, 4e9)  # the years 2001 to 2096
_HINT_OF_TIME = re.compile(r"time|stamp|date|clock|sec|dur|tick|frame|zeit|temps|tiempo|^t.?$")
_MOST_UNTIMED_BESIDE_OTHER_COLUMNS = 200  # rows; more are a log whose time column was not known


@dataclass(frozen=True)
class Track:
    """Where something was, or should be."""

    time: Floats  # (rows,) s, rising, on the file's own clock
    position: Floats  # (rows, 3) m, world frame
    yaw: Floats | None  # (rows,) rad


@dataclass(frozen=True)
class Waypoints:
    position: Floats  # (rows, 3) m, world frame
    yaw: Floats | None  # (rows,) rad


@dataclass(frozen=True)
class Pieces:
    """Polynomials in the time since each piece began."""

    durations: Floats  # (pieces,) s
    coefficients: Floats  # (pieces, 4, 8): x, y, z (m) and yaw (rad), lowest power first


def read_track(path: Path) -> Track:
    """Read the columns t, x, y, z and, if it is there, yaw or an attitude."""
    remedy = (
        "A track is a UTF-8 CSV file with the header t,x,y,z and, optionally, yaw; or TUM text."
    )
    return _track(path, read_table(path, [_TIMED], remedy))


def read_path(path: Path) -> Track | Waypoints | Pieces:
    """Read any kind of path. Its columns tell which."""
    remedy = (
        "A path is a UTF-8 CSV file with the header t,x,y,z (or x,y,z for waypoints) and, "
        "optionally, yaw; or TUM text; or a Crazyswarm polynomial file."
    )
    table = read_table(path, [_TIMED, _PIECES, _UNTIMED], remedy)
    if table.layout is _PIECES:
        return _pieces(path, table)
    return _track(path, table) if table.layout is _TIMED else _waypoints(path, table)


def stacked(table: Table, keys: tuple[str, ...]) -> Floats | None:
    """(rows, keys), if the table has them all."""
    if any(key not in table.columns for key in keys):
        return None
    return np.column_stack([table.columns[key] for key in keys])


def checked_time(path: Path, table: Table) -> Floats:
    """Seconds that rise. Unix times in ms, µs or ns need no unit, as their size gives it away."""
    time = table.columns["t"]
    if len(time) < 2:
        raise InputError(f"{path}: a track needs at least two rows below its header. Add more.")
    for per_second in (1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] < time[0] / per_second < _UNIX_SECONDS[1]:
            time = time / per_second
    if len(faults := np.flatnonzero(np.diff(time) <= 0)):
        before, after = time[faults[0] : faults[0] + 2]
        fault = "runs backwards" if after < before else "stands still"
        raise InputError(
            f"{path}, line {table.lines[faults[0] + 1]}: time {fault}, from {before:.13g} to "
            f"{after:.13g} s. Sort the rows by time and give each time once."
        )
    return time


def checked_position(path: Path, table: Table) -> Floats:
    position = np.column_stack([table.columns[axis] for axis in POSITION])
    is_far = (np.abs(position) > MAX_DISTANCE) & np.isfinite(position)
    if len(faults := np.flatnonzero(is_far.any(axis=1))):
        raise InputError(
            f"{path}, line {table.lines[faults[0]]}: the position is over {MAX_DISTANCE:g} m from "
            "the origin. Use metres in a local frame, or name the unit in the header, as in "
            "'x (mm)'."
        )
    return position


def checked_attitude(path: Path, table: Table, may_lack: bool = False) -> Floats | None:
    """(rows, 4) xyzw. Checking its length also keeps eight other numbers from passing as TUM."""
    attitude = stacked(table, tuple(ATTITUDE))
    if attitude is None:
        return None
    length = np.linalg.norm(attitude, axis=1)
    is_fine = (np.abs(length - 1) < 0.05) | (may_lack & np.isnan(length))
    if len(faults := np.flatnonzero(~is_fine)):
        raise InputError(
            f"{path}, line {table.lines[faults[0]]}: qx, qy, qz, qw is no rotation: its length is "
            f"{length[faults[0]]:.3g}, not 1. Correct it, or name the columns in a header."
        )
    return attitude


def _track(path: Path, table: Table) -> Track:
    time, position = checked_time(path, table), checked_position(path, table)
    yaw = table.columns.get("yaw")
    if yaw is None and (attitude := checked_attitude(path, table)) is not None:
        x, y, z, w = attitude.T
        yaw = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return Track(time, position, yaw)


def _waypoints(path: Path, table: Table) -> Waypoints:
    others = [label for label in table.unread if split_label(label)[0]]
    suspects = [label for label in others if _HINT_OF_TIME.search(split_label(label)[0])]
    if suspects or (others and len(table.lines) > _MOST_UNTIMED_BESIDE_OTHER_COLUMNS):
        raise InputError(
            f"{path}: no column is named t, and '{(suspects or others)[0][:40]}' may be the time. "
            "Name the time 't', in seconds. To fly the rows as waypoints, remove that column."
        )
    if not 2 <= len(table.lines) <= MAX_WAYPOINTS:
        raise InputError(
            f"{path}: it has {len(table.lines):,} waypoints. Give 2 to {MAX_WAYPOINTS:,}."
        )
    return Waypoints(checked_position(path, table), table.columns.get("yaw"))


def _pieces(path: Path, table: Table) -> Pieces:
    durations = table.columns["duration"]
    if not len(durations):
        raise InputError(f"{path}: there is no polynomial below the header. Add a row.")
    if len(faults := np.flatnonzero(durations <= 0)):
        raise InputError(
            f"{path}, line {table.lines[faults[0]]}: the duration is {durations[faults[0]]:g} s. "
            "Give one above 0."
        )
    coefficients = np.column_stack([table.columns[term] for term in _TERMS]).reshape(-1, 4, 8)
    with np.errstate(over="ignore", invalid="ignore"):
        ends = (coefficients[:-1, :3] * durations[:-1, None, None] ** np.arange(8)).sum(axis=2)
        jumps = np.linalg.norm(coefficients[1:, :3, 0] - ends, axis=1)
    if len(faults := np.flatnonzero(~(jumps < 0.05))):
        raise InputError(
            f"{path}, line {table.lines[faults[0] + 1]}: this piece starts "
            f"{jumps[faults[0]]:.3g} m from where the one before ends. Check for a missing row, "
            "or write more decimals."
        )
    return Pieces(durations, coefficients)
