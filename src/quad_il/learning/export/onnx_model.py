"""A policy's whole step as an ONNX model, with a free batch axis."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from quad_il.control.policy import OUTPUT_NAMES, Policy
from quad_il.learning.export.program import (
    EXPORT_VERSION,
    MEMORY_SIZE,
    SENSED_NAMES,
    TARGET_NAMES,
    Program,
    allocation_program,
    feature_program,
)

_OPSET = 13
_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "absolute": "Abs",
    "sqrt": "Sqrt",
    "rint": "Round",
    "less": "Less",
    "greater": "Greater",
    "where": "Where",
}
_INPUTS = {"sensed": len(SENSED_NAMES), "target": len(TARGET_NAMES), "memory": MEMORY_SIZE}
_OUTPUTS = {"command": 4, "feasible": 4, "rotor_speeds": 4, "next_memory": MEMORY_SIZE}


class _Graph:
    """Each method returns the name of the tensor that it adds."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def column(self, array: str, index: int) -> str:
        return self.node("Gather", array, self.constant([index], np.int64), axis=1)

    def run(self, program: Program) -> dict[str, list[str]]:
        """The columns, each of shape (batch, 1), of the program's results."""
        names: dict[int, str] = {}
        for number, (name, operands) in program.operations.items():
            if name == "input":
                names[number] = self.column(*operands)
            elif name == "constant":
                names[number] = self.constant(*operands)
            else:
                names[number] = self.node(_OPERATORS[name], *(names[each] for each in operands))
        shape = self.node("Shape", self.column("sensed", 0))

        def result(number: int) -> str:
            is_constant = program.operations[number].name == "constant"
            return self.node("Expand", names[number], shape) if is_constant else names[number]

        return {array: list(map(result, numbers)) for array, numbers in program.results.items()}


def write_onnx(path: Path, policy: Policy) -> None:
    graph = _Graph()
    before = graph.run(feature_program(policy))
    values = graph.node("Concat", *before["features"], axis=1, name="features")
    *hidden, last = policy.network.unscaled_layers()
    for layer in hidden:
        values = graph.node(
            "Tanh", graph.node("Gemm", values, *map(graph.constant, layer), transB=1)
        )
    graph.node("Gemm", values, *map(graph.constant, last), transB=1, name="command")
    graph.node("Concat", *before["next_memory"], "command", axis=1, name="next_memory")
    for name, columns in graph.run(allocation_program(policy)).items():
        graph.node("Concat", *columns, axis=1, name=name)

    inputs, outputs = (
        [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])
            for name, width in widths.items()
        ]
        for widths in (_INPUTS, _OUTPUTS)
    )
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "quad_il_policy", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="quad_il",
        model_version=EXPORT_VERSION,
    )
    described = {
        "sensed": ",".join(SENSED_NAMES),
        "target": ",".join(TARGET_NAMES),
        "command": ",".join(OUTPUT_NAMES),
        "rate": f"{policy.rate:g}",
        "airframe": policy.airframe.model_dump_json(),
    }
    helper.set_model_props(model, described)
    onnx.checker.check_model(model)
    onnx.save(model, path)
