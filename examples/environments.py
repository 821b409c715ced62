"""A Gymnasium vector environment flown by its expert, and a PettingZoo one by a simple rule."""

import gymnasium
import numpy as np

import quad_il.envs

envs = gymnasium.make_vec("quad_il/Tracking-v0", num_envs=256, expert="geometric", noise=1)
observations, info = envs.reset(seed=0)
for _ in range(800):
    observations, rewards, terminated, truncated, info = envs.step(info["expert_action"])
print(f"Tracking: the expert is {1000 * info['error'].mean():.0f} mm off its paths after 4 s")

env = quad_il.envs.parallel_env("Circle")
observations, infos = env.reset(seed=0)
while env.agents:
    actions = {agent: 4 * (seen[3:6] - seen[:3]) for agent, seen in observations.items()}
    observations, rewards, terminated, truncated, infos = env.step(actions)
distance = np.mean([info["distance"] for info in infos.values()])
print(f"Circle: the drones end {1000 * distance:.0f} mm from their targets")
