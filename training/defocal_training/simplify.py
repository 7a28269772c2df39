"""Shrink a traced graph, since the time to open a model grows with its nodes."""

import onnx
import onnx_ir
from onnx_ir.passes import common


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """Weights keep their names, so that training can start from an exported model."""
    graph = onnx_ir.from_proto(model)
    for step in (
        common.CommonSubexpressionEliminationPass(size_limit=2**16),
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        common.RemoveUnusedNodesPass(),
    ):
        graph = step(graph).model
    for node in graph.graph:
        node.name = node.doc_string = None
    return onnx_ir.to_proto(graph)
