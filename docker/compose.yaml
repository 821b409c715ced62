# From the repository's root, on Linux:
#   docker compose -f docker/compose.yaml run --rm quad_il quad-il doctor
# For rviz, first run: xhost +si:localuser:$USER
name: quad_il

services:
  quad_il:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      DISPLAY: ${DISPLAY:-:0}
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
      ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
    # So that ROS tools on this computer, and on no other, see the graph.
    network_mode: host
    ipc: host
    volumes:
      - ..:/home/ubuntu/work  # fleet files come from here, and runs/ goes here
      - /tmp/.X11-unix:/tmp/.X11-unix:ro
      - /dev/bus/usb:/dev/bus/usb  # as a folder, so that a replugged radio appears
    device_cgroup_rules:
      - c 189:* rw  # USB devices; the host's udev rule still decides who may open them
    group_add:
      - plugdev
    # Stopping the container is Ctrl-C, with time to land.
    init: true
    stop_signal: SIGINT
    stop_grace_period: 30s
    stdin_open: true
    tty: true
