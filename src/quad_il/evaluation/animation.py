"""Any flight as a GIF."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.ticker import MaxNLocator
from PIL import Image

from quad_il.evaluation.figures import GREY, blank_figure, series_colour
from quad_il.flight.references import Array

_FRAMES_PER_SECOND = 10
_MOST_FRAMES = 300  # a longer flight is shown faster
_COLOURS = 48
_TAIL = 5.0  # s
_LEAST_SHAPE = 0.3  # of the longest side, for the others


def animate_flight(
    path: Path,
    time: Array,
    positions: Array,
    captions: Callable[[int], Sequence[str]],
    references: Sequence[Array] = (),
) -> None:
    """`positions` is (rows, drones, 3). `captions` gives a row's line of text for each drone."""
    time = time - time[0]
    frames = min(round(time[-1] * _FRAMES_PER_SECOND) + 1, _MOST_FRAMES)
    rows = np.searchsorted(time, np.linspace(0, time[-1], frames)).clip(max=len(time) - 1)
    colours = [series_colour(drone) for drone in range(positions.shape[1])]
    with blank_figure(5.4, 3.6) as drawing:
        drawing.set_layout_engine("none")
        axes: Any = drawing.add_axes((0, 0.02, 1, 0.98), projection="3d")
        for reference in references:
            axes.plot(*reference.T, "--", color=GREY, lw=0.8)
        frame_in_space(axes, np.concatenate([positions.reshape(-1, 3), *references]))
        canvas = FigureCanvasAgg(drawing)
        canvas.draw()
        background = canvas.copy_from_bbox(drawing.bbox)
        tails = [axes.plot([], [], [], color=colour, alpha=0.7)[0] for colour in colours]
        bodies = [axes.plot([], [], [], ":o", color=c, markevery=[1], ms=8)[0] for c in colours]
        clock = drawing.text(0.97, 0.94, "", ha="right")
        lines = [
            drawing.text(0.03, 0.94 - 0.05 * drone, "", color=colour, weight="bold")
            for drone, colour in enumerate(colours)
        ]

        def frame(row: int) -> Image.Image:
            recent = slice(np.searchsorted(time, time[row] - _TAIL), row + 1)
            for drone, (tail, body) in enumerate(zip(tails, bodies, strict=True)):
                x, y, z = positions[row, drone]
                tail.set_data_3d(*positions[recent, drone].T)
                body.set_data_3d([x, x], [y, y], [0, z])  # on a plumb line, to show its height
            clock.set_text(f"{time[row]:.1f} s")
            for line, caption in zip(lines, captions(row), strict=False):
                line.set_text(caption)
            canvas.restore_region(background)
            for artist in (*tails, *bodies, *drawing.texts):
                drawing.draw_artist(artist)
            return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

        # With one palette and no dithering, a frame stores only the pixels that changed.
        palette = frame(rows[len(rows) // 2]).quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
        first, *rest = (
            frame(row).quantize(palette=palette, dither=Image.Dither.NONE) for row in rows
        )
    first.save(path, save_all=True, append_images=rest, duration=1000 // _FRAMES_PER_SECOND, loop=0)


def frame_in_space(axes: Any, positions: Array, zoom: float = 1.0) -> None:
    """Three-dimensional axes around (rows, 3) positions and the floor, at one scale."""
    low, high = np.nanmin(positions, axis=0) - [0.3, 0.3, 0], np.nanmax(positions, axis=0) + 0.3
    low[2] = min(low[2], 0)
    lacking = np.maximum(_LEAST_SHAPE * max(high - low) - (high - low), 0)
    low, high = low - lacking * [0.5, 0.5, 0], high + lacking * [0.5, 0.5, 1]
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
    axes.set(xlabel="x (m)", ylabel="y (m)", zlabel="z (m)")
    axes.set_box_aspect(high - low, zoom=zoom)
    axes.view_init(elev=26, azim=-65)
    for axis, side in zip((axes.xaxis, axes.yaxis, axes.zaxis), high - low, strict=True):
        axis.labelpad = 6
        axis.set_major_locator(MaxNLocator(round(1 + 4 * side / max(high - low)), steps=[1, 2, 5]))
