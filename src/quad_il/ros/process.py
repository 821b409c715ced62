"""Running nodes in this process: one under `ros2 run` or `ros2 launch`, all under `quad-il run`."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from quad_il.evaluation.summary import summary
from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import read_metrics
from quad_il.ros.graph import LOCAL_ONLY, NodePlan
from quad_il.ros.node import Node

try:
    from rclpy.experimental import EventsExecutor as Executor  # half the CPU of the default one
except ImportError:  # Humble
    from rclpy.executors import SingleThreadedExecutor as Executor  # type: ignore[assignment]


def run_node(node_type: type[Node[Any]]) -> None:
    """The `main` of a node's executable."""
    try:
        with _ros(sys.argv) as (nodes, signals):
            nodes.append(node := node_type())
            status = _spin(nodes, signals)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        status = 2
    else:
        if node.results:
            print(summary(read_metrics(node.results), node.results), flush=True)
    sys.exit(status)


def run_together(plans: Sequence[NodePlan]) -> int:
    """Run a graph's nodes on one executor, and return its exit status."""
    with _ros([]) as (nodes, signals):
        for plan in plans:
            node_type = importlib.import_module(f"quad_il.ros.{plan.executable}").NODE
            overrides = [Parameter(name, value=value) for name, value in plan.parameters.items()]
            nodes.append(node_type(parameter_overrides=overrides))
        return _spin(nodes, signals)


@contextmanager
def _ros(arguments: list[str]) -> Iterator[tuple[list[Node[Any]], list[int]]]:
    """A ROS context, with a list for its nodes and a list of the signals received."""
    for variable, value in LOCAL_ONLY.items():
        os.environ.setdefault(variable, value)
    # rclpy's own handlers would close the context at once, and nodes have things to finish.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    nodes: list[Node[Any]] = []
    try:
        yield nodes, signals
    finally:
        for node in nodes:
            node.destroy_node()
        rclpy.shutdown()


def _spin(nodes: list[Node[Any]], signals: list[int]) -> int:
    """Spin until a signal comes or a node ends, and then until all have ended."""
    executor = Executor()
    for node in nodes:
        executor.add_node(node)
    gc.freeze()  # a full collection over numba's objects would pause a control loop for 50 ms

    while not signals and all(node.exit_status is None for node in nodes):
        executor.spin_once(timeout_sec=0.05)
    cause = max(node.exit_status or 0 for node in nodes)
    for node in nodes:
        if node.exit_status is None:
            node.interrupt()
    while any(node.exit_status is None for node in nodes):
        executor.spin_once(timeout_sec=0.05)
    executor.shutdown()
    return cause or max(node.exit_status or 0 for node in nodes)
