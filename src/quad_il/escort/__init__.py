"""A leader that signals by its motion, and followers that read it."""
