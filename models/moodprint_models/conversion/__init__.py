"""Conversion of the hub's checkpoints to int8 ONNX graphs."""
