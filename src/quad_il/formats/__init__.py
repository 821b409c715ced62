"""Reading and writing: configuration, tracks, weights and run folders."""
