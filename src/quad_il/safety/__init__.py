"""What stands between every controller and the drones."""
