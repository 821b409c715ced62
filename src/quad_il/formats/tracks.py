"""Timed tracks in CSV, as people, loggers and spreadsheets write them."""

import csv
import itertools
import math
import re
import reprlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quad_il.formats.errors import InputError, reading

MAX_TRACK_BYTES = 1_000_000_000
MAX_LINES_ABOVE_HEADER = 100
MAX_DISTANCE = 1000.0  # m from the origin; float32 resolves 0.06 mm there

_SEPARATORS = ",;\t| "
_NAMES = {  # without case, spaces or punctuation, in order of preference
    "t": ("t", "time", "timestamp", "stamp", "seconds"),
    **{axis: (axis, f"p{axis}", f"pos{axis}", f"position{axis}", f"{axis}pos") for axis in "xyz"},
    "yaw": ("yaw", "psi", "heading"),
}
_LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_UNITS = {
    "t": {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    **dict.fromkeys("xyz", _LENGTHS),
    "yaw": {"rad": 1.0, "radians": 1.0, **dict.fromkeys(("deg", "degrees", "°"), math.pi / 180)},
}
_COMMENT = re.compile(r"%|#(?![A-Z/0]+[!?]|N/A)")  # "#DIV/0!" is a spreadsheet's broken cell
_UNIT_SUFFIX = re.compile(
    r"(.+?)\s*(?:[(\[]\s*(.+?)\s*[)\]]|[_ /](s|sec|ms|us|ns|m|cm|mm|rad|deg|degrees))"
)


@dataclass(frozen=True)
class Track:
    """Where something was, or should be."""

    time: NDArray[np.float64]  # (rows,) s, rising, on the file's own clock
    position: NDArray[np.float64]  # (rows, 3) m, world frame
    yaw: NDArray[np.float64] | None  # (rows,) rad


class _Column(NamedTuple):
    label: str  # as the file spells it
    place: int
    to_si: float


def read_track(path: Path) -> Track:
    """Read the columns t, x, y, z and, if it is there, yaw."""
    with (
        reading(path, MAX_TRACK_BYTES),
        path.open(encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        header_line, separator, header = _find_header(path, file)
        columns = _locate_columns(f"{path}, line {header_line}", header)
        lines, table = _read_rows(path, file, header_line, separator, header, columns)
    if len(table) < 2:
        raise InputError(f"{path}: a track needs at least two rows below its header. Add more.")
    track = Track(table[:, 0], table[:, 1:4], table[:, 4] if "yaw" in columns else None)
    _check(path, track, lines)
    return track


def _split_label(label: str) -> tuple[str, str]:
    """'Pos X (mm)' as ('posx', 'mm')."""
    text = label.strip().lower()
    match = _UNIT_SUFFIX.fullmatch(text)
    name, unit = (match[1], match[2] or match[3]) if match else (text, "")
    return re.sub(r"[^a-z0-9]", "", name), unit


def _find_header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The first line that, under one of the separators, names time and position."""
    fewest_missing = list("txyz")
    for number, line in enumerate(itertools.islice(lines, MAX_LINES_ABOVE_HEADER), start=1):
        text = line.replace("\0", "\ufffd").lstrip("#% ").rstrip("\r\n")[: csv.field_size_limit()]
        for separator in _SEPARATORS:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            names = {_split_label(cell[:100])[0] for cell in cells}
            missing = [key for key in "txyz" if names.isdisjoint(_NAMES[key])]
            # A sentence such as "columns are t, x, y and z" is a title.
            prose = separator == " " and any(mark in text for mark in ",;:")
            if not missing and not prose and not _is_remark(line, cells):
                return number, separator, cells
            if missing:
                fewest_missing = min(fewest_missing, missing, key=len)
    raise InputError(
        f"{path}: no header row names the column{'s' * (len(fewest_missing) > 1)} "
        f"{', '.join(fewest_missing)}. A track is a UTF-8 CSV file with the header t,x,y,z "
        "and, optionally, yaw."
    )


def _is_remark(line: str, cells: list[str]) -> bool:
    """NumPy and others write the header as a comment; then it starts with the time column."""
    return line.startswith(("#", "%")) and _split_label(cells[0])[0] not in _NAMES["t"]


def _locate_columns(place: str, header: list[str]) -> dict[str, _Column]:
    names, units = zip(*(_split_label(label[:100]) for label in header), strict=True)
    columns = {}
    for key, spellings in _NAMES.items():
        name = next((name for name in spellings if name in names), None)
        if name is None:
            continue
        if names.count(name) > 1:
            raise InputError(f"{place}: two columns are named '{name}'. Rename one.")
        index = names.index(name)
        if units[index] and units[index] not in _UNITS[key]:
            raise InputError(
                f"{place}: the unit of column '{header[index]}' is not known. "
                f"Use one of {', '.join(_UNITS[key])}."
            )
        columns[key] = _Column(header[index].strip(), index, _UNITS[key].get(units[index], 1.0))
    return columns


def _read_rows(
    path: Path,
    file: Iterator[str],
    header_line: int,
    separator: str,
    header: list[str],
    columns: dict[str, _Column],
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The line number of each data row, and its values in SI units."""
    rows = csv.reader(file, delimiter=separator, skipinitialspace=True)
    places = [column.place for column in columns.values()]
    lines, values = array("q"), array("d")
    try:
        for cells in rows:
            line = header_line + rows.line_num
            try:
                numbers = [float(cells[place]) for place in places]
            except (ValueError, IndexError):
                if _holds_no_data(cells, header):
                    continue
                numbers = [_number(f"{path}, line {line}", cells, c) for c in columns.values()]
            if len(cells) > len(header) and "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"{path}, line {line}: {len(cells)} values stand under {len(header)} column "
                    "names. With decimal commas, separate the columns by semicolons."
                )
            lines.append(line)
            values.extend(numbers)
    except csv.Error as error:
        line = header_line + rows.line_num
        raise InputError(f"{path}, line {line}: {error}. Check the quotes.") from None
    table = np.array(values).reshape(-1, len(columns))
    if len(faults := np.argwhere(~np.isfinite(table))):
        row, column = faults[0]
        raise InputError(
            f"{path}, line {lines[row]}: '{list(columns.values())[column].label}' is "
            f"{table[row, column]}. Give a finite number, or delete the row."
        )
    return np.array(lines), table * [column.to_si for column in columns.values()]


def _holds_no_data(cells: list[str], header: list[str]) -> bool:
    """An empty row, a comment, or the header again where two files were joined."""
    text = "".join(cells).strip()
    return not text or bool(_COMMENT.match(text)) or cells == header


def _number(place: str, cells: list[str], column: _Column) -> float:
    cell = cells[column.place].strip() if column.place < len(cells) else ""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        found = reprlib.repr(cell) if cell else "empty"
        raise InputError(
            f"{place}: '{column.label}' is {found}. Give a plain number, or delete the row."
        ) from None


def _check(path: Path, track: Track, lines: NDArray[np.int64]) -> None:
    if len(faults := np.flatnonzero(np.diff(track.time) <= 0)):
        before, after = track.time[faults[0] : faults[0] + 2]
        fault = "runs backwards" if after < before else "stands still"
        raise InputError(
            f"{path}, line {lines[faults[0] + 1]}: time {fault}, from {before:.13g} to "
            f"{after:.13g} s. Sort the rows by time and give each time once."
        )
    if len(faults := np.flatnonzero(np.abs(track.position).max(axis=1) > MAX_DISTANCE)):
        raise InputError(
            f"{path}, line {lines[faults[0]]}: the position is over {MAX_DISTANCE:g} m from the "
            "origin. Use metres in a local frame, or name the unit in the header, as in 'x (mm)'."
        )
