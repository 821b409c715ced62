"""How a law written once runs on floats, arrays, tensors and compiled batches."""
