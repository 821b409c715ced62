# Each of the shipped gestures, and what it does to the formation.
format_version: 1
height: 1.0
steps:
  - hover: 3
  - signal: wiggle                        # spread out
  - hover: 3
  - signal: bob                           # close in
  - move: {by: [2.2, 0, 0], speed: 0.4}
  - hover: 3
  - signal: circle                        # hold position
  - move: {by: [0, 0, 0.5], speed: 0.4}   # alone
  - signal: zigzag                        # go home
  - hover: 2
  - land
