"""Five seeds of each agile policy, trained once and shared by the benchmarks.

They are kept in runs/agile_policies. Delete that folder after changing how policies are trained.
"""

from pathlib import Path

from common import SEEDS
from quad_il import api

FOLDER = Path(__file__).parents[1] / "runs" / "agile_policies"


def trained(airframe, recipe="agile"):
    """`airframe` is a shipped name or a file."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    files = [FOLDER / f"{recipe}_{Path(airframe).stem}_{seed}.safetensors" for seed in SEEDS]
    for seed, file in zip(SEEDS, files, strict=True):
        if not file.exists():
            api.train(airframe, recipe, seed=seed).save(file)
    return [api.load_policy(file) for file in files]
