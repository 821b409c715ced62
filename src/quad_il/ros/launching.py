"""A graph as `launch` actions, one process per node."""

import os
import sys
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from quad_il.ros.graph import LAUNCHER_VARIABLE, LOCAL_ONLY, LONGEST_SHUTDOWN, Graph, NodePlan


def launch_description(graph: Graph[Any]) -> LaunchDescription:
    declared = graph.declared_arguments()

    def start(context: LaunchContext) -> list[Node]:
        given = {name: context.launch_configurations[name] for name, _, _ in declared}
        # launch accepts any name:=value, and would drop a misspelt one without a word. Where
        # another launch file includes this one, the other names are that file's own.
        if any(word.endswith(f"{graph.name}.launch.py") for word in sys.argv):
            given |= {name: value for name, _, value in (w.partition(":=") for w in context.argv)}
        return [_action(plan) for plan in graph.prepare(given).nodes]

    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in declared
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])


def _action(plan: NodePlan) -> Node:
    def on_exit(event: Any, context: LaunchContext) -> list[Shutdown]:
        if plan.expendable or context.is_shutdown:
            return []
        if event.returncode:  # an exception is the only way to give `ros2 launch` a status
            raise RuntimeError(f"{plan.executable} ended with status {event.returncode}")
        return [Shutdown(reason=f"{plan.executable} has finished")]

    # Without a stated type, launch_ros would read text such as "1" or "on" as YAML.
    parameters = {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in plan.parameters.items()
    }
    return Node(
        package=plan.package,
        executable=plan.executable,
        name=plan.name or None,
        arguments=list(plan.arguments),
        parameters=[parameters],
        remappings=list(plan.remappings.items()),
        additional_env={**LOCAL_ONLY, LAUNCHER_VARIABLE: str(os.getpid())},
        sigterm_timeout=str(LONGEST_SHUTDOWN),  # by default, launch escalates after 5 s
        output="screen",
        on_exit=on_exit,
    )
