"""Neural networks in ONNX files."""
