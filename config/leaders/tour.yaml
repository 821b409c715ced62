# Every response in one flight: two orbits, a curve, a landing that is called off, and a real one.
format_version: 1
height: 1.0
steps:
  - hover: 6
  - move: {by: [4.7, 0, 0], speed: 0.7, turn: 180}  # sets out along x and turns left: a half circle
  - land: {speed: 0.4, abort_at: 0.4}
  - move: {by: [-2, -1, 0.8], speed: 0.6}
  - hover: 4
  - land: {speed: 0.4}
