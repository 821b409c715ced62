# A gesture leaves a hover, passes the points of its path at even intervals, and returns.
# Points are [forward, left, up] in units of `size`; "forward" may be any heading.
# `size` (m) and `seconds` are the ranges in which a gesture is recognised.
format_version: 1
signals:
  wiggle:  # spread out
    path: [[0, 1, 0], [0, -1, 0], [0, 1, 0], [0, -1, 0]]
    size: [0.12, 0.18]
    seconds: [3.2, 4.0]
    response: {spread: 1.6}
  bob:  # close in
    path: [[0, 0, 1], [0, 0, 0], [0, 0, 1]]
    size: [0.25, 0.35]
    seconds: [2.6, 3.4]
    response: {spread: 1.0}
  circle:  # hold position
    path: [[0.35, 0.15, 0], [0.5, 0.5, 0], [0.35, 0.85, 0], [0, 1, 0],
           [-0.35, 0.85, 0], [-0.5, 0.5, 0], [-0.35, 0.15, 0]]
    size: [0.35, 0.45]
    seconds: [2.8, 3.6]
    response: {then: stay}
  zigzag:  # go home: a Z, and back to its start
    path: [[0, -1, 0], [-1, 0, 0], [-1, -1, 0]]
    size: [0.25, 0.32]
    seconds: [3.0, 3.8]
    response: {then: home}

# Every follower's answer. It is vertical, so it keeps the spacing.
acknowledgement:
  path: [[0, 0, -1], [0, 0, 1]]
  size: [0.14, 0.22]
  seconds: [1.8, 2.4]
