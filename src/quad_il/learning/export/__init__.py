"""Policies as ONNX, as C and as a Crazyflie controller. None of this needs torch."""
