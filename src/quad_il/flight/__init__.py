"""The vehicle and its world: airframe, dynamics, allocation, sensors, references."""
