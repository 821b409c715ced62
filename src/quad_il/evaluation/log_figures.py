"""The figures of `quad-il evaluate`, sized for a column or the width of a paper."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from quad_il.evaluation.animation import animate_flight, frame_in_space
from quad_il.evaluation.assessment import Assessment
from quad_il.evaluation.figures import BLUE, GREEN, GREY, ORANGE, RED, blank_figure, series_colour
from quad_il.evaluation.logs import Curve
from quad_il.evaluation.summary import printable
from quad_il.flight.references import Array

_COLUMN, _PAGE = 3.5, 7.0  # inches
_MOST_POINTS = 3000  # of a curve against time
_MOST_PATH_POINTS = 10_000
_MOST_IN_LEGEND = 12
_PALE = "#D9D9D9"
# A state has the colour of the phase that it answers.
_WORD_COLOURS = {
    **dict.fromkeys(("hover", "orbit"), GREEN),
    **dict.fromkeys(("move", "trail"), BLUE),
    **dict.fromkeys(("land", "climb", "sink"), RED),
    **dict.fromkeys(("no_data", "hold"), GREY),
    **dict.fromkeys(("wait", "landed"), _PALE),
    **dict.fromkeys(("take_off", "descend"), ORANGE),
}
_SPARE_COLOURS = (
    *("#CC79A7", "#56B4E9", "#F0E442", "#6A3D9A", "#8C6D31", "#000000"),
    *("#B2DF8A", "#FB9A99", "#CAB2D6", "#800020", "#556B2F", "#000080"),
)


def draw_run(folder: Path, run: Assessment) -> dict[str, Path]:
    """Every figure that the run has data for, as PDF and SVG. Returns the SVG files by title."""
    sheet = _Sheet(folder)
    colours = {drone: series_colour(number) for number, drone in enumerate(run.paths)}
    references = list(run.references.values())
    with sheet.figure("paths_3d", "Paths", _COLUMN, 3.2) as drawing:
        places = [_strided(curve).values for curve in (*run.paths.values(), *references)]
        _paths(_space(drawing, np.concatenate(places)), run.paths, references, colours, 3)
    with sheet.figure("paths_above", "Paths from above", _COLUMN, 3.2) as drawing:
        _paths(drawing.subplots(), run.paths, references, colours, 2)
    with sheet.figure("heights", "Heights", _PAGE, 2) as drawing:
        axes = drawing.subplots()
        for time, position in references:
            axes.plot(*_envelope(Curve(time, position[:, 2])), "--", color=GREY, label="reference")
        heights = {drone: Curve(t, position[:, 2]) for drone, (t, position) in run.paths.items()}
        _against_time(axes, heights, colours, "z (m)")
    if run.errors:
        with sheet.figure("errors", "Errors", _PAGE, 2) as drawing:
            _against_time(drawing.subplots(), run.errors, colours, f"to the {run.error_name} (m)")
    with sheet.figure("speeds", "Speeds", _PAGE, 2) as drawing:
        _against_time(drawing.subplots(), run.speeds, colours, "speed (m/s)")
    if run.separation:
        with sheet.figure("separation", "Separation", _PAGE, 2) as drawing:
            axes = drawing.subplots()
            if run.spacing:
                axes.axhline(run.spacing, color=RED, linestyle="--", label="spacing")
            _against_time(axes, {"least": run.separation}, {"least": "k"}, "horizontal (m)")
    if run.words:
        sheet.files |= draw_words(folder, run.words)
    if confusion := run.metrics.get("confusion"):
        with sheet.figure("confusion", "Confusion", _COLUMN, 2.8) as drawing:
            _confusion(drawing.subplots(), confusion)
    return sheet.files


def draw_words(folder: Path, words: Mapping[str, Curve]) -> dict[str, Path]:
    """A timeline with a row for each caption."""
    sheet = _Sheet(folder)
    with sheet.figure("phases", "Phases", _PAGE, 1.1 + 0.26 * len(words)) as drawing:
        _timeline(drawing.subplots(), words)
    return sheet.files


def draw_comparison(folder: Path, runs: Sequence[Assessment]) -> dict[str, Path]:
    """The runs in the same axes. Of several drones, the one with an error, or else the first."""
    sheet = _Sheet(folder)
    colours = {run.name: series_colour(number) for number, run in enumerate(runs)}
    chosen = [(run, next(iter(run.errors or run.paths))) for run in runs]
    with sheet.figure("paths_above", "Paths from above", _PAGE, 3.6) as drawing:
        paths = {run.name: run.paths[drone] for run, drone in chosen}
        _paths(drawing.subplots(), paths, [], colours, 2)
    if errors := {run.name: run.errors[drone] for run, drone in chosen if run.errors}:
        with sheet.figure("errors", "Errors", _PAGE, 2.4) as drawing:
            _against_time(drawing.subplots(), errors, colours, "error (m)")
    with sheet.figure("speeds", "Speeds", _PAGE, 2.4) as drawing:
        speeds = {run.name: run.speeds[drone] for run, drone in chosen}
        _against_time(drawing.subplots(), speeds, colours, "speed (m/s)")
    return sheet.files


def animate_run(folder: Path, run: Assessment) -> None:
    time = np.linspace(0, max(curve.time[-1] for curve in run.paths.values()), _MOST_PATH_POINTS)
    positions = [[np.interp(time, t, axis) for axis in place.T] for t, place in run.paths.values()]

    def captions(row: int) -> list[str]:
        stamp = np.array([run.log.start + round(time[row] * 1e9)])
        lines = []
        for drone, signals in run.log.drones.items():
            said = [
                form.format(_spelt(signals[name].said(stamp)[0]))
                for name, form in (("phase_true", "{}"), ("phase", "read {}"), ("state", "{}"))
                if name in signals
            ]
            lines.append(f"{printable(drone, 24)}{': ' * bool(said)}{', '.join(said)}")
        return lines

    references = [_strided(curve).values for curve in run.references.values()]
    with _any_letters():
        animate_flight(
            folder / "flight.gif", time, np.transpose(positions, (2, 0, 1)), captions, references
        )


@contextmanager
def _any_letters() -> Iterator[None]:
    """A letter of a user's name that the font lacks is drawn as a box, without a warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


class _Sheet:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.files: dict[str, Path] = {}

    @contextmanager
    def figure(self, name: str, title: str, width: float, height: float) -> Iterator[Figure]:
        with blank_figure(width, height) as drawing, _any_letters():
            yield drawing
            self.files[title] = path = self._folder / f"{name}.svg"
            drawing.savefig(path, metadata={"Date": None})
            drawing.set_layout_engine(None)  # the layout stands, and takes half the time
            drawing.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})


def _space(drawing: Figure, places: Array) -> Any:
    """Three-dimensional axes, placed by hand: no layout engine counts their labels."""
    drawing.set_layout_engine("none")
    axes = drawing.add_axes((0, 0.11, 0.8, 0.8), projection="3d")
    frame_in_space(axes, places, zoom=0.92)
    return axes


def _paths(
    axes: Any,
    paths: Mapping[str, Curve],
    references: Sequence[Curve],
    colours: Mapping[str, str],
    dimensions: int,
) -> None:
    for reference in references:
        axes.plot(*_strided(reference).values.T[:dimensions], "--", color=GREY, label="reference")
    for name, path in paths.items():
        places = _strided(path).values.T[:dimensions]
        axes.plot(*places, color=colours[name], label=_label(name), marker="o", markevery=[0], ms=4)
    if dimensions == 2:
        axes.set(xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", adjustable="datalim")
    _legend(axes)


def _against_time(
    axes: Any, curves: Mapping[str, Curve], colours: Mapping[str, str], quantity: str
) -> None:
    for name, curve in curves.items():
        axes.plot(*_envelope(curve), color=colours[name], label=_label(name))
    axes.set(xlabel="time (s)", ylabel=quantity, xlim=(0, max(c.time[-1] for c in curves.values())))
    axes.set_ylim(bottom=min(axes.dataLim.ymin, 0))
    _legend(axes)


def _label(name: str) -> str:
    """Matplotlib leaves a label that begins with an underscore out of the legend."""
    return printable(name, 40).replace("_", " _", name.startswith("_"))


def _legend(axes: Any, handles: Sequence[Any] = ()) -> None:
    shown = list({each.get_label(): each for each in handles or axes.lines}.values())
    shown, figure = shown[:_MOST_IN_LEGEND], axes.figure
    widest = 0.6 + 0.075 * max(len(each.get_label()) for each in shown)  # inches
    place = "upper center" if axes.name == "3d" else "outside upper center"
    columns = max(int(figure.get_figwidth() / widest), 1)
    figure.legend(handles=shown, loc=place, ncols=columns, columnspacing=1.2, handlelength=1.6)


def _strided(curve: Curve, most: int = _MOST_PATH_POINTS) -> Curve:
    rows = np.linspace(0, len(curve.time) - 1, min(len(curve.time), most)).round().astype(int)
    return Curve(curve.time[rows], curve.values[rows])


def _envelope(curve: Curve) -> Curve:
    """The lowest and the highest sample of each short stretch, so that no peak is lost."""
    if (width := -(-2 * len(curve.time) // _MOST_POINTS)) <= 2:
        return curve
    stretches = np.pad(curve.values, (0, -len(curve.time) % width), "edge").reshape(-1, width)
    extremes = np.sort([stretches.argmin(axis=1), stretches.argmax(axis=1)], axis=0)
    rows = (extremes + np.arange(len(stretches)) * width).T.ravel()
    return Curve(curve.time[rows], curve.values[rows])


def _spelt(word: bytes) -> str:
    return printable(word.decode(errors="replace"), 24)


def _timeline(axes: Any, words: Mapping[str, Curve]) -> None:
    colours: dict[str, str] = {}
    for row, curve in enumerate(words.values()):
        time, said = _strided(curve, _MOST_POINTS)
        firsts = np.flatnonzero(np.append(True, said[1:] != said[:-1]))
        spells = np.column_stack([time[firsts], np.diff(time[firsts], append=time[-1])])
        for word in filter(None, dict.fromkeys(said[firsts].tolist())):
            spare = _SPARE_COLOURS[len(colours.keys() - _WORD_COLOURS) % len(_SPARE_COLOURS)]
            colour = colours.setdefault(_spelt(word), _WORD_COLOURS.get(_spelt(word), spare))
            axes.broken_barh(spells[said[firsts] == word], (row - 0.4, 0.8), color=colour, lw=0)
    axes.set_yticks(range(len(words)), list(words))
    axes.set(xlabel="time (s)", ylim=(len(words) - 0.5, -0.5))
    axes.set_xlim(0, max(0.1, *(curve.time[-1] for curve in words.values())))
    axes.grid(False)
    meanings = {c: ", ".join(w for w in colours if colours[w] == c) for c in colours.values()}
    if meanings:
        _legend(
            axes, [Patch(color=colour, label=_label(text)) for colour, text in meanings.items()]
        )


def _confusion(axes: Any, confusion: Mapping[str, Mapping[str, int]]) -> None:
    """Each cell has its count, and is as dark as its share of the row."""
    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    edges = (np.arange(size + 1) - 0.5 for size in counts.shape[::-1])
    axes.pcolormesh(*edges, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "w" if shares[row, column] > 0.55 else "k"
        size = min(9, 42 / counts.shape[1])
        axes.text(column, row, counts[row, column], ha="center", va="center", c=colour, size=size)
    read = [printable(name, 16) for name in next(iter(confusion.values()))]
    slant = {"rotation": 45, "ha": "right"} if len(read) > 4 else {}
    axes.set_xticks(range(len(read)), read, **slant)
    axes.set_yticks(range(len(confusion)), [printable(name, 16) for name in confusion])
    axes.set(xlabel="phase read", ylabel="true phase", ylim=(len(confusion) - 0.5, -0.5))
    axes.grid(False)
