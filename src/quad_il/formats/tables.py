"""Tables in text files, as people, loggers and spreadsheets write them."""

import csv
import functools
import itertools
import math
import re
import reprlib
import unicodedata
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quad_il.formats.errors import InputError, reading

MAX_TABLE_BYTES = 2_000_000_000
MAX_LINES_ABOVE_HEADER = 100
MAX_WORDS = 100  # different ones in a column

_SEPARATORS = ",;\t| "
_COMMENT = re.compile(r"%|//|#(?![A-Z/0]+[!?]|N/A|##)")  # "#DIV/0!" is a spreadsheet's broken cell
_UNIT_SUFFIX = re.compile(
    r"(.+?)\s*(?:[(\[]\s*(.+?)\s*[)\]]|[_ /](s|sec|ms|us|ns|m|cm|mm|rad|deg|degrees))"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # a decimal, or a number in the thousands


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


class Table(NamedTuple):
    layout: Layout
    columns: dict[str, NDArray[Any]]  # SI units, or lower-case words
    lines: NDArray[np.int64]  # each row's line in the file
    unread: list[str]  # the labels of the other columns


class _Header(NamedTuple):
    layout: Layout
    line: int  # the last one above the rows
    separator: str
    labels: list[str]


class _Column(NamedTuple):
    label: str  # as the file spells it
    place: int
    to_si: float
    quantity: Quantity


def read_table(
    path: Path, layouts: Sequence[Layout], remedy: str, renamed: Mapping[str, str] | None = None
) -> Table:
    """Read a file as the first of `layouts` that it fits.

    `renamed` gives the file's labels for some quantities. `remedy` says what a file should hold.
    """
    with (
        reading(path, MAX_TABLE_BYTES),
        path.open(encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        top = list(itertools.islice(file, MAX_LINES_ABOVE_HEADER))
        header = _find_header(path, top, layouts, renamed or {}, remedy)
        columns = _locate_columns(f"{path}, line {header.line}", header, renamed or {})
        rows = itertools.chain(top[header.line :], file)
        lines, values = _RowReader(path, header, columns).read(rows)
    read = {column.place for column in columns.values()}
    unread = [label.strip() for place, label in enumerate(header.labels) if place not in read]
    return Table(header.layout, values, lines, unread)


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


def _find_header(
    path: Path, top: list[str], layouts: Sequence[Layout], renamed: Mapping[str, str], remedy: str
) -> _Header:
    above: list[tuple[int, str, list[str], list[str]]] = []
    bare = None
    for number, separator, cells in _splits(top):
        filled = "\0".join(cells).rstrip("\0 ").split("\0")
        if len(filled) > 2 and all(_decimal(cell) is not None for cell in filled):
            if _COMMENT.match(top[number - 1]):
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
            is_remark = _COMMENT.match(top[number - 1]) and not any(
                set(names[:1]) & set(known) for known in spellings.values()
            )
            if not missing and not is_remark:
                return _Header(layout, number, separator, cells)
            if 0 < len(missing) < min(len(lacking), len(spellings)):
                lacking = missing

    if bare and not renamed and len(lacking) == len(layouts[0].required):
        number, separator, width = bare
        # A row of as many words above the numbers is a header, in a language that is not known.
        is_named = any(
            used == separator and sum(map(bool, names)) == width and not _COMMENT.match(top[n - 1])
            for n, used, _, names in above
        )
        for layout in layouts:
            if len(layout.bare) == width and not is_named:
                return _Header(layout, number - 1, separator, list(layout.bare))
    wanted = ", ".join(renamed.get(key, key) for key in lacking[:8])
    raise InputError(
        f"{path}: no header row names the column{'s' * (len(lacking) > 1)} {wanted}. {remedy}"
    )


def _locate_columns(place: str, header: _Header, renamed: Mapping[str, str]) -> dict[str, _Column]:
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
        columns[key] = _Column(header.labels[index].strip(), index, known.get(unit, 1.0), quantity)
    return columns


def _decimal(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


class _RowReader:
    def __init__(self, path: Path, header: _Header, columns: dict[str, _Column]) -> None:
        self._path, self._header = path, header
        self._numeric = {key: c for key, c in columns.items() if c.quantity.units is not None}
        self._worded = {key: c for key, c in columns.items() if key not in self._numeric}
        self._decimal_marks: set[str] = set()  # those that can be nothing else
        self._doubtful: dict[str, tuple[int, str, str]] = {}  # by mark: a line, label and cell

    def read(self, text: Iterator[str]) -> tuple[NDArray[np.int64], dict[str, NDArray[Any]]]:
        """The line number of each data row, and the columns."""
        header, width = self._header, len(self._header.labels)
        rows = csv.reader(text, delimiter=header.separator, skipinitialspace=True)
        places = [column.place for column in self._numeric.values()]
        lines, values, codes = array("q"), array("d"), array("b")
        words: dict[str, int] = {}
        try:
            for cells in rows:
                line = header.line + rows.line_num
                try:
                    numbers = [float(cells[place]) for place in places]
                    if len(lines) < 1000 or self._decimal_marks == {","}:
                        self._note_marks(line, cells)
                except (ValueError, IndexError):
                    if self._holds_no_data(cells):
                        continue
                    numbers = [self._number(line, cells, c) for c in self._numeric.values()]
                    self._note_marks(line, cells)
                if len(cells) > width and (beyond := "".join(cells[width:]).strip()):
                    self._refuse_unless_comment(line, beyond, len(cells))
                if places[0] and _COMMENT.match(cells[0]) and header.labels[0].strip():
                    continue
                lines.append(line)
                values.extend(numbers)
                for column in self._worded.values():
                    codes.append(words.setdefault(_word(_cell(cells, column)[:40]), len(words)))
                    if len(words) > MAX_WORDS:
                        raise self._fault(line, f"'{column.label}' has over {MAX_WORDS} words")
        except csv.Error as error:
            line = header.line + rows.line_num
            raise self._fault(line, str(error), "Check the quotes") from None
        self._check_marks()
        spelled = np.array(list(words), object)[np.array(codes, int)]
        columns = {key: spelled[n :: len(self._worded)] for n, key in enumerate(self._worded)}
        return np.array(lines), columns | self._in_si(np.frombuffer(values), lines)

    def _in_si(self, values: NDArray[np.float64], lines: Sequence[int]) -> dict[str, Any]:
        table = values.reshape(-1, len(self._numeric))
        columns = list(self._numeric.values())
        may_lack = np.array([column.quantity.may_lack for column in columns])
        if len(faults := np.argwhere(~np.isfinite(table) & ~may_lack)):
            row, place = faults[0]
            found = f"'{columns[place].label}' is {table[row, place]}"
            raise self._fault(lines[row], found, "Give a finite number, or delete the row")
        table *= [column.to_si for column in columns]
        return dict(zip(self._numeric, table.T, strict=True))

    def _holds_no_data(self, cells: list[str]) -> bool:
        """An empty row, a comment, or the header again where two files were joined."""
        text = "".join(cells).strip()
        return not text or bool(_COMMENT.match(text)) or cells == self._header.labels

    def _number(self, line: int, cells: list[str], column: _Column) -> float:
        cell = _cell(cells, column)
        if (number := _decimal(cell.partition(" #")[0])) is not None:
            return number
        if column.quantity.may_lack and not cell:
            return math.nan
        found = f"'{column.label}' is {reprlib.repr(cell) if cell else 'empty'}"
        raise self._fault(line, found, "Give a plain number, or delete the row")

    def _refuse_unless_comment(self, line: int, beyond: str, count: int) -> None:
        if not _COMMENT.match(beyond):
            raise self._fault(
                line,
                f"{count} values stand under {len(self._header.labels)} column names",
                "With decimal commas, separate the columns by semicolons",
            )

    def _note_marks(self, line: int, cells: list[str]) -> None:
        for column in self._numeric.values():
            cell = _cell(cells, column)
            if grouped := _GROUPED.fullmatch(cell):
                self._doubtful.setdefault(grouped[1], (line, column.label, cell))
            else:
                self._decimal_marks.update(mark for mark in ".," if mark in cell)

    def _check_marks(self) -> None:
        """Where the other numbers have decimal points, 1,234 may mean over a thousand."""
        for mark, (line, label, cell) in self._doubtful.items():
            is_usual = mark in self._decimal_marks or (
                not self._decimal_marks and mark != self._header.separator
            )
            if not is_usual:
                found = f"'{label}' is '{cell}', whose '{mark}' may mark decimals or thousands"
                raise self._fault(line, found, "Use one decimal mark, and none for thousands")

    def _fault(self, line: int, found: str, remedy: str = "Check the column") -> InputError:
        return InputError(f"{self._path}, line {line}: {found}. {remedy}.")


@functools.lru_cache(maxsize=1024)
def _word(cell: str) -> str:
    """The same however it was typed: 'No data.' is no_data."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", cell).lower().strip(" .,;:!'\"`*"))


def _cell(cells: list[str], column: _Column) -> str:
    return cells[column.place].strip() if column.place < len(cells) else ""
