# Four Crazyflies with Flow decks on one Crazyradio, in Crazyswarm2's crazyflies.yaml format.
# Put each drone on its mark with its nose along +x: a Flow deck cannot tell where it is.
fileversion: 3

robots:
  leader:
    enabled: true
    type: flow
    uri: radio://0/80/2M/E7E7E7E701
    initial_position: [0.0, 0.0, 0.0]  # m
  follower:
    enabled: true
    type: flow
    uri: radio://0/80/2M/E7E7E7E702
    initial_position: [-1.2, 0.0, 0.0]
  follower2:
    enabled: true
    type: flow
    uri: radio://0/80/2M/E7E7E7E703
    initial_position: [0.6, -1.0, 0.0]
  follower3:
    enabled: true
    type: flow
    uri: radio://0/80/2M/E7E7E7E704
    initial_position: [0.6, 1.0, 0.0]

robot_types:
  flow:
    motion_capture:
      tracking: vendor  # Crazyswarm2 requires the key, even without motion capture

all:
  reference_frame: world
  firmware_params:
    stabilizer:
      estimator: 2   # Kalman
      controller: 1  # PID; Mellinger does not follow velocity commands
  firmware_logging:
    enabled: true
    default_topics:
      pose: {frequency: 10}   # Hz
      status: {frequency: 5}
