# A signal of your own: an upright loop, which sends the followers up and round the other way.
#   quad-il train classifier --signals examples/loop_signal.yaml --out runs/loop
extends: gestures
signals:
  loop:
    path: [[0.5, 0, 0.5], [0, 0, 1], [-0.5, 0, 0.5]]
    size: [0.35, 0.45]
    seconds: [2.8, 3.6]
    response: {above: 0.4, orbit_speed: -0.4}
