"""Figures of tracking flights and of DAgger: figures 3, 4 and 5 of the paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import cm, colors, ticker
from matplotlib.axes import Axes

from quad_il.compute.records import to_array
from quad_il.control.rollout import Flights
from quad_il.evaluation.figures import BLUE, GREY, ORANGE, RED, figure
from quad_il.evaluation.tracking import position_error
from quad_il.flight.references import Array

EXPERT, NETWORK = "expert", "network"
_COLOURS = {EXPERT: BLUE, NETWORK: ORANGE}
_LEAST_SHOWN_MM = 0.5  # all flights start at one point, which a log scale cannot show


def draw_flights(path: Path, flights: Mapping[str, Flights]) -> None:
    """Single flights by `EXPERT` or `NETWORK`, and the last one's commands beside their labels."""
    with figure(path, 10, 5) as drawing:
        axes = drawing.subplot_mosaic(
            [["above", "height"], ["above", "error"], ["above", "thrust"], ["above", "torque"]]
        )
        pilot, last = list(flights.items())[-1]
        _reference_from_above(axes["above"], last)
        axes["height"].plot(last.time, last.samples.target.z, "--", color=GREY)
        for order, (name, flight) in enumerate(flights.items()):
            style: dict[str, Any] = {
                "color": _COLOURS[name],
                "lw": 2.4 if order < len(flights) - 1 else 1.2,
            }
            _path_from_above(axes["above"], flight, label=name, **style)
            axes["height"].plot(flight.time, flight.samples.state.position.z, **style)
            axes["error"].plot(flight.time, position_error(flight), **style)

        label, command = to_array(last.samples.label)[:, 0], to_array(last.samples.command)[:, 0]
        curves = [(command, _COLOURS[pilot], 1.2)]
        if pilot == NETWORK:
            curves.insert(0, (label, BLUE, 2.4))
        for wrench, colour, width in curves:
            axes["thrust"].plot(last.time, wrench[:, 0], color=colour, lw=width)
            axes["torque"].plot(
                last.time, np.linalg.norm(wrench[:, 1:], axis=1), color=colour, lw=width
            )

        names = {
            "height": "z (m)",
            "error": "error (m)",
            "thrust": "thrust (N)",
            "torque": "torque (N·m)",
        }
        for key, name in names.items():
            axes[key].set_ylabel(name)
            axes[key].tick_params(labelbottom=key == "torque")
        axes["torque"].set_xlabel("time (s)")
        drawing.legend(loc="outside upper center", ncols=3)


def draw_learning_curves(path: Path, history: Sequence[Mapping[str, float]], best: int) -> None:
    """Training cost and F after each epoch, with the kept checkpoint marked."""
    epochs = max(row["epoch"] for row in history) + 1
    rounds = [row["round"] + (row["epoch"] + 1) / epochs for row in history]
    with figure(path, 8, 3) as drawing:
        curves = (("cost", "training cost"), ("f", "validation F"))
        for axes, (key, name) in zip(drawing.subplots(1, 2), curves, strict=True):
            axes.semilogy(rounds, [row[key] for row in history], ".-", color=BLUE)
            axes.plot(
                rounds[best], history[best][key], "o", color=RED, fillstyle="none", label="kept"
            )
            axes.set(xlabel="DAgger rounds", ylabel=name)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
            _label_log_axis(axes)
        axes.legend()


def draw_rounds(path: Path, flights: Sequence[Flights], expert: Flights | None) -> None:
    """The network's own flight after each round; later rounds are darker.

    Good rounds all look alike from above. Their distance from the expert's flight tells them apart.
    """
    shades = cm.ScalarMappable(colors.Normalize(0.5, len(flights) + 0.5), "viridis_r")
    with figure(path, 11, 4.5) as drawing:
        above, apart = drawing.subplots(1, 2, width_ratios=(2, 3))
        _reference_from_above(above, max(flights, key=lambda flight: len(flight.time)))
        for number, flight in enumerate(flights, start=1):
            colour = shades.to_rgba(np.array(number))
            _path_from_above(above, flight, color=colour)
            distance = _distance_between(flight, expert) if expert else position_error(flight)
            so_far = np.sqrt(np.cumsum(distance**2) / np.arange(1, len(distance) + 1))
            apart.semilogy(flight.time, 1000 * so_far, color=colour, lw=1.8)
        other = "expert's flight" if expert else "reference"
        apart.set(xlabel="time (s)", ylabel=f"distance from the {other}, RMS so far (mm)")
        apart.set_ylim(bottom=max(apart.get_ylim()[0], _LEAST_SHOWN_MM))
        _label_log_axis(apart)
        ticks = ticker.MaxNLocator(integer=True, min_n_ticks=1)
        drawing.colorbar(shades, ax=apart, label="DAgger rounds", ticks=ticks)


def _distance_between(flight: Flights, other: Flights) -> Array:
    """m at each of `flight`'s times, or NaN once `other` has ended."""
    theirs = [
        np.interp(flight.time, other.time, axis[:, 0], right=np.nan)
        for axis in other.samples.state.position
    ]
    return np.linalg.norm(to_array(flight.samples.state.position)[:, 0].T - theirs, axis=0)


def _label_log_axis(axes: Axes) -> None:
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def _reference_from_above(axes: Axes, flight: Flights) -> None:
    target = flight.samples.target
    axes.plot(target.x, target.y, "--", color=GREY, label="reference")
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")


def _path_from_above(axes: Axes, flight: Flights, **style: Any) -> None:
    position = flight.samples.state.position
    axes.plot(position.x, position.y, **style)
    if flight.crash.any():
        axes.plot(position.x[-1], position.y[-1], "x", color=RED)
