"""The thesis's four figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from quad_il.escort.machine import State
from quad_il.escort.settings import Phase
from quad_il.escort.signals import NO_SIGNAL
from quad_il.escort.simulation import EscortLog
from quad_il.evaluation.figures import BLUE, GREEN, GREY, ORANGE, RED, figure
from quad_il.safety.plane import Codes

_PHASE_COLOURS = {Phase.HOVER: GREEN, Phase.MOVE: BLUE, Phase.LAND: RED, Phase.NO_DATA: GREY}
_GESTURE, _GESTURE_COLOUR = len(Phase), "purple"  # drawn as one more phase
_STATE_COLOURS = {
    State.ORBIT: GREEN,
    State.TRAIL: ORANGE,
    State.HOLD: GREY,
    State.WATCH: "yellowgreen",
    State.ACKNOWLEDGE: "purple",
    State.STAY: "saddlebrown",
    State.HOME: "deepskyblue",
}
_SHADE = 0.12
_READING_STRIP = 0.04  # of the axes' height


def draw_escort(folder: Path, logs: Sequence[EscortLog]) -> None:
    """Figure 1 shows each of `logs`, and the others the first."""
    _draw_trajectories(folder / "trajectories.png", logs)
    _draw_actions(folder / "actions.png", logs[0])
    _draw_responses(folder / "responses.png", logs[0])
    _draw_speeds(folder / "speeds.png", logs[0])


def _style(log: EscortLog, drone: int) -> dict[str, Any]:
    """The followers look alike, so they share an entry in the legend."""
    if drone == 0:
        return {"color": BLUE, "label": "leader"}
    label = "followers" if len(log.names) > 2 else "follower"
    return {"color": ORANGE, "label": label if drone == 1 else "_unlisted"}


def _draw_trajectories(path: Path, logs: Sequence[EscortLog]) -> None:
    with figure(path, 1 + 4.4 * len(logs), 4.4) as drawing:
        for number, log in enumerate(logs, start=1):
            axes: Any = drawing.add_subplot(1, len(logs), number, projection="3d")
            for drone in range(len(log.names)):
                position, style = log.motion[:, drone, :3], _style(log, drone)
                axes.plot(*position.T, "--" if drone else "-", **style)
                axes.plot(*position[0], "o", color=style["color"])
            axes.set(xlabel="x (m)", ylabel="y (m)", zlabel="z (m)", title=f"Episode {number}")
            axes.set_aspect("equalxy", adjustable="datalim")
            axes.set_box_aspect((4, 4, 2.5), zoom=0.88)
            for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
                axis.set_major_locator(MaxNLocator(4))
        drawing.axes[0].legend(title="A dot marks the start", loc="upper left")


def _draw_actions(path: Path, log: EscortLog) -> None:
    with figure(path, 9, 3.6) as drawing:
        axes = drawing.subplots()
        for values, name, colour in zip(
            log.command[:, 1].T, "xyz", (BLUE, ORANGE, "k"), strict=True
        ):
            axes.plot(log.time - log.time[0], values, color=colour, label=f"v{name}")
        who = "first follower" if len(log.names) > 2 else "follower"
        axes.set(ylabel="commanded velocity (m/s)", title=f"The {who}'s actions")
        _show_phases(axes, log)


def _draw_speeds(path: Path, log: EscortLog) -> None:
    """As in the thesis, from the differences of the positions."""
    time = log.time - log.time[0]
    speeds = np.linalg.norm(np.diff(log.motion[..., :3], axis=0), axis=2).T / np.diff(time)
    with figure(path, 9, 3.6) as drawing:
        axes = drawing.subplots()
        for drone, speed in enumerate(speeds):
            axes.plot(time[1:], speed, **_style(log, drone))
        axes.set(ylabel="speed (m/s)", title="Speeds")
        _show_phases(axes, log)


def _draw_responses(path: Path, log: EscortLog) -> None:
    time = log.time - log.time[0]
    with figure(path, 10, 4) as drawing:
        above, side = drawing.subplots(1, 2)
        above.plot(*log.motion[:, 0, :2].T, color=BLUE)
        side.plot(time, log.motion[:, 0, 2], color=BLUE)
        colours = {"leader": BLUE}
        for follower, states in enumerate(log.state.T, start=1):
            for state, rows in _spells(states):
                if state in (State.WAIT, State.LANDED):
                    continue
                vertical = "k" if state in (State.TAKE_OFF, State.DESCEND, State.LEAVE) else RED
                colour = colours[str(State(state))] = _STATE_COLOURS.get(State(state), vertical)
                above.plot(*log.motion[rows, follower, :2].T, color=colour)
                side.plot(time[rows], log.motion[rows, follower, 2], color=colour)
        above.plot(*log.motion[-1, :, :2].T, "kx")
        above.set(xlabel="x (m)", ylabel="y (m)", title="From above; a cross marks the end")
        above.set_aspect("equal", adjustable="datalim")
        side.set(xlabel="time (s)", ylabel="height (m)", title="Each follower by its state")
        lines = [Line2D([], [], color=colour, label=name) for name, colour in colours.items()]
        drawing.legend(handles=lines, loc="outside right center")


def _show_phases(axes: Any, log: EscortLog) -> None:
    """Shade by the true phase, with a strip on top for the phase that was read."""
    time = log.time - log.time[0]
    true, read = shown_phases(log)
    kinds = [(int(phase), str(phase), colour) for phase, colour in _PHASE_COLOURS.items()]
    if log.words:
        kinds.append((_GESTURE, "gesture or\nunknown", _GESTURE_COLOUR))
    for phases, bottom, alpha in ((true, 0, _SHADE), (read, 1 - _READING_STRIP, 1)):
        for phase, _, colour in kinds:
            spans = [(time[r][0], np.ptp(time[r])) for p, r in _spells(phases) if p == phase]
            place = {"transform": axes.get_xaxis_transform(), "linewidth": 0}
            axes.broken_barh(spans, (bottom, 1 - bottom), color=colour, alpha=alpha, **place)
    low = min(line.get_ydata().min(initial=0) for line in axes.lines)
    high = max(line.get_ydata().max(initial=0.1) for line in axes.lines)
    axes.set(xlabel="time (s)", xlim=(0, max(time[-1], 0.1)))
    axes.set_ylim(low - 0.05 * (high - low), high + 0.12 * (high - low))
    patches = [Patch(color=colour, label=name) for _, name, colour in kinds]
    axes.figure.legend(loc="outside right upper")
    axes.figure.legend(
        handles=patches, title="Shade: true\nStrip: as read", loc="outside right lower"
    )


def shown_phases(log: EscortLog) -> tuple[Codes, Codes]:
    """(rows,) true, and as the first follower read them. It ignores a phase during a gesture."""
    if log.signal_true is None or log.signal is None:
        return log.phase_true, log.phase[:, 0]
    return (
        np.where(log.signal_true == NO_SIGNAL, log.phase_true, _GESTURE),
        np.where(log.signal[:, 0] == NO_SIGNAL, log.phase[:, 0], _GESTURE),
    )


def _spells(values: Any) -> list[tuple[int, slice]]:
    """Each run of equal values, with its rows and the next one, so that drawn runs join."""
    firsts = [0, *(np.flatnonzero(np.diff(values)) + 1)]
    stops = [*firsts[1:], len(values)]
    return [(values[a], slice(a, b + 1)) for a, b in zip(firsts, stops, strict=True)]
