# Each Flow deck drifts on its own, so the drones keep further apart and do not fly for long.
format_version: 1
deck: deck.bcFlow2
knows_its_place: false
flight_time: 60        # s
mark_tolerance: 0.1    # m
settings:
  spacing: 0.8         # m: 0.6 and an allowance for drift. The orbit is 0.2 m wider
  speed_max: 1.2       # m/s
  geofence: {x: [-3.5, 3.5], y: [-3.5, 3.5], ceiling: 2.0}
