"""Shrink a traced graph, since the time to open a model grows with its nodes."""

import onnx
import onnxscript.optimizer


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnxscript.optimizer.optimize(model, input_size_limit=1024, output_size_limit=1024)
