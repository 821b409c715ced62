"""Controllers: the PID expert, the learned policy, and flights under either."""
