name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # Without it, pip takes the CUDA build of torch, which is several gigabytes.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  wheels:
    name: make test, without ROS installed
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  jazzy:
    name: colcon and ros2 launch, on ROS 2 Jazzy
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/quad_il
      - name: Install
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends python3-venv
          rosdep update --rosdistro jazzy
          rosdep install --from-paths src --ignore-src --rosdistro jazzy --default-yes
          python3 -m venv --system-site-packages /opt/venv
          /opt/venv/bin/pip install --constraint src/quad_il/constraints-dev.txt \
            "./src/quad_il[crazyflie,test]" "setuptools<80"
          /opt/venv/bin/pip uninstall --yes quad_il
          rm -rf src/quad_il/build
      - name: Build
        run: |
          source /opt/ros/jazzy/setup.bash
          /opt/venv/bin/python -m colcon build
      - name: Launch every graph
        run: |
          source install/setup.bash
          /opt/venv/bin/python -m pytest src/quad_il/test/test_launch_files.py
