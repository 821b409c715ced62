"""Metrics and figures of flights and of training."""
