"""Whole commands against `python -c "import torch"`, and the first-ever compilation."""

import os
import sys
import tempfile

import numpy as np

from common import QUAD_IL, SEEDS, run_measured, show

COMMANDS = [
    words.split() for words in ("--help", "fly", "fly --controller paper", "train controller")
]


def main():
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": {**os.environ, "NUMBA_CACHE_DIR": f"{folder}/cache"}}
        cold, warm = (run_measured([*QUAD_IL, "fly"], **options)[0] for _ in range(2))
        show("first-ever compilation (s)", [cold - warm])

        for words in COMMANDS:
            rows = []
            for seed in SEEDS:
                torch_time, _ = run_measured([sys.executable, "-c", "import torch"])
                seeded = [] if "--help" in words else ["--seed", str(seed)]
                seconds, memory = run_measured([*QUAD_IL, *words, *seeded], **options)
                rows.append((seconds, seconds / torch_time, memory))
            for unit, values in zip(("s", "x import torch", "MB"), np.transpose(rows), strict=True):
                show(f"quad-il {' '.join(words)} ({unit})", values)


if __name__ == "__main__":
    main()
