# ROS 2 Jazzy, Crazyswarm2 and quad_il. This file is linted, but no image has been built from it.
FROM ros:jazzy
SHELL ["/bin/bash", "-o", "pipefail", "-c"]

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        libusb-1.0-0 \
        python3-venv \
        ros-jazzy-crazyflie \
        ros-jazzy-crazyflie-description \
        ros-jazzy-crazyflie-interfaces \
        ros-jazzy-crazyflie-server-cpp \
        ros-jazzy-crazyflie-server-py \
        ros-jazzy-motion-capture-tracking \
        ros-jazzy-rviz2 \
    && rm -rf /var/lib/apt/lists/*

# The system's packages give the environment colcon and what rclpy needs.
RUN python3 -m venv --system-site-packages /opt/venv
ENV PATH=/opt/venv/bin:$PATH
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch==2.13.0

WORKDIR /opt/quad_il
COPY . src/quad_il
# pip supplies the libraries, and colcon the package. Run by the environment's Python, colcon
# writes that Python into each node's script, so that the nodes find those libraries.
RUN pip install --no-cache-dir "./src/quad_il[crazyflie]" "setuptools<80" \
    && pip uninstall --yes quad_il \
    && rm -rf src/quad_il/build \
    && source /opt/ros/jazzy/setup.bash \
    && python -m colcon build --merge-install --packages-select quad_il

# Crazyswarm2's cflib server runs under the system's Python, and needs cflib from the environment.
ENV PYTHONPATH=/opt/venv/lib/python3.12/site-packages \
    PATH=/opt/quad_il/install/lib/quad_il:$PATH \
    ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST

USER ubuntu
WORKDIR /home/ubuntu/work
ENTRYPOINT ["/bin/bash", "-c", "source /opt/quad_il/install/setup.bash && exec \"$@\"", "--"]
CMD ["bash"]
