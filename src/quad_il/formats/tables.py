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
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quad_il.formats.errors import InputError, reading
from quad_il.formats.table_headers import (
    COMMENT,
    Column,
    Header,
    Layout,
    as_decimal,
    find_header,
    locate_columns,
)

MAX_TABLE_BYTES = 2_000_000_000
MAX_LINES_ABOVE_HEADER = 100
MAX_WORDS = 100  # different ones in a column

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # a decimal, or a number in the thousands


class Table(NamedTuple):
    layout: Layout
    columns: dict[str, NDArray[Any]]  # SI units, or lower-case words
    lines: NDArray[np.int64]  # each row's line in the file
    unread: list[str]  # the labels of the other columns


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
        header = find_header(path, top, layouts, renamed or {}, remedy)
        columns = locate_columns(f"{path}, line {header.line}", header, renamed or {})
        rows = itertools.chain(top[header.line :], file)
        lines, values = _RowReader(path, header, columns).read(rows)
    read = {column.place for column in columns.values()}
    unread = [label.strip() for place, label in enumerate(header.labels) if place not in read]
    return Table(header.layout, values, lines, unread)


class _RowReader:
    def __init__(self, path: Path, header: Header, columns: dict[str, Column]) -> None:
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
                if places[0] and COMMENT.match(cells[0]) and header.labels[0].strip():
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
        return not text or bool(COMMENT.match(text)) or cells == self._header.labels

    def _number(self, line: int, cells: list[str], column: Column) -> float:
        cell = _cell(cells, column)
        if (number := as_decimal(cell.partition(" #")[0])) is not None:
            return number
        if column.quantity.may_lack and not cell:
            return math.nan
        found = f"'{column.label}' is {reprlib.repr(cell) if cell else 'empty'}"
        raise self._fault(line, found, "Give a plain number, or delete the row")

    def _refuse_unless_comment(self, line: int, beyond: str, count: int) -> None:
        if not COMMENT.match(beyond):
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


def _cell(cells: list[str], column: Column) -> str:
    return cells[column.place].strip() if column.place < len(cells) else ""
