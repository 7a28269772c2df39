"""Networks, training, evaluation and ONNX export: the only user of torch."""
