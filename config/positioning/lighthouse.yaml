# Each drone must already hold the geometry of the base stations.
format_version: 1
deck: deck.bcLighthouse4
knows_its_place: true
flight_time: 240      # s
mark_tolerance: 0.25  # m
settings:
  spacing: 0.6        # m
  speed_max: 1.5      # m/s
  geofence: {x: [-3.5, 3.5], y: [-3.5, 3.5], ceiling: 2.0}
