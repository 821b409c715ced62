# The thesis's sequence: about 4 s each of hover, move and land.
format_version: 1
height: 1.0                            # m, of the take-off
steps:
  - hover: 4                           # s
  - move: {by: [2, 0, 0], speed: 0.5}  # m in the world frame; m/s
  - land: {speed: 0.25}                # m/s
