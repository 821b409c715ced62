"""Gymnasium and PettingZoo environments over the batched simulator. Importing registers them."""

from importlib.util import find_spec

if not (find_spec("gymnasium") and find_spec("pettingzoo")):
    raise ModuleNotFoundError(
        "quad_il.envs needs Gymnasium and PettingZoo. Install them: pip install '.[rl]'"
    )

import gymnasium

from quad_il.envs.parallel import parallel_env
from quad_il.tasks.catalogue import TASKS

__all__ = ["parallel_env"]

for _name in TASKS:
    gymnasium.register(
        f"quad_il/{_name}-v0",
        entry_point="quad_il.envs.gym:TaskEnv",
        vector_entry_point="quad_il.envs.gym:TaskVectorEnv",
        kwargs={"task": _name},
    )
