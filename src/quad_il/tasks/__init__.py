"""Reinforcement learning tasks on the batched simulator, free of any learning library."""
