"""The header of a table in a text file: where it is, and which quantity each column holds."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from quad_il.formats.errors import InputError

_SEPARATORS = ",;\t| "
COMMENT = re.compile(r"%|//|#(?![A-Z/0]+[!?]|N/A|##)")  # "#DIV/0!" is a spreadsheet's broken cell
_UNIT_SUFFIX = re.compile(
    r"(.+?)\s*(?:[(\[]\s*(.+?)\s*[)\]]|[_ /](s|sec|ms|us|ns|m|cm|mm|rad|deg|degrees))"
)


class Quantity(NamedTuple):
    names: tuple[str, ...]  # without case, spaces or punctuation, in order of preference
    units: Mapping[str, float] | None  # factors to SI; None for a column of words
    may_lack: bool = False  # whether a cell may be empty or NaN


@dataclass(frozen=True)
class Layout:
    """One kind of table."""

    required: Mapping[str, Quantity]
    optional: Mapping[str, Quantity] = field(default_factory=dict)
    bare: tuple[str, ...] = ()  # its columns in a file without a header, where that is customary


class Header(NamedTuple):
    layout: Layout
    line: int  # the last one above the rows
    separator: str
    labels: list[str]


class Column(NamedTuple):
    label: str  # as the file spells it
    place: int
    to_si: float
    quantity: Quantity


def split_label(label: str) -> tuple[str, str]:
    """'Pos X (mm)' as ('posx', 'mm')."""
    text = label[:100].strip().lower()
    match = _UNIT_SUFFIX.fullmatch(text)
    name, unit = (match[1], match[2] or match[3]) if match else (text, "")
    return re.sub(r"[\W_]", "", name), unit


def _spellings(key: str, quantity: Quantity, renamed: Mapping[str, str]) -> tuple[str, ...]:
    return (split_label(renamed[key])[0],) if key in renamed else quantity.names


def _splits(top: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each line's number and cells, under each separator."""
    for number, line in enumerate(top, start=1):
        text = line.replace("\0", "\ufffd").lstrip("#% ").rstrip()[: csv.field_size_limit()]
        for separator in _SEPARATORS:
            # A sentence such as "columns are t, x, y and z" is a title.
            if separator != " " or not re.search(r"[;:]|,(?!\d)", text):
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
                yield number, separator, cells


def find_header(
    path: Path, top: list[str], layouts: Sequence[Layout], renamed: Mapping[str, str], remedy: str
) -> Header:
    above: list[tuple[int, str, list[str], list[str]]] = []
    bare = None
    for number, separator, cells in _splits(top):
        filled = "\0".join(cells).rstrip("\0 ").split("\0")
        if len(filled) > 2 and all(as_decimal(cell) is not None for cell in filled):
            if COMMENT.match(top[number - 1]):
                continue
            bare = number, separator, len(filled)
            break
        above.append((number, separator, cells, [split_label(cell)[0] for cell in cells]))

    lacking = list(layouts[0].required)
    for layout in layouts:
        spellings = {key: _spellings(key, q, renamed) for key, q in layout.required.items()}
        for number, separator, cells, names in above:
            missing = [key for key in spellings if set(spellings[key]).isdisjoint(names)]
            # NumPy and others write the header as a comment; then it starts with a known column.
            is_remark = COMMENT.match(top[number - 1]) and not any(
                set(names[:1]) & set(known) for known in spellings.values()
            )
            if not missing and not is_remark:
                return Header(layout, number, separator, cells)
            if 0 < len(missing) < min(len(lacking), len(spellings)):
                lacking = missing

    if bare and not renamed and len(lacking) == len(layouts[0].required):
        number, separator, width = bare
        # A row of as many words above the numbers is a header, in a language that is not known.
        is_named = any(
            used == separator and sum(map(bool, names)) == width and not COMMENT.match(top[n - 1])
            for n, used, _, names in above
        )
        for layout in layouts:
            if len(layout.bare) == width and not is_named:
                return Header(layout, number - 1, separator, list(layout.bare))
    wanted = ", ".join(renamed.get(key, key) for key in lacking[:8])
    raise InputError(
        f"{path}: no header row names the column{'s' * (len(lacking) > 1)} {wanted}. {remedy}"
    )


def locate_columns(place: str, header: Header, renamed: Mapping[str, str]) -> dict[str, Column]:
    names, units = zip(*map(split_label, header.labels), strict=True)
    taken = {split_label(label)[0] for label in renamed.values()}
    columns = {}
    for key, quantity in {**header.layout.required, **header.layout.optional}.items():
        free = set(names) if key in renamed or key in header.layout.required else set(names) - taken
        name = next((name for name in _spellings(key, quantity, renamed) if name in free), None)
        if name is None and key in renamed:
            raise InputError(f"{place}: no column is named '{renamed[key]}'. Check the spelling.")
        if name is None:
            continue
        if names.count(name) > 1:
            raise InputError(f"{place}: two columns are named '{name}'. Rename one.")
        index, known = names.index(name), quantity.units or {}
        unit = split_label(renamed.get(key, ""))[1] or units[index]
        if unit and unit not in known:
            raise InputError(
                f"{place}: the unit of column '{header.labels[index]}' is not known. "
                + (f"Use one of {', '.join(known)}." if known else "Leave it out.")
            )
        columns[key] = Column(header.labels[index].strip(), index, known.get(unit, 1.0), quantity)
    return columns


def as_decimal(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
