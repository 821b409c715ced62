"""report.html: one file without scripts, in which every name is text."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from quad_il.evaluation.assessment import Assessment
from quad_il.evaluation.summary import printable
from quad_il.formats.run_folder import to_json

Figures = Mapping[str, Path]  # SVG files by title

_NARROW = ("Paths", "Paths from above", "Confusion")
_LABELS = {
    "duration_s": "Duration (s)",
    "rmse_m": "Position RMSE (m)",
    "max_error_m": "Largest error (m)",
    "settled_from_s": "Settled from (s)",
    "settled_rmse_m": "Settled position RMSE (m)",
    "f": "Imitation error F",
    "f_constant_hover": "F of a constant hover command",
    "accuracy": "Phase accuracy",
    "settled_accuracy": "Settled phase accuracy",
    "detection_delay_s": "Detection delay, median (s)",
    "detection_delay_p90_s": "Detection delay, 90th percentile (s)",
    "slot_rmse_m": "Slot RMSE (m)",
    "settled_slot_rmse_m": "Settled slot RMSE (m)",
    "action_variance": "Action variance (m²/s²)",
    "rms_jerk": "RMS jerk (m/s³)",
    "min_separation_m": "Least separation (m)",
    "max_touchdown_speed": "Hardest touchdown (m/s)",
    "rate_hz": "Rate (Hz)",
    "longest_gap_s": "Longest gap (s)",
    "distance_m": "Distance (m)",
    "max_speed": "Top speed (m/s)",
    "max_height_m": "Top height (m)",
}
_HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff;
  max-width: 1200px; margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h1 { font-size: 1.6em; margin-bottom: .2em }
h2 { font-size: 1.15em; margin: 1.6em 0 .5em }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; text-align: right; border-bottom: 1px solid #e4e4e4 }
th:first-child { text-align: left; padding-left: 0 }
thead th { border-color: #777 }
tbody th { font-weight: normal }
.row { display: flex; flex-wrap: wrap; gap: 1em 2em }
figure { margin: 0; flex: 1 1 520px; max-width: 840px }
figure.narrow { flex: 0 1 380px }
figure img { width: 100% }
figcaption, .source { color: #555 }
.notes { background: #fff6e0; padding: .6em 2em }
pre { white-space: pre-wrap }
@media print { figure, table { break-inside: avoid } }
</style>
"""


def plain_metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in metrics.items()
        if value is not None and not isinstance(value, dict | list)
    }


def write_page(
    path: Path, runs: Sequence[Assessment], figures: Sequence[Figures], comparison: Figures
) -> None:
    is_one = len(runs) == 1
    title = _text(runs[0].name) if is_one else f"{len(runs)} runs"
    parts = [_HEAD, f"<title>{title}</title><h1>{title}</h1>"]
    parts += [f'<div class="source">{_text(str(run.log.source))}</div>' for run in runs]

    def within(run: Assessment, text: str) -> str:
        return text if is_one else f"{run.name}: {text}"

    if notes := [within(run, note) for run in runs for note in run.log.notes]:
        parts += ['<ul class="notes">', *(f"<li>{_text(note)}" for note in notes), "</ul>"]
    drones = [
        (within(run, name) if is_one or len(run.paths) > 1 else run.name, own)
        for run in runs
        for name, own in run.metrics["drones"].items()
    ]
    parts += ['<div class="row">']
    parts += [_table("Metrics", [(run.name, plain_metrics(run.metrics)) for run in runs])]
    parts += [_table("Drones", drones), "</div>"]
    if is_one:
        parts += [_row("Figures", figures[0].items(), _NARROW)]
    else:
        parts += [_row("Together", comparison.items(), ())]
        for kind in dict.fromkeys(kind for own in figures for kind in own):
            files = [
                (r.name, own[kind]) for r, own in zip(runs, figures, strict=True) if kind in own
            ]
            parts += [_row(kind, files, [run.name for run in runs if kind in _NARROW])]
    for run in runs:
        if run.log.config:
            parts += [f"<details><summary>{_text(within(run, 'Settings'))}</summary>"]
            parts += [f"<pre>{escape(to_json(run.log.config))}</pre></details>"]
    path.write_text("\n".join([*parts, "</html>\n"]), encoding="utf-8")


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else escape(printable(str(value), 500))


def _table(title: str, columns: Sequence[tuple[str, Mapping[str, Any]]]) -> str:
    rows = []
    for key in dict.fromkeys(key for _, values in columns for key in values):
        label = _LABELS.get(key, key.replace("_", " ").capitalize())
        cells = "".join(f"<td>{_text(values.get(key, '–'))}" for _, values in columns)
        rows.append(f'<tr><th title="{key}">{label}{cells}')
    names = "".join(f"<th>{_text(name)}" for name, _ in columns)
    table = f"<table><thead><tr><th>{names}<tbody>{''.join(rows)}</table>"
    return f'<section class="table"><h2>{title}</h2>{table}</section>'


def _row(title: str, files: Iterable[tuple[str, Path]], narrow: Sequence[str]) -> str:
    parts = []
    for caption, file in files:
        source = f"data:image/svg+xml;base64,{base64.b64encode(file.read_bytes()).decode()}"
        parts.append(
            f'<figure class="{"narrow" * (caption in narrow)}"><figcaption>{_text(caption)}'
            f'</figcaption><img alt="{_text(caption)}" src="{source}"></figure>'
        )
    return f'<h2>{title}</h2><div class="row">{"".join(parts)}</div>'
