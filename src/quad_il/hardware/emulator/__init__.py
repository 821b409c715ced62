"""A software Crazyflie that speaks CRTP. docs/emulator.md says what it models."""
