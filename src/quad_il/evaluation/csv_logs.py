"""CSV files and TUM text as a `Log`, one file for each drone."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from quad_il.escort.signals import TALLY
from quad_il.evaluation.logs import MAX_HOURS, Log, Series
from quad_il.formats import tracks
from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import CONFIG, WRENCH_COLUMNS, in_order, read_metrics, read_outcome
from quad_il.formats.settings import read_yaml
from quad_il.formats.table_headers import Layout, Quantity
from quad_il.formats.tables import Table, read_table

ROLE = re.compile(r"(quad|leader|follower\d*)\.csv")

_REFERENCE_NAMES = (
    *("ref{}", "{}ref", "reference{}", "setpoint{}", "sp{}", "{}sp", "target{}", "des{}", "{}des"),
    *("ctrltarget{}", "spctrltarget{}"),  # a Crazyflie's log variable
)
_GROUPS = {
    ("odom", "velocity"): ("vx", "vy", "vz"),
    ("odom", "rates"): ("wx", "wy", "wz"),
    ("reference", "position"): ("ref_x", "ref_y", "ref_z"),
    ("cmd_wrench", "wrench"): WRENCH_COLUMNS,
    ("expert/cmd_wrench", "wrench"): tuple(f"expert_{name}" for name in WRENCH_COLUMNS),
    ("cmd_vel", "velocity"): ("cmd_vx", "cmd_vy", "cmd_vz"),
    ("mode", "interventions"): ("interventions",),
    ("tally", "calls"): TALLY,
}
_WORDS = ("phase_true", "phase", "state", "signal_true", "signal")
_UNITS = {"m/s": 1.0, "cm/s": 0.01, "mm/s": 0.001, "rad/s": 1.0, "deg/s": np.pi / 180, "n": 1.0}
_LAYOUT = Layout(
    {"t": tracks.TIME} | {k: q._replace(may_lack=True) for k, q in tracks.POSITION.items()},
    tracks.ATTITUDE
    | {k: Quantity((k.replace("_", ""),), _UNITS, True) for keys in _GROUPS.values() for k in keys}
    | {
        f"ref_{axis}": Quantity(
            tuple(n.format(axis) for n in _REFERENCE_NAMES), tracks.METRES, True
        )
        for axis in "xyz"
    }
    | {key: Quantity((key.replace("_", ""),), None) for key in _WORDS},
    tracks.TUM_COLUMNS,
)
_REMEDY = "A log has the columns t,x,y,z. Map other names with --column, as in --column x=east."


def read_csv_log(source: Path, paths: Sequence[Path], renamed: Mapping[str, str]) -> Log:
    """The files share a clock. In one of our run folders, its settings are read too."""
    if unknown := renamed.keys() - {*_LAYOUT.required, *_LAYOUT.optional}:
        raise InputError(
            f"--column {min(unknown)}: there is no such quantity. "
            f"Choose from {', '.join([*_LAYOUT.required, *_LAYOUT.optional])}."
        )
    log = Log(source, {})
    by_drone = {path.stem: path for path in paths}
    for path in map(by_drone.__getitem__, in_order(by_drone)):
        log.drones[path.stem] = _signals(path, read_table(path, [_LAYOUT], _REMEDY, renamed))
        log.origins[path.stem] = path.name
    folder = paths[0].parent
    may_be_ours = (folder / CONFIG).exists() and all(ROLE.fullmatch(path.name) for path in paths)
    config = read_yaml(folder / CONFIG) if may_be_ours else None
    if isinstance(config, dict) and config.get("run") not in (None, "evaluate", "emulate"):
        log.config = config
        if (episodes := config.get("episodes", 1)) != 1:
            log.notes.append(f"The log is the first of the run's {episodes} episodes.")
            return log
        try:
            log.scored_seconds = float(read_metrics(folder)["duration_s"])
            log.outcome = read_outcome(folder)
        except (KeyError, TypeError, ValueError):
            log.notes.append("The run left no metrics, so all of its log is scored.")
    return log


def _signals(path: Path, table: Table) -> dict[str, Series]:
    time = tracks.checked_time(path, table)
    if not np.abs(time).max() < 9e9 or time[-1] - time[0] > MAX_HOURS * 3600:
        raise InputError(
            f"{path}: its times run from {time[0]:.6g} to {time[-1]:.6g} s, and a log may last "
            f"{MAX_HOURS:g} hours. If they are not seconds, name the unit, as in 't (ms)'."
        )
    stamp = (time * 1e9).round().astype(np.int64)
    columns = {"odom": {"stamp": stamp, "position": tracks.checked_position(path, table)}}
    if (attitude := tracks.checked_attitude(path, table, may_lack=True)) is not None:
        columns["odom"]["attitude"] = attitude
    for (signal, column), keys in _GROUPS.items():
        if (values := tracks.stacked(table, keys)) is not None:
            columns.setdefault(signal, {"stamp": stamp})[column] = values.squeeze()
        elif signal == "reference" and not table.columns.keys().isdisjoint(keys):
            raise InputError(
                f"{path}: it has only part of a reference. Give ref_x, ref_y and ref_z, or none."
            )
    for key in table.columns.keys() & _WORDS:
        words = np.array([word.encode() for word in table.columns[key]])
        columns[key.replace("signal_true", "signal")] = {"stamp": stamp, "word": words}
    return {signal: Series.of(values) for signal, values in columns.items()}
