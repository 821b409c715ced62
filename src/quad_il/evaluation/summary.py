"""A run's results in a few lines, for the terminal."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


def summary(metrics: Mapping[str, Any], folder: Path) -> str:
    """The plain values among `metrics`, one a line. Nested ones stay in metrics.json."""
    shown = {
        key: f"{value:.4g}" if isinstance(value, float) else str(value)
        for key, value in {**metrics, "folder": folder}.items()
        if value is not None and not isinstance(value, dict | list) and key != "format_version"
    }
    width = max(map(len, shown))
    return "\n".join(f"{key:<{width}}  {text}" for key, text in shown.items())


def failed(metrics: Mapping[str, Any]) -> bool:
    """Whether the run's exit status is 1."""
    return bool(metrics.get("crashed") or metrics.get("aborted"))
