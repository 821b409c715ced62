"""An escort flight as a GIF."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.ticker import MultipleLocator
from PIL import Image

from quad_il.escort.machine import State
from quad_il.escort.settings import Phase
from quad_il.escort.simulation import EscortLog
from quad_il.evaluation.escort_figures import drone_colour
from quad_il.evaluation.figures import blank_figure

_FRAMES_PER_SECOND = 10
_MOST_FRAMES = 300  # a longer flight is shown faster
_COLOURS = 48
_TAIL = 5.0  # s


def animate_escort(path: Path, log: EscortLog) -> None:
    time, positions = log.time - log.time[0], log.motion[..., :3]
    frames = min(round(time[-1] * _FRAMES_PER_SECOND) + 1, _MOST_FRAMES)
    rows = np.searchsorted(time, np.linspace(0, time[-1], frames)).clip(max=len(time) - 1)
    with blank_figure(5.4, 3.6) as drawing:
        drawing.set_layout_engine("none")
        axes: Any = drawing.add_axes((0, 0.02, 1, 0.98), projection="3d")
        _frame_the_flight(axes, positions.reshape(-1, 3))
        canvas = FigureCanvasAgg(drawing)
        canvas.draw()
        background = canvas.copy_from_bbox(drawing.bbox)
        marks = [
            (
                axes.plot([], [], [], color=drone_colour(drone), alpha=0.7)[0],
                axes.plot([], [], [], ":o", color=drone_colour(drone), markevery=[1], ms=8)[0],
            )
            for drone in range(positions.shape[1])
        ]
        clock = drawing.text(0.97, 0.94, "", ha="right")
        signal = drawing.text(0.03, 0.94, "", color=drone_colour(0), weight="bold")
        response = drawing.text(0.03, 0.88, "", color=drone_colour(1), weight="bold")

        def frame(row: int) -> Image.Image:
            recent = slice(np.searchsorted(time, time[row] - _TAIL), row + 1)
            for drone, (tail, body) in enumerate(marks):
                x, y, z = positions[row, drone]
                tail.set_data_3d(*positions[recent, drone].T)
                body.set_data_3d([x, x], [y, y], [0, z])  # on a plumb line, to show its height
            clock.set_text(f"{time[row]:.1f} s")
            signal.set_text(f"leader: {Phase(log.phase_true[row])!s}")
            read, state = Phase(log.phase[row, 0]), State(log.state[row, 0])
            response.set_text(f"follower: reads {read!s}, state {state!s}")
            canvas.restore_region(background)
            for artist in (*axes.lines, *drawing.texts):
                drawing.draw_artist(artist)
            return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

        # With one palette and no dithering, a frame stores only the pixels that changed.
        palette = frame(rows[len(rows) // 2]).quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
        first, *rest = (
            frame(row).quantize(palette=palette, dither=Image.Dither.NONE) for row in rows
        )
    first.save(path, save_all=True, append_images=rest, duration=1000 // _FRAMES_PER_SECOND, loop=0)


def _frame_the_flight(axes: Any, positions: Any) -> None:
    low, high = np.nanmin(positions, axis=0) - [0.3, 0.3, 0], np.nanmax(positions, axis=0) + 0.3
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(0, high[2]))
    axes.set(xlabel="x (m)", ylabel="y (m)", zlabel="z (m)")
    axes.set_box_aspect(high - low, zoom=1.05)
    axes.view_init(elev=26, azim=-65)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.set_major_locator(MultipleLocator(np.ceil(max(high - low) / 6)))
