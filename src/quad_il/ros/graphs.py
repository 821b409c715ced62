"""The table of graphs. Each has a launch file of the same name."""

from typing import Any

from quad_il.ros.escort_graph import ESCORT_SIM
from quad_il.ros.graph import Graph
from quad_il.ros.real_graph import ESCORT_REAL
from quad_il.ros.replay_graph import REPLAY
from quad_il.ros.tracking_graphs import SIM_DAGGER, SIM_TRACK

GRAPHS: dict[str, Graph[Any]] = {
    graph.name: graph for graph in (SIM_DAGGER, SIM_TRACK, ESCORT_SIM, ESCORT_REAL, REPLAY)
}
