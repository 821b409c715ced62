"""Running nodes in this process: one under `ros2 run` or `ros2 launch`, all under `quad-il run`."""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import rclpy
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from quad_il.evaluation.summary import summary
from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import read_metrics
from quad_il.ros.graph import LAUNCHER_VARIABLE, LOCAL_ONLY, LONGEST_SHUTDOWN, NodePlan, claim
from quad_il.ros.node import Node, is_output_paused

try:
    from rclpy.experimental import EventsExecutor as Executor  # half the CPU of the default one
except ImportError:  # Humble
    from rclpy.executors import SingleThreadedExecutor as Executor  # type: ignore[assignment]


_LEAVING_PAUSE = 0.05  # s for the others to hear that a process has left
_LEAVING_PATIENCE = 3.0  # s
_APART_PATIENCE = 15.0  # s for the recorder to close its bag


def start_ros(arguments: list[str]) -> None:
    os.environ.update(LOCAL_ONLY)
    # The first node imports the old parser of the pip wheels, and cflib turns such warnings on.
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="lark")
    # rclpy's own handlers would close the context at once, and nodes have things to finish.
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)


def run_node(node_type: type[Node[Any]]) -> None:
    """The `main` of a node's executable."""
    try:
        with _ros(sys.argv, [node_type]) as (nodes, is_interrupted):
            nodes.append(node := node_type())
            status = _spin(nodes, is_interrupted)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        status = 2
    else:
        if node.results:
            print(summary(read_metrics(node.results), node.results), flush=True)
    sys.exit(status)


def run_together(plans: Sequence[NodePlan]) -> int:
    """Run a graph's nodes on one executor, and return its exit status."""
    with ExitStack() as stack:
        for plan in plans:
            if plan.apart:
                stack.enter_context(_running_apart(plan))
        return _run_here([plan for plan in plans if not plan.apart])


@contextmanager
def _running_apart(plan: NodePlan) -> Iterator[None]:
    """In a session of its own, so that it hears of the end only when the other nodes have left."""
    command = [plan.executable]
    if plan.package == "quad_il":
        command = [sys.executable, "-c", f"from quad_il.ros.{plan.executable} import main; main()"]
    command += [*plan.arguments, *plan.remapping_arguments]
    for name, value in plan.parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=2,  # stdout is for the results
        env={**os.environ, **LOCAL_ONLY, LAUNCHER_VARIABLE: str(os.getpid())},
        start_new_session=True,
    )
    try:
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_APART_PATIENCE)
        process.kill()
        process.wait()


def _run_here(plans: Sequence[NodePlan]) -> int:
    types = [importlib.import_module(f"quad_il.ros.{plan.executable}").NODE for plan in plans]
    with _ros([], types) as (nodes, is_interrupted):
        for node_type, plan in zip(types, plans, strict=True):
            overrides = [Parameter(name, value=value) for name, value in plan.parameters.items()]
            nodes.append(
                node_type(parameter_overrides=overrides, cli_args=plan.remapping_arguments)
            )
        return _spin(nodes, is_interrupted)


@contextmanager
def _ros(
    arguments: list[str], types: Sequence[type[Node[Any]]]
) -> Iterator[tuple[list[Node[Any]], Callable[[], bool]]]:
    """A ROS context, with a list for its nodes and a test of whether they are told to end."""
    signals: list[int] = []
    for number in {number for node_type in types for number in node_type.ending_signals}:
        signal.signal(number, lambda received, _: signals.append(received))
    launcher = int(os.environ.pop(LAUNCHER_VARIABLE, 0))

    def is_interrupted() -> bool:
        # On SIGTERM, `ros2 launch` exits without a word to its nodes.
        return bool(signals) or (launcher != 0 and os.getppid() != launcher)

    start_ros(arguments)
    nodes: list[Node[Any]] = []
    try:
        yield nodes, is_interrupted
    finally:
        with _alone():
            for node in nodes:
                node.destroy_node()
            rclpy.shutdown()


@contextmanager
def _alone() -> Iterator[None]:
    """Leave one at a time: Fast DDS 2.14 hangs if it closes while it hears another leave."""
    deadline = time.monotonic() + _LEAVING_PATIENCE
    while (lock := claim("leaving")) is None and time.monotonic() < deadline:
        time.sleep(_LEAVING_PAUSE / 5)
    with lock or nullcontext():
        time.sleep(_LEAVING_PAUSE)
        yield


def _spin(nodes: list[Node[Any]], is_interrupted: Callable[[], bool]) -> int:
    """Spin until a signal comes, a node ends or a callback fails; and then until all have ended."""
    executor = Executor()
    for node in nodes:
        executor.add_node(node)
    gc.freeze()  # a full collection over numba's objects would pause a control loop for 50 ms
    has_failed = False

    def spin_once() -> None:
        nonlocal has_failed
        try:
            executor.spin_once(timeout_sec=0.05)
        except Exception:  # one node's fault must not stop a backend in this process from landing
            if not (has_failed or is_output_paused()):
                traceback.print_exc()
            has_failed = True

    while not (has_failed or is_interrupted()) and all(node.exit_status is None for node in nodes):
        spin_once()
    cause = max(node.exit_status or 0 for node in nodes) or int(has_failed)
    for node in nodes:
        if node.exit_status is None:
            node.interrupt()
    deadline = time.monotonic() + LONGEST_SHUTDOWN
    while any(node.exit_status is None for node in nodes) and time.monotonic() < deadline:
        spin_once()
    executor.shutdown()
    return cause or max(1 if node.exit_status is None else node.exit_status for node in nodes)
