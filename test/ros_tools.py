"""Real node processes, and a real node to watch them with."""

import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from quad_il.formats.settings import write_yaml
from quad_il.ros import qos
from quad_il.ros.graphs import GRAPHS


class Processes:
    """A graph with one process per node, as a launch file starts it.

    `preludes` are lines of Python, by node or "*" for all, that its process runs first. With
    `alone`, a list of nodes, the other expendable ones share a process, which starts sooner.
    """

    def __init__(self, graph, folder, arguments, preludes=None, alone=None):
        given = {name: str(value) for name, value in arguments.items()}
        self.folder, plans = GRAPHS[graph].prepare({**given, "out": str(folder)})
        self.nodes, self._logs, self._preludes, shared = {}, {}, preludes or {}, []
        for plan in plans:
            node = plan.name or plan.executable
            if alone is not None and plan.expendable and not plan.apart and node not in alone:
                shared.append(plan)
                continue
            parameters = folder.with_name(f"{folder.name}-{node}.yaml")
            write_yaml(parameters, {"/**": {"ros__parameters": dict(plan.parameters)}})
            program = f"from quad_il.ros.{plan.executable} import main; main()"
            self._start(node, program, *plan.remapping_arguments, "--params-file", parameters)
        if shared:
            program = (
                f"from quad_il.ros.process import NodePlan, run_together\nrun_together({shared})"
            )
            self._start("shared", program)

    def _start(self, node, program, *words):
        prelude = "\n".join(self._preludes.get(name, "") for name in ("*", node))
        command = [sys.executable, "-c", f"{prelude}\n{program}", *words]
        self._logs[node] = self.folder.with_name(f"{self.folder.name}-{node}.log")
        with self._logs[node].open("w") as log:
            self.nodes[node] = subprocess.Popen(command, stdout=log, stderr=log)

    def log(self, node):
        return self._logs[node].read_text()

    def signal_all(self, number=signal.SIGINT):
        for process in self.nodes.values():
            process.send_signal(number)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.signal_all()
        for name, process in self.nodes.items():
            try:
                process.wait(120)
            finally:
                process.kill()
                if process.wait() > 0:
                    print(f"--- {name}\n{self.log(name)}")
        for claim in (graph.claims for graph in GRAPHS.values()):
            while claim:
                claim.pop().close()


class Probe:
    def __init__(self, context):
        self.node = rclpy.create_node("probe", context=context)
        self.heard = defaultdict(list)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)

    def listen(self, kind, topic, profile=qos.RELIABLE):
        self.node.create_subscription(kind, topic, self.heard[topic].append, profile)
        return self.heard[topic]

    def call(self, service):
        client = self.node.create_client(Trigger, service)
        self.until(client.service_is_ready)
        reply = client.call_async(Trigger.Request())
        self.until(reply.done)
        return reply.result()

    def until(self, condition, timeout=120):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, "the awaited condition never held"
            self._executor.spin_once(timeout_sec=0.02)


@contextmanager
def probe():
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    watcher = Probe(context)
    try:
        yield watcher
    finally:
        watcher.node.destroy_node()
        context.shutdown()
