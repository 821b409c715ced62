"""A run's results in a few lines, for the terminal."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def printable(name: str, length: int = 60) -> str:
    """A user's name for something, fit to be shown in a terminal or a figure."""
    return "".join(letter if letter.isprintable() else "?" for letter in name[:length])


def summary(metrics: Mapping[str, Any], folder: Path) -> str:
    """The plain values among `metrics`, one a line. Nested ones stay in metrics.json."""
    shown = {
        key: f"{value:.4g}" if isinstance(value, float) else printable(str(value), 1000)
        for key, value in {**metrics, "folder": folder}.items()
        if value is not None and not isinstance(value, dict | list) and key != "format_version"
    }
    width = max(map(len, shown))
    return "\n".join(f"{key:<{width}}  {text}" for key, text in shown.items())


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    """Aligned, so that it reads well in a terminal too. Cells stay text, whatever they hold."""
    heading, *body = (
        [re.sub(r"([\\|<\[])", r"\\\1", " ".join(cell.split())) for cell in line]
        for line in (rows[0], *(row.values() for row in rows))
    )
    widths = [max(map(len, column)) for column in zip(heading, *body, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths))} |" for line in (heading, rule, *body)
    )


def csv_table(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """With a column for every key of any row. Users' text stays text, and a NaN is left empty."""
    keys, text = list(dict.fromkeys(key for row in rows for key in row)), io.StringIO()
    for line in (keys, *(map(row.get, keys) for row in rows)):
        csv.writer(text, lineterminator="\n").writerow(map(_csv_cell, line))
    return text.getvalue().encode()


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return "" if isinstance(value, float) and math.isnan(value) else value
    text = printable(value, 500)
    # A spreadsheet would run a cell that begins like a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def failed(metrics: Mapping[str, Any]) -> bool:
    """Whether the run's exit status is 1."""
    return bool(metrics.get("crashed") or metrics.get("aborted"))
